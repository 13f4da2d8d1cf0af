"""Finding the run that trained the checkpoint which a test loads."""

from pathlib import Path

import yaml

from csd_basicsr.runs.history import read_history
from csd_basicsr.runs.lineage import Training, read_lineage
from csd_basicsr.runs.named_files import NamedFile, Options, named_files


def read_saved_options(run_folder: Path) -> Options:
    """Return the options that a run saved in its folder."""
    return yaml.safe_load((run_folder / "options.yml").read_bytes())


def tested_checkpoint(options: Options) -> NamedFile | None:
    """Return the one checkpoint that a test loads. A chain of several has none."""
    files = {file.option: file for file in named_files(options)}
    if "path:pretrain_network_g" in files:
        return files["path:pretrain_network_g"]
    stages = options.get("network_g", {}).get("stages") or ()
    return files.get("network_g:stages:0:weights") if len(stages) == 1 else None


def training_folder(checkpoint: NamedFile, working_directory: Path) -> Path:
    """Return the folder of the run that made a checkpoint, if it still lies in that run's `models`."""
    return (working_directory / checkpoint.path).parent.parent


def read_training(folder: Path) -> Training | None:
    """Return a training run as it stands now, or None if the folder holds none."""
    history = read_history(folder)
    if not history:
        return None
    lineage = read_lineage(folder)
    stages = lineage.stages if lineage else None
    return Training(read_saved_options(folder), stages, iteration=history[-1]["iteration"])
