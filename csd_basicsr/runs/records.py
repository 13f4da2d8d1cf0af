"""Reading what a finished, or still running, run has left in its folder."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from csd_basicsr.errors import CSDError
from csd_basicsr.runs import summaries
from csd_basicsr.runs.history import read_history
from csd_basicsr.runs.summaries import Summary


class RunRecord(NamedTuple):
    name: str
    folder: Path
    working_directory: Path  # from which its options name their paths
    network: str
    device: str
    summaries: list[Summary]  # of each data set's latest validation
    history: list[dict[str, Any]]  # of the training, which for a test is the run that made its checkpoint
    recipe: Any  # all that decides its scores, but the seed
    seed: int | None  # of that training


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
        record, options = _json(folder / "run.json"), _options(folder)
        found = [Summary.from_json(_json(file, summaries.FORMAT)) for file in sorted(folder.glob("scores/**/*.json"))]
        # Found from the folder, so that a project can be moved, or copied from a cluster.
        root = folder.resolve().joinpath(*[".."] * (1 + len(Path(options["name"]).parts))).resolve()
        training, recipe = folder, _but_for_the_seed(options)
        if not read_history(folder) and (named := _naming_the_checkpoint(recipe)):
            section, key = named
            training, section[key] = (root / section[key]).parent.parent, Path(section[key]).name
        history = read_history(training)
        trained = _options(training) if history else {}
        network = next((each.network for each in found if each.network), options.get("network_g", {}).get("type", "-"))
        both = recipe, _but_for_the_seed(trained)
        return RunRecord(
            name, folder, root, network, record["device"], found, history, both, trained.get("manual_seed")
        )
    except (AttributeError, KeyError, TypeError, ValueError, yaml.YAMLError) as error:
        raise CSDError(f"The records in {folder} are damaged ({type(error).__name__}: {error}).") from error


def _options(folder: Path) -> dict[str, Any]:
    return yaml.safe_load((folder / "options.yml").read_bytes())


def _naming_the_checkpoint(options: dict[str, Any]) -> tuple[dict[str, Any], str] | None:
    """The section and the key that name a test's one checkpoint."""
    stages = options.get("network_g", {}).get("stages") or ()
    places = [
        (options.get("path", {}), "pretrain_network_g"),
        *[(stage, "weights") for stage in stages if len(stages) == 1],
    ]
    return next(((section, key) for section, key in places if section.get(key)), None)


def _but_for_the_seed(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key not in ("name", "manual_seed")}


def _json(path: Path, newest_format: int = 1) -> dict[str, Any]:
    record = json.loads(path.read_bytes())
    if record["format"] > newest_format:
        raise CSDError(f"{path} was written by a newer csd_basicsr; upgrade to read it.")
    return record
