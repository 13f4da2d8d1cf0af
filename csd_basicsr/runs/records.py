"""Reading what a finished, or still running, run has left in its folder."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from csd_basicsr.errors import CSDError
from csd_basicsr.runs.history import read_history


class RunRecord(NamedTuple):
    name: str
    folder: Path
    working_directory: Path  # from which its options name their paths
    network: str
    device: str
    summaries: dict[str, dict[str, Any]]  # by data set, of its latest validation
    history: list[dict[str, Any]]  # of the training, which for a test is the run that made its checkpoint


def read_runs(folders: list[Path]) -> list[RunRecord]:
    """Each is called by its folder's name, or by the whole path where two share that."""
    folders = list(dict.fromkeys(folders))
    names = [folder.resolve().name for folder in folders]
    return [
        _read(folder, name if names.count(name) == 1 else str(folder))
        for folder, name in zip(folders, names, strict=True)
    ]


def _read(folder: Path, name: str) -> RunRecord:
    if not (folder / "run.json").is_file():
        raise CSDError(f"{folder} is not the folder of a run, as results/NAME and experiments/NAME are.")
    try:
        record, options = _json(folder / "run.json"), yaml.safe_load((folder / "options.yml").read_bytes())
        summaries = {summary["data_set"]: summary for summary in map(_json, sorted(folder.glob("scores/**/*.json")))}
        # Found from the folder, so that a project can be moved, or copied from a cluster.
        root = folder.resolve().joinpath(*[".."] * (1 + len(Path(options["name"]).parts))).resolve()
        history = read_history(folder)
        if not history and (checkpoint := options["path"].get("pretrain_network_g")):
            history = read_history((root / checkpoint).parent.parent)
        return RunRecord(name, folder, root, options["network_g"]["type"], record["device"], summaries, history)
    except (KeyError, TypeError, ValueError, yaml.YAMLError) as error:
        raise CSDError(f"The records in {folder} are damaged ({type(error).__name__}: {error}).") from error


def _json(path: Path) -> dict[str, Any]:
    record = json.loads(path.read_bytes())
    if record["format"] > 1:
        raise CSDError(f"{path} was written by a newer csd_basicsr; upgrade to read it.")
    return record
