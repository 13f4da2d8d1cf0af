import argparse
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmark import __doc__ as about
from benchmark.harness import compare
from benchmark.machine import describe, operations
from benchmark.rows import GROUPS

COLUMNS = "Path", "Baseline", "Ours, ms", "Baseline, ms", "Ratio", "Ours, MB", "Baseline, MB", "Of peak"


def parse_flags() -> argparse.Namespace:
    def existing(text: str) -> Path:
        return Path(text).expanduser().resolve(strict=True)

    parser = argparse.ArgumentParser(prog="make bench", description=about)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--onnx", nargs="+", type=existing, default=[], help="peers: NCHW RGB in 0..1, in and out")
    parser.add_argument("--exported", nargs="+", type=existing, default=[], help="the same, from torch.export.save")
    parser.add_argument("--against", type=existing, metavar="CHECKOUT", help="of an earlier version, as a baseline too")
    parser.add_argument("--lol", type=existing, help="LOL's folder, with our485 and eval15")
    parser.add_argument("--verbose", action="store_true", help="show what the timed code prints")
    counts = {"rounds": 9, "seconds": 40, "batch": 4, "crop": 128, "iterations": 400, "photos": 100, "frames": 90}
    for name, default in counts.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    return parser.parse_args()


def main() -> None:
    flags = parse_flags()
    # Torch stays out of this process, whose peak memory its children would inherit.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as aside:
        os.chdir(folder)
        machine, peak = aside.submit(describe).result()
        print(f"{machine}\n\n| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
        for row in (row for group in flags.only for row in GROUPS[group](flags)):
            baselines = {**row.baselines, **row.references}
            ours, *others = compare([row.ours, *baselines.values()], flags.rounds, flags.seconds, not flags.verbose)
            timed = list(zip(others, baselines, strict=True))
            share = (
                f"{aside.submit(operations, *row.network).result() / ours.seconds / peak:.0%}" if row.network else ""
            )
            for other, label in sorted(timed[: len(row.baselines)])[:1] + timed[len(row.baselines) :]:
                seconds = other.seconds * row.baseline_factor
                times = f"{1000 * ours.seconds:,.1f}", f"{1000 * seconds:,.1f}", f"{seconds / ours.seconds:.2f}x"
                cells = row.name, label, *times, f"{ours.megabytes:,.0f}", f"{other.megabytes:,.0f}", share
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
