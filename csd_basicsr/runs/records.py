"""Reading what a finished, or still running, run has left in its folder."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from csd_basicsr.errors import CSDError
from csd_basicsr.runs.history import read_history
from csd_basicsr.runs.json_files import read_json
from csd_basicsr.runs.lineage import Lineage, Stage, Training, read_lineage
from csd_basicsr.runs.named_files import Options
from csd_basicsr.runs.summaries import Summary
from csd_basicsr.runs.training_link import read_options, read_training, tested_checkpoint, training_folder

type Points = list[dict[str, Any]]


class RunRecord(NamedTuple):
    name: str
    folder: Path
    working_directory: Path  # from which its options name their paths
    network: str
    device: str
    summaries: list[Summary]  # of each data set's latest validation
    options: Options
    stages: list[Stage] | None  # None for `basicsr score`, and for a run of a version before 0.11
    training: Training | None  # the run itself, or for a test the run that made its checkpoint
    history: Points  # of that training

    @property
    def is_training(self) -> bool:
        return "train" in self.options.get("datasets", {})

    @property
    def seed(self) -> int | None:
        return self.training.options.get("manual_seed") if self.training else None

    @property
    def shortfall(self) -> str | None:
        """How far the training had come, if that is short of its end."""
        if not self.training:
            return None
        done, total = self.training.iteration, self.training.options["train"]["total_iter"]
        return f"{done:,} of {total:,} iterations" if done < total else None


def read_runs(folders: list[Path]) -> list[RunRecord]:
    """Each is called by its folder's name, or by the whole path where two share that."""
    folders = list({folder.resolve(): folder for folder in folders}.values())
    names = [folder.resolve().name for folder in folders]
    return [
        read_run(folder, name if names.count(name) == 1 else str(folder))
        for folder, name in zip(folders, names, strict=True)
    ]


def read_run(folder: Path, name: str) -> RunRecord:
    if not (folder / "run.json").is_file():
        raise CSDError(f"{folder} is not the folder of a run, as results/NAME and experiments/NAME are.")
    try:
        return _read(folder, name)
    except (AttributeError, KeyError, TypeError, ValueError, yaml.YAMLError) as error:
        raise CSDError(f"The records in {folder} are damaged ({type(error).__name__}: {error}).") from error


def _read(folder: Path, name: str) -> RunRecord:
    device = read_json(folder / "run.json")["device"]
    options = read_options(folder)
    lineage = read_lineage(folder)
    summaries = [Summary.read(file) for file in sorted(folder.glob("scores/**/*.json"))]
    # Found from the folder, so that a project can be moved, or copied from a cluster.
    root = folder.resolve().joinpath(*[".."] * (1 + len(Path(options["name"]).parts))).resolve()

    if "train" in options.get("datasets", {}):
        history = read_history(folder)
        iteration = _last_scored(history, summaries)
        training: Training | None = Training(options, lineage.stages if lineage else None, iteration)
    else:
        training, history = _behind_the_test(options, lineage, root)
    titles = (summary.network for summary in summaries if summary.network)
    network = next(titles, options.get("network_g", {}).get("type", "-"))
    stages = lineage.stages if lineage else None
    return RunRecord(name, folder, root, network, device, summaries, options, stages, training, history)


def _last_scored(history: Points, summaries: list[Summary]) -> int:
    """Return the iteration that a training's scores belong to. It may have been stopped long after that."""
    iterations = [history[-1]["iteration"] if history else 0]
    for summary in summaries:
        titles = {f"{summary.data_set} {metric}" for metric in summary.metrics}
        validations = [point["iteration"] for point in history if titles & point["values"].keys()]
        iterations += validations[-1:]
    return min(iterations)


def _behind_the_test(options: Options, lineage: Lineage | None, root: Path) -> tuple[Training | None, Points]:
    """Return the training that made a test's checkpoint, and its history if that is still there."""
    if not (checkpoint := tested_checkpoint(options)):
        return None, []
    folder = training_folder(checkpoint, root)
    present = read_training(folder)
    tested = lineage.training if lineage else present
    # Since the test, that run may have gone on, or another may have taken its name.
    if not (tested and present and replace(present, iteration=tested.iteration) == tested):
        return tested, []
    return tested, [point for point in read_history(folder) if point["iteration"] <= tested.iteration]
