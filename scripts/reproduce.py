"""Run the CUDA tests, then the paper's LOL and FiveK experiments under both recipes, and write their table.

Run the same command again after an interruption: it goes on where it stopped.
"""

import argparse
import json
import math
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import torch
from tabulate import tabulate

from csd_basicsr import cli
from csd_basicsr.cli.signals import stopping_cleanly
from csd_basicsr.errors import CSDError, Stopped
from csd_basicsr.experiments import time_budget
from csd_basicsr.experiments.grid_folder import owning_grid_folder, write_table
from csd_basicsr.experiments.planned_run import Means, PlannedRun, finish_runs
from csd_basicsr.host.options.option_file import OptionFile
from csd_basicsr.host.options.request import RunRequest, read_options
from csd_basicsr.runs.history import read_history
from csd_basicsr.storage.atomic import write_json

ROOT = Path(__file__).resolve().parents[1]
NETWORKS = ("SLiteCSDNet", "LiteCSDNet", "CSDNet")
DATA_SETS = ("LOL", "FiveK")
RECIPES = ("quick", "paper")
# The PSNR and SSIM of the result images that the authors published.
AUTHORS_SCORES = {("LOL", "CSDNet"): "20.54 / 0.817", ("LOL", "LiteCSDNet"): "18.72 / 0.781"}


@dataclass(frozen=True)
class Experiment:
    """One network, trained on one data set by one recipe. It gives one row of the table."""

    recipe: str
    data_set: str
    network: str

    def run(self, folder: str, vgg_weights: Path | None) -> PlannedRun:
        """Return the run that trains and tests it. A quick recipe has a file only for LOL, which gets overrides."""
        stem = f"{self.network}_{self.data_set}".lower()
        train = ROOT / f"options/train_{stem}.yml"
        overrides: list[str] = []
        if self.recipe == "quick":
            train = ROOT / f"options/train_{self.network.lower()}_lol_quick.yml"
            overrides += overrides_for_set(self.data_set, OptionFile(train).options["datasets"], keys="datasets")
        elif vgg_weights:
            overrides.append(f"train:perceptual_opt:vgg_weights={vgg_weights}")
        test = ROOT / f"options/test_{stem}.yml"
        return PlannedRun(f"{folder}/{stem}_{self.recipe}", train, test, overrides)

    def row(self, run: PlannedRun, means: Means) -> dict[str, Any]:
        """Return the table's row for the finished run, given the means of its test scores."""
        last = read_history(Path("experiments", run.name))[-1]
        psnr = means[f"{self.data_set} psnr"]
        ssim = means[f"{self.data_set} ssim"]
        return {
            "Data": self.data_set,
            "Network": self.network,
            "Recipe": self.recipe,
            "Iterations": last["iteration"],
            "Minutes": f"{last['seconds'] / 60:.1f}",
            "PSNR / SSIM": f"{psnr:.2f} / {ssim:.3f}",
            "The authors'": AUTHORS_SCORES.get((self.data_set, self.network), "not known"),
        }


def overrides_for_set(name: str, value: object, keys: str) -> Iterator[str]:
    """Yield the overrides that put another prepared set wherever LOL is named in the option at `keys`, or below it."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from overrides_for_set(name, inner, f"{keys}:{key}")
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from overrides_for_set(name, inner, f"{keys}:{index}")
    elif isinstance(value, str) and "LOL" in value:
        yield f"{keys}={value.replace('LOL', name)}"


def prepare_sets(sources: dict[str, Path | None]) -> list[str]:
    """Prepare each set that has a source and is not yet prepared. Return the names of all that are then prepared."""
    for name, source in sources.items():
        if source and not is_prepared(name):
            status = cli.main(["prepare", name.lower(), str(source)])
            if status:
                sys.exit(status)
    prepared = [name for name in sources if is_prepared(name)]
    if not prepared:
        raise CSDError("Neither LOL nor FiveK is prepared. Name the downloads: make reproduce LOL=PATH FIVEK=PATH")
    return prepared


def is_prepared(name: str) -> bool:
    return Path("datasets/lmdb", name).is_dir()


def test_cuda(folder: Path) -> str:
    """Run the CUDA tests, unless they have passed for this folder, and return the table's note about them."""
    if not torch.cuda.is_available():
        return "There is no GPU, so the CUDA tests did not run."
    passed = folder / "cuda_tests_passed"
    if not passed.exists():
        tests = subprocess.run([sys.executable, "-m", "pytest", "-m", "cuda"], cwd=ROOT)
        if tests.returncode:
            raise CSDError("The CUDA tests failed, so the experiments' scores could not be trusted.")
        passed.touch()
    return f"The CUDA tests passed on {torch.cuda.get_device_name()}."


def shortened_to(seconds: float, runs: list[PlannedRun], plan_file: Path) -> list[PlannedRun]:
    """Shorten the runs to fit a time. Each gets an equal part of what those before it have left.

    The plan is kept in a file, so that a run resumes with the options that it started with.
    """
    plan: dict[str, Any] = {"format": 1, "runs": {}}
    if plan_file.exists():
        plan = json.loads(plan_file.read_bytes())
    shortened = []
    for position, run in enumerate(runs):
        overrides = [*run.overrides, "val=none"]  # validation can take longer than a short run
        if run.name not in plan["runs"]:
            print(f"Timing {run.name}", flush=True)
            options = read_options(RunRequest(run.train, is_train=True, overrides=overrides))
            runs_left = len(runs) - position
            plan["runs"][run.name] = time_budget.fit(options, seconds / runs_left)
            write_json(plan_file, plan)
        fit = time_budget.Fit(*plan["runs"][run.name])
        seconds = max(seconds - fit.seconds, 0)
        shortened.append(replace(run, overrides=overrides + fit.overrides))
    torch.cuda.empty_cache()
    return shortened


def folder_name(flags: argparse.Namespace) -> str:
    """Return the name of the folder in experiments/ and results/ that holds the runs."""
    if flags.name:
        return flags.name
    return f"reproduce_{flags.minutes:g}_minutes" if flags.minutes else "reproduce"


def settings_of(minutes: float | None) -> dict[str, Any]:
    """Return what must not change while a reproduction is under way: its time limit, and the option files."""
    settings: dict[str, Any] = {"minutes": minutes}
    for network in NETWORKS:
        for file in sorted(ROOT.glob(f"options/*_{network.lower()}_*.yml")):
            settings[file.name] = OptionFile(file).options
    return settings


def table_text(rows: list[dict[str, Any]], notes: list[str]) -> str:
    """Return the rows as a sorted Markdown table, with the notes below it."""
    rows = sorted(rows, key=lambda row: (DATA_SETS.index(row["Data"]), row["Network"], row["Recipe"]))
    table = tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True)
    return "\n".join([table, "", *notes, ""])


def reproduce(flags: argparse.Namespace) -> str:
    """Finish every experiment, write their table, and return what to print."""
    data_sets = prepare_sets({"LOL": flags.lol, "FiveK": flags.fivek})
    name = folder_name(flags)
    choices = product(RECIPES, data_sets, flags.networks)
    experiments = [Experiment(recipe, data_set, network) for recipe, data_set, network in choices]
    runs = [experiment.run(name, flags.vgg_weights) for experiment in experiments]
    with owning_grid_folder(name, settings_of(flags.minutes), runs) as folder:
        notes = [test_cuda(folder)]
        notes += [f"{absent} is not prepared, so it was left out." for absent in DATA_SETS if absent not in data_sets]
        if flags.minutes:
            runs = shortened_to(60 * flags.minutes, runs, folder / "plan.json")
            notes.append(f"Training was cut to {flags.minutes:g} min, so these are not the recipes' scores.")
        print(*notes, f"Each run's log is in experiments/{name}.", sep="\n", flush=True)

        scores = finish_runs(runs)
        rows = [experiment.row(run, means) for experiment, run, means in zip(experiments, runs, scores, strict=True)]
        text = table_text(rows, notes)
        write_table(folder / "table.md", text.encode())
    return f"\n{text}The table is in {folder / 'table.md'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in DATA_SETS:
        parser.add_argument(f"--{name.lower()}", type=Path, metavar="SOURCE", help=f"{name}, unless it is prepared")
    parser.add_argument("--minutes", type=float, help="scale all the training down to about this long")
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--vgg_weights", type=Path, metavar="FILE", help="VGG-16, where it cannot be downloaded")
    parser.add_argument("--name", help="the folder in experiments/ and results/")
    flags = parser.parse_args()
    if flags.minutes is not None and not 0 < flags.minutes < math.inf:
        parser.error("--minutes should be a number above 0")
    try:
        with stopping_cleanly():
            print(reproduce(flags))
    except CSDError as error:
        sys.exit(f"reproduce: {error}")
    except Stopped as stop:
        print(f"reproduce: {stop} The same command goes on from here.", file=sys.stderr)
        sys.exit(stop.exit_status)


if __name__ == "__main__":
    main()
