"""From a test to the run that trained its checkpoint."""

from pathlib import Path

import yaml

from csd_basicsr.runs.history import read_history
from csd_basicsr.runs.lineage import Training, read_lineage
from csd_basicsr.runs.named_files import NamedFile, Options, named_files

CHECKPOINT_OPTIONS = "path:pretrain_network_g", "network_g:stages:0:weights"


def read_options(run_folder: Path) -> Options:
    return yaml.safe_load((run_folder / "options.yml").read_bytes())


def tested_checkpoint(options: Options) -> NamedFile | None:
    """Return the one checkpoint that a test loads. A chain of several has none."""
    files = {file.option: file for file in named_files(options)}
    whole, first_stage = map(files.get, CHECKPOINT_OPTIONS)
    is_one_stage = len(options.get("network_g", {}).get("stages") or ()) == 1
    return whole or (first_stage if is_one_stage else None)


def training_folder(checkpoint: NamedFile, working_directory: Path) -> Path:
    """Return the folder of the run that made a checkpoint, if it still lies in that run's `models`."""
    return (working_directory / checkpoint.path).parent.parent


def read_training(folder: Path) -> Training | None:
    """Return a training run as it stands now, or None if the folder holds none."""
    if not (history := read_history(folder)):
        return None
    lineage = read_lineage(folder)
    return Training(read_options(folder), lineage.stages if lineage else None, history[-1]["iteration"])
