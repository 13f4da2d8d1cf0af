"""The benchmark's command line, and the table that it prints."""

import argparse
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmark import __doc__ as about
from benchmark.harness import Timing, compare
from benchmark.machine import count_operations, measure_machine
from benchmark.rows import GROUPS, Row

COLUMNS = ("Path", "Baseline", "Ours, ms", "Baseline, ms", "Ratio", "Ours, MB", "Baseline, MB", "Of peak")
# The flags that take a whole number, with their defaults.
COUNTS = {"rounds": 9, "seconds": 40, "batch": 4, "crop": 128, "iterations": 400, "photos": 100, "frames": 90}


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
    for name, default in COUNTS.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    return parser.parse_args()


def time_row(row: Row, flags: argparse.Namespace) -> tuple[Timing, list[tuple[str, Timing]]]:
    """Return our timing, and the labelled timings to print beside it: the fastest baseline, and every reference."""
    others = {**row.baselines, **row.references}
    ours, *timings = compare([row.ours, *others.values()], flags.rounds, flags.seconds, quiet=not flags.verbose)
    timing_of = dict(zip(others, timings, strict=True))
    labels = list(row.references)
    if row.baselines:
        fastest = min(row.baselines, key=lambda label: timing_of[label].seconds)
        labels.insert(0, fastest)
    return ours, [(label, timing_of[label]) for label in labels]


def table_line(row: Row, label: str, ours: Timing, other: Timing, share_of_peak: str) -> str:
    """Return one line of the Markdown table, with a cell for each of `COLUMNS`."""
    other_seconds = other.seconds * row.baseline_factor
    cells = [
        row.name,
        label,
        f"{1000 * ours.seconds:,.1f}",
        f"{1000 * other_seconds:,.1f}",
        f"{other_seconds / ours.seconds:.2f}x",
        f"{ours.megabytes:,.0f}",
        f"{other.megabytes:,.0f}",
        share_of_peak,
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    flags = parse_flags()
    # Whatever needs torch runs in a helper process, since the timed ones would inherit this one's peak memory.
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as helper:
        os.chdir(folder)
        machine = helper.submit(measure_machine).result()
        print(f"{machine.description}\n")
        print(f"| {' | '.join(COLUMNS)} |")
        print("|---" * len(COLUMNS) + "|")

        for group in flags.only:
            for row in GROUPS[group](flags):
                ours, others = time_row(row, flags)
                share_of_peak = ""
                if row.network:
                    operations = helper.submit(count_operations, *row.network).result()
                    share_of_peak = f"{operations / ours.seconds / machine.peak_flops:.0%}"
                for label, other in others:
                    print(table_line(row, label, ours, other, share_of_peak), flush=True)


if __name__ == "__main__":
    main()
