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
from csd_basicsr.experiments.folder import claimed, write_table
from csd_basicsr.experiments.run import Means, Run, finish
from csd_basicsr.host.options.option_file import OptionFile
from csd_basicsr.host.options.request import Request, read_options
from csd_basicsr.runs.history import read_history
from csd_basicsr.storage.atomic import write_json

ROOT = Path(__file__).resolve().parents[1]
NETWORKS, DATA_SETS = ("SLiteCSDNet", "LiteCSDNet", "CSDNet"), ("LOL", "FiveK")
AUTHORS = {("LOL", "CSDNet"): "20.54 / 0.817", ("LOL", "LiteCSDNet"): "18.72 / 0.781"}  # by their result images


@dataclass(frozen=True)
class Experiment:
    recipe: str
    data_set: str
    network: str

    def run(self, folder: str, vgg_weights: Path | None) -> Run:
        stem = f"{self.network}_{self.data_set}".lower()
        train = ROOT / f"options/train_{stem}.yml"
        overrides: list[str] = []
        if self.recipe == "quick":
            train = ROOT / f"options/train_{self.network.lower()}_lol_quick.yml"
            overrides += on_data_set(self.data_set, OptionFile(train).options["datasets"], "datasets")
        elif vgg_weights:
            overrides.append(f"train:perceptual_opt:vgg_weights={vgg_weights}")
        return Run(f"{folder}/{stem}_{self.recipe}", train, ROOT / f"options/test_{stem}.yml", overrides)

    def row(self, run: Run, means: Means) -> dict[str, Any]:
        last = read_history(Path("experiments", run.name))[-1]
        return {
            "Data": self.data_set,
            "Network": self.network,
            "Recipe": self.recipe,
            "Iterations": last["iteration"],
            "Minutes": f"{last['seconds'] / 60:.1f}",
            "PSNR / SSIM": f"{means[f'{self.data_set} psnr']:.2f} / {means[f'{self.data_set} ssim']:.3f}",
            "The authors'": AUTHORS.get((self.data_set, self.network), "not known"),
        }


def on_data_set(name: str, section: Any, keys: str) -> Iterator[str]:
    """The overrides that put another prepared set wherever LOL is named."""
    if isinstance(section, dict | list):
        for key, value in section.items() if isinstance(section, dict) else enumerate(section):
            yield from on_data_set(name, value, f"{keys}:{key}")
    elif "LOL" in str(section):
        yield f"{keys}={section.replace('LOL', name)}"


def prepared_sets(sources: dict[str, Path | None]) -> list[str]:
    for name, source in sources.items():
        if source and not is_prepared(name) and (status := cli.main(["prepare", name.lower(), str(source)])):
            sys.exit(status)
    if not any(map(is_prepared, sources)):
        raise CSDError("Neither LOL nor FiveK is prepared. Name the downloads: make reproduce LOL=PATH FIVEK=PATH")
    return list(filter(is_prepared, sources))


def is_prepared(name: str) -> bool:
    return Path("datasets/lmdb", name).is_dir()


def test_cuda(folder: Path) -> str:
    """Return what the table says of the tests."""
    if not torch.cuda.is_available():
        return "There is no GPU, so the CUDA tests did not run."
    if not (passed := folder / "cuda_tests_passed").exists():
        if subprocess.run([sys.executable, "-m", "pytest", "-m", "cuda"], cwd=ROOT).returncode:
            raise CSDError("The CUDA tests failed, so the experiments' scores could not be trusted.")
        passed.touch()
    return f"The CUDA tests passed on {torch.cuda.get_device_name()}."


def within(seconds: float, runs: list[Run], record: Path) -> list[Run]:
    """Each run gets an equal part of what those before it have left. The plan is kept, so that a run can resume."""
    plan: dict[str, Any] = json.loads(record.read_bytes()) if record.exists() else {"format": 1, "runs": {}}
    fitted = []
    for position, run in enumerate(runs):
        overrides = [*run.overrides, "val=none"]  # which can take longer than a short run
        if run.name not in plan["runs"]:
            print(f"Timing {run.name}", flush=True)
            options = read_options(Request(run.train, is_train=True, overrides=overrides))
            plan["runs"][run.name] = time_budget.fit(options, seconds / (len(runs) - position))
            write_json(record, plan)
        fit = time_budget.Fit(*plan["runs"][run.name])
        seconds = max(seconds - fit.seconds, 0)
        fitted.append(replace(run, overrides=overrides + fit.overrides))
    torch.cuda.empty_cache()
    return fitted


def reproduce(flags: argparse.Namespace) -> str:
    data_sets = prepared_sets({"LOL": flags.lol, "FiveK": flags.fivek})
    name = flags.name or (f"reproduce_{flags.minutes:g}_minutes" if flags.minutes else "reproduce")
    experiments = [Experiment(*choice) for choice in product(("quick", "paper"), data_sets, flags.networks)]
    runs = [experiment.run(name, flags.vgg_weights) for experiment in experiments]
    files = (file for network in NETWORKS for file in sorted(ROOT.glob(f"options/*_{network.lower()}_*.yml")))
    settings = {"minutes": flags.minutes} | {file.name: OptionFile(file).options for file in files}
    with claimed(name, settings, runs) as folder:
        notes = [test_cuda(folder)]
        notes += [f"{absent} is not prepared, so it was left out." for absent in DATA_SETS if absent not in data_sets]
        if flags.minutes:
            runs = within(60 * flags.minutes, runs, folder / "plan.json")
            notes.append(f"Training was cut to {flags.minutes:g} min, so these are not the recipes' scores.")
        print(*notes, f"Each run's log is in experiments/{name}.", sep="\n", flush=True)
        rows = list(map(Experiment.row, experiments, runs, finish(runs), strict=True))
        rows.sort(key=lambda row: (DATA_SETS.index(row["Data"]), row["Network"], row["Recipe"]))
        text = "\n".join([tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True), "", *notes, ""])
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
