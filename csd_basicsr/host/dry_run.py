"""The start of a training or a test, with nothing written to a run's folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

from basicsr.utils import get_root_logger

from csd_basicsr.host import legacy_weights
from csd_basicsr.host.distributed import Ranks
from csd_basicsr.host.misfits import explaining_gpu_errors
from csd_basicsr.host.model import hosted
from csd_basicsr.host.options.request import RunRequest, read_options, runtime_options
from csd_basicsr.host.patches import patched
from csd_basicsr.host.stock_data import build_checked_dataset, repair_stock_datasets
from csd_basicsr.host.trial import try_validation_sets


def save_untrained(training: RunRequest, folder: Path) -> Path:
    """Write a checkpoint like those of this training, and return its path."""
    opt = runtime_options(read_options(training), training, Ranks())
    opt["is_train"] = False  # which leaves out the losses and the optimisers
    opt["val"] = {}
    opt["path"]["models"] = str(folder)
    with _as_in_a_run():
        model = hosted(opt["model_type"])(opt)
        model.save_network(model.net_g, "net_g", -1)
    return folder / "net_g_latest.pth"


def try_test(test: RunRequest) -> dict[str, Any]:
    """Load a test's data and weights, try one image of each set, and return its checked options."""
    options = read_options(test)
    opt = runtime_options(options, test, Ranks())
    with _as_in_a_run():
        datasets = [build_checked_dataset(section) for section in opt["datasets"].values()]
        with explaining_gpu_errors(opt):
            model = hosted(opt["model_type"])(deepcopy(opt))
            try_validation_sets(model, datasets)
    return options


@contextmanager
def _as_in_a_run() -> Iterator[None]:
    """Apply a run's corrections to BasicSR, and log only errors: the real run will tell the rest."""
    logger = get_root_logger()
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with repair_stock_datasets(), patched("weights", legacy_weights):
            yield
    finally:
        logger.setLevel(level)
