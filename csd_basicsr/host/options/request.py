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


@dataclass(frozen=True)
class Request:
    """The flags of `basicsr train` and `basicsr test`."""

    file: Path
    is_train: bool
    overrides: list[str] = field(default_factory=list)
    launcher: str = "none"
    auto_resume: bool = False
    debug: bool = False


def read_options(request: Request) -> dict[str, Any]:
    """The file's options with overrides and defaults, checked. Saved as YAML, they make the same run again."""
    file = OptionFile(request.file)
    for override in request.overrides:
        file.override(override)
    check_options(file, request.is_train)
    options = file.options
    if request.debug and not options["name"].startswith("debug_"):
        options["name"] = f"debug_{options['name']}"
    # BasicSR does this for "debug" anywhere in the name.
    if request.is_train and options["name"].startswith("debug_"):
        options["logger"] |= {"print_freq": 1, "save_checkpoint_freq": 8, "use_tb_logger": False}
        if "val" in options:
            options["val"]["val_freq"] = 8
    return options


def usable_gpus(asked: int | str) -> int:
    present = torch.cuda.device_count()  # the driver's own count, which includes GPUs that PyTorch cannot use
    return min(asked, present) if isinstance(asked, int) else present


def runtime_options(options: dict[str, Any], request: Request, ranks: Ranks) -> dict[str, Any]:
    """Add what depends on the machine and the launch, under the keys that BasicSR's `parse_options` uses."""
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
    if (val := opt.get("val") or {}).get("self_ensemble"):  # in their names, it shows wherever they do
        val["metrics"] = {name + SELF_ENSEMBLE: metric for name, metric in val.get("metrics", {}).items()}
        val["best_metric"] = val.get("best_metric") and val["best_metric"] + SELF_ENSEMBLE
    absent = [phase for phase, dataset in opt["datasets"].items() if is_absent(dataset)]
    opt["absent_datasets"] = [opt["datasets"].pop(phase)["name"] for phase in absent]
    for phase, dataset in opt["datasets"].items():
        dataset |= {"phase": phase.split("_")[0], "scale": opt["scale"]}
        # The "cpu" mode hangs on any error in a data set, and a loader's workers prefetch anyway.
        if not (dataset.get("prefetch_mode") == "cuda" and opt["num_gpu"]):
            dataset["prefetch_mode"] = None
        if phase == "train":
            is_pinned = dataset.get("pin_memory", True)
            dataset["pin_memory"] = bool(opt["num_gpu"] and (dataset["prefetch_mode"] or is_pinned))
        dataset["persistent_workers"] = phase == "train" and dataset["num_worker_per_gpu"] > 0
    return opt
