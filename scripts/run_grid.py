"""Train and test every row of the paper's ablations from one base file, and write the table.

Run the same command again after an interruption: it goes on where it stopped.
"""

import argparse
import json
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tabulate import tabulate

from csd_basicsr.host.files import write_json, write_whole
from csd_basicsr.host.options.file import OptionFile
from csd_basicsr.host.scores import write_scores

BY_LOSS = ["network_g:join=loss", "train:reconstruction_opt={type: CSDReconstructionLoss}"]
ARCHITECTURES = {
    f"Arc_{letter}": [f"network_g:layout={layout}", *join]
    for letters, layout in (("ab", "one_unet"), ("cd", "shared_encoder"), ("ef", "two_unets"))
    for letter, join in zip(letters, (BY_LOSS, ["network_g:join=csd"]), strict=True)
}
GRIDS = {
    "layouts": {
        f"{name}_{label}": [*overrides, f"network_g:guidance={guidance}"]
        for name, overrides in ARCHITECTURES.items()
        for label, guidance in (("unguided", "none"), ("guided", "difference"))
    },
    "divide": {
        f"CSDNet_{letter}": [f"network_g:divide={half}"]
        for letter, half in (("a", "upsampled"), ("b", "skip"), ("c", "both"))
    },
    "residual": {"without_residual": ["network_g:residual=false"], "with_residual": ["network_g:residual=true"]},
    "unit_order": {f"{order}_order": [f"network_g:unit_order={order}"] for order in ("release", "paper")},
}


def train_and_test(flags: argparse.Namespace, name: str, overrides: list[str]) -> dict[str, float]:
    """The run's mean scores, by data set and metric."""
    done = Path("results", name, "means.json")
    if not done.exists():
        checkpoint = f"path:pretrain_network_g=experiments/{name}/models/net_g_latest.pth"
        network = [override for override in overrides if override.startswith(("network_g", "num_gpu"))]
        training = ["train", "--auto_resume", "-opt", flags.train, "--force_yml", *overrides, f"name={name}"]
        testing = ["test", "-opt", flags.test, "--force_yml", *network, checkpoint, f"name={name}"]
        for arguments in (training, testing):
            process = subprocess.run([sys.executable, "-m", "csd_basicsr", *arguments], capture_output=True, text=True)
            if process.returncode:
                sys.exit(f"{name} did not finish:\n{process.stderr[-1000:]}")
        summaries = [json.loads(file.read_bytes()) for file in sorted(done.parent.glob("scores/*.json"))]
        scores = [(summary["data_set"], *item) for summary in summaries for item in summary["metrics"].items()]
        write_json(done, {f"{data_set} {metric}": details["mean"] for data_set, metric, details in scores})
        print(f"Finished {name}", flush=True)
    return json.loads(done.read_bytes())


def claim(folder: Path, flags: argparse.Namespace) -> None:
    """Keep runs that were made with other settings out of the table."""
    settings = {"format": 1, "overrides": flags.force_yml}
    settings |= {kind: OptionFile(getattr(flags, kind)).options for kind in ("train", "test")}
    record = folder / "grid.json"
    if record.exists() and json.loads(record.read_bytes()) != settings:
        sys.exit(f"{folder} holds a grid with other settings. Choose another --name.")
    write_json(record, settings)


def spread(values: list[float]) -> str:
    mean = f"{statistics.mean(values):.3f}"
    return mean if len(values) == 1 else f"{mean} ({min(values):.3f} to {max(values):.3f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grids", nargs="+", choices=GRIDS)
    parser.add_argument("--train", type=Path, required=True, help="the base option file")
    parser.add_argument("--test", type=Path, required=True, help="the option file that scores each run")
    parser.add_argument("--name", default="grid", help="the folder under experiments/ and results/")
    parser.add_argument("--seeds", type=int, default=1, help="runs of each row, or of those in --repeat")
    parser.add_argument("--repeat", nargs="+", metavar="ROW")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--force_yml", nargs="+", default=[], help="changes to the base file, for every row")
    flags = parser.parse_args()
    rows = {row: overrides for grid in flags.grids for row, overrides in GRIDS[grid].items()}
    if unknown := set(flags.repeat or ()) - rows.keys():
        parser.error(f"no row is called {', '.join(unknown)}; there are {', '.join(rows)}")
    folder = Path("results", flags.name)
    claim(folder, flags)

    runs = {
        f"{row}_seed{seed}": [*flags.force_yml, *overrides, f"manual_seed={seed}"]
        for row, overrides in rows.items()
        for seed in range(flags.seeds if row in (flags.repeat or rows) else 1)
    }
    with ThreadPoolExecutor(flags.jobs) as pool:
        finished = pool.map(lambda run: train_and_test(flags, f"{flags.name}/{run}", runs[run]), runs)
        scores = dict(zip(runs, finished, strict=True))

    table = []
    for row in rows:
        repeats = [scores[run] for run in runs if run.rpartition("_seed")[0] == row]
        table.append({"row": row} | {key: spread([repeat[key] for repeat in repeats]) for key in repeats[0]})
    text = tabulate(table, headers="keys", tablefmt="github", disable_numparse=True)
    write_scores(folder / "table.csv", scores, first_column="run")
    write_whole(folder / "table.md", f"{text}\n".encode())
    print(text)


if __name__ == "__main__":
    main()
