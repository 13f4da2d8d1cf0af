"""From an option file and the command's flags to the `opt` that BasicSR's pipelines take."""

from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from csd_basicsr.host.distributed import Ranks
from csd_basicsr.host.options.check import check_options
from csd_basicsr.host.options.datasets import is_absent
from csd_basicsr.host.options.option_file import OptionFile
from csd_basicsr.runs.folders import run_paths
from csd_basicsr.runs.summaries import SELF_ENSEMBLE

DEBUG_PREFIX = "debug_"
DEBUG_INTERVAL = 8  # iterations between the checkpoints, and the validations, of a debug run


@dataclass(frozen=True)
class RunRequest:
    """The flags of `basicsr train` and `basicsr test`."""

    file: Path
    is_train: bool
    overrides: list[str] = field(default_factory=list)
    launcher: str = "none"
    auto_resume: bool = False
    debug: bool = False


def read_options(request: RunRequest) -> dict[str, Any]:
    """Return the file's checked options, with overrides and defaults. Saved as YAML, they make the same run again."""
    file = OptionFile(request.file)
    for override in request.overrides:
        file.override(override)
    check_options(file, request.is_train)

    options = file.options
    if request.debug and not options["name"].startswith(DEBUG_PREFIX):
        options["name"] = DEBUG_PREFIX + options["name"]
    # BasicSR does this for "debug" anywhere in the name.
    if request.is_train and options["name"].startswith(DEBUG_PREFIX):
        options["logger"] |= {"print_freq": 1, "save_checkpoint_freq": DEBUG_INTERVAL, "use_tb_logger": False}
        if "val" in options:
            options["val"]["val_freq"] = DEBUG_INTERVAL
    return options


def usable_gpus(asked: int | str) -> int:
    """Return how many GPUs to use for a `num_gpu` option: all for "auto", and never more than there are."""
    present = torch.cuda.device_count()  # the driver's own count, which includes GPUs that PyTorch cannot use
    return min(asked, present) if isinstance(asked, int) else present


def runtime_options(options: dict[str, Any], request: RunRequest, ranks: Ranks) -> dict[str, Any]:
    """Return a copy with what depends on the machine and the launch, under the keys of BasicSR's `parse_options`."""
    opt: dict[str, Any] = deepcopy(options) | {
        "num_gpu": usable_gpus(options["num_gpu"]),
        "dist": request.launcher != "none",
        "rank": ranks.rank,
        "world_size": ranks.count,
        "auto_resume": request.auto_resume,
        "is_train": request.is_train,
        "root_path": str(Path.cwd()),
    }
    opt["path"] |= run_paths(Path.cwd(), opt["name"], request.is_train)

    val = opt.get("val")
    if val and val.get("self_ensemble"):
        _mark_self_ensemble(val)

    datasets = opt["datasets"]
    absent_phases = [phase for phase, dataset in datasets.items() if is_absent(dataset)]
    opt["absent_datasets"] = [datasets[phase]["name"] for phase in absent_phases]
    for phase in absent_phases:
        del datasets[phase]

    for phase, dataset in datasets.items():
        dataset["phase"] = phase.split("_")[0]
        dataset["scale"] = opt["scale"]
        _set_loader_options(dataset, is_train=phase == "train", has_gpu=bool(opt["num_gpu"]))
    return opt


def _mark_self_ensemble(val: dict[str, Any]) -> None:
    """Put the self-ensemble in the metrics' names, so that it shows wherever their scores do."""
    metrics = val.get("metrics", {})
    val["metrics"] = {name + SELF_ENSEMBLE: metric for name, metric in metrics.items()}
    best = val.get("best_metric")
    val["best_metric"] = best + SELF_ENSEMBLE if best else best


def _set_loader_options(dataset: dict[str, Any], is_train: bool, has_gpu: bool) -> None:
    """Fit the options of a data set's loader to this machine."""
    # The "cpu" mode hangs on any error in a data set, and a loader's workers prefetch anyway.
    prefetches_to_gpu = has_gpu and dataset.get("prefetch_mode") == "cuda"
    if not prefetches_to_gpu:
        dataset["prefetch_mode"] = None
    if is_train:
        wants_pinning = prefetches_to_gpu or dataset.get("pin_memory", True)
        dataset["pin_memory"] = has_gpu and wants_pinning
    dataset["persistent_workers"] = is_train and dataset["num_worker_per_gpu"] > 0
