"""A run's log file, and the record of how it was made."""

import platform
import shlex
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import torch
import yaml
from basicsr.utils import get_root_logger, get_time_str
from basicsr.utils.logger import initialized_logger

import csd_basicsr
from csd_basicsr.storage.atomic import write_json, write_whole


def start_log(opt: dict[str, Any]) -> None:
    """BasicSR's logger never gets its file once anything, such as a plugin, has used it."""
    initialized_logger.pop("basicsr", None)
    logger = get_root_logger()
    for handler in logger.handlers[:]:
        logger.removeHandler(handler)
        handler.close()
    del initialized_logger["basicsr"]
    name = f"{'train' if opt['is_train'] else 'test'}_{Path(opt['name']).name}_{get_time_str()}.log"
    get_root_logger(log_file=str(Path(opt["path"]["log"], name)))


def record_run(options: dict[str, Any], opt: dict[str, Any]) -> None:
    """Write the options, as a file that runs again, and what they ran on."""
    folder = Path(opt["path"]["log"])
    resolved = options | {"manual_seed": opt["manual_seed"]}
    write_whole(folder / "options.yml", yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True).encode())
    versions = {"python": platform.python_version(), "csd_basicsr": csd_basicsr.__version__, "opencv": cv2.__version__}
    record = {
        "format": 1,
        "command": shlex.join(sys.argv),
        "seed": opt["manual_seed"],
        "processes": opt["world_size"],
        "threads": torch.get_num_threads(),
        "device": torch.cuda.get_device_name() if opt["num_gpu"] else f"CPU, {torch.backends.cpu.get_cpu_capability()}",
        "versions": versions | {package: version(package) for package in ("basicsr", "torch", "torchvision", "numpy")},
    }
    write_json(folder / "run.json", record)
