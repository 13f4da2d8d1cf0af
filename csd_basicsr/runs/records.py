"""Reading what a finished, or still running, run has left in its folder."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import yaml

from csd_basicsr.errors import CSDError
from csd_basicsr.runs.history import HistoryPoint, read_history
from csd_basicsr.runs.json_files import read_json
from csd_basicsr.runs.lineage import Lineage, Stage, Training, read_lineage
from csd_basicsr.runs.named_files import Options
from csd_basicsr.runs.summaries import Summary
from csd_basicsr.runs.training_link import read_saved_options, read_training, tested_checkpoint, training_folder


class RunRecord(NamedTuple):
    """All that a report or a grid needs to know of one run."""

    name: str
    folder: Path
    working_directory: Path  # what the relative paths in its options start from
    network: str
    device: str
    summaries: list[Summary]  # of each data set's latest validation
    options: Options
    stages: list[Stage] | None  # None for `basicsr score`, and for a run of a version before 0.11
    training: Training | None  # the run itself, or for a test the run that made its checkpoint
    history: list[HistoryPoint]  # of that training

    @property
    def is_training(self) -> bool:
        return _is_training(self.options)

    @property
    def seed(self) -> int | None:
        return self.training.options.get("manual_seed") if self.training else None

    @property
    def unfinished_progress(self) -> str | None:
        """How far the training had come, in words, or None if it reached its end."""
        if not self.training:
            return None
        done = self.training.iteration
        total = self.training.options["train"]["total_iter"]
        return f"{done:,} of {total:,} iterations" if done < total else None


def read_runs(folders: list[Path]) -> list[RunRecord]:
    """Read each run once. It is called by its folder's name, or by the whole path where two share that name."""
    by_real_path = {folder.resolve(): folder for folder in folders}
    names = [real_path.name for real_path in by_real_path]
    runs = []
    for real_path, folder in by_real_path.items():
        is_unique = names.count(real_path.name) == 1
        name = real_path.name if is_unique else str(folder)
        runs.append(read_run(folder, name))
    return runs


def read_run(folder: Path, name: str) -> RunRecord:
    """Read a run, and refuse a folder that holds none or whose records are damaged."""
    if not (folder / "run.json").is_file():
        raise CSDError(f"{folder} is not the folder of a run, as results/NAME and experiments/NAME are.")
    try:
        return _read_records(folder, name)
    except (AttributeError, KeyError, TypeError, ValueError, yaml.YAMLError) as error:
        raise CSDError(f"The records in {folder} are damaged ({type(error).__name__}: {error}).") from error


def _read_records(folder: Path, name: str) -> RunRecord:
    device = read_json(folder / "run.json")["device"]
    options = read_saved_options(folder)
    lineage = read_lineage(folder)
    stages = lineage.stages if lineage else None
    summaries = [Summary.read(file) for file in sorted(folder.glob("scores/**/*.json"))]
    working_directory = _working_directory(folder, options["name"])

    training: Training | None
    if _is_training(options):
        history = read_history(folder)
        training = Training(options, stages, _last_scored_iteration(history, summaries))
    else:
        training, history = _training_behind_test(options, lineage, working_directory)

    network_titles = [summary.network for summary in summaries if summary.network]
    network_type = options.get("network_g", {}).get("type", "-")
    return RunRecord(
        name=name,
        folder=folder,
        working_directory=working_directory,
        network=network_titles[0] if network_titles else network_type,
        device=device,
        summaries=summaries,
        options=options,
        stages=stages,
        training=training,
        history=history,
    )


def _is_training(options: Options) -> bool:
    return "train" in options.get("datasets", {})


def _working_directory(folder: Path, run_name: str) -> Path:
    """Return the folder that holds this run's experiments/ or results/.

    It is found from the run's folder and not from a record, so that a project can be moved, or copied from a cluster.
    """
    levels_up = 1 + len(Path(run_name).parts)  # a name such as grid/base_seed0 has several parts
    way_up = [".."] * levels_up
    return folder.resolve().joinpath(*way_up).resolve()


def _last_scored_iteration(history: list[HistoryPoint], summaries: list[Summary]) -> int:
    """Return the iteration that a training's scores belong to. It may have been stopped long after that."""
    if not history:
        return 0
    iterations = [history[-1]["iteration"]]
    for summary in summaries:
        titles = {f"{summary.data_set} {metric}" for metric in summary.metrics}
        validations = [point for point in history if titles & point["values"].keys()]
        if validations:
            iterations.append(validations[-1]["iteration"])
    return min(iterations)


def _training_behind_test(
    options: Options, lineage: Lineage | None, working_directory: Path
) -> tuple[Training | None, list[HistoryPoint]]:
    """Return the training that made a test's checkpoint, and its history if that is still there."""
    checkpoint = tested_checkpoint(options)
    if not checkpoint:
        return None, []
    folder = training_folder(checkpoint, working_directory)
    current = read_training(folder)
    tested = lineage.training if lineage else current
    if not tested or not current:
        return tested, []

    # Since the test, that run may have gone on, or another may have taken its name.
    is_same_run = replace(current, iteration=tested.iteration) == tested
    if not is_same_run:
        return tested, []
    return tested, [point for point in read_history(folder) if point["iteration"] <= tested.iteration]
