"""A run's log file, and the record of how it was made."""

import logging
import platform
import shlex
import sys
from functools import cache, partial
from importlib.metadata import version
from logging.handlers import MemoryHandler
from pathlib import Path
from typing import Any

import basicsr
import cv2
import torch
import yaml
from basicsr.utils import get_root_logger, get_time_str
from basicsr.utils.logger import initialized_logger
from torch.utils.tensorboard import SummaryWriter

import csd_basicsr
from csd_basicsr.storage.atomic import write_json, write_whole


class RunLog:
    """BasicSR's logger never gets its file once anything, such as a plugin, has used it. Ours gets it late."""

    def __init__(self, rank: int) -> None:
        logger = logging.getLogger("basicsr")
        for handler in logger.handlers[:]:
            logger.removeHandler(handler)
            handler.close()
        initialized_logger.pop("basicsr", None)
        get_root_logger().setLevel(logging.ERROR if rank else logging.INFO)
        self.formatter, self.held = logger.handlers[0].formatter, MemoryHandler(capacity=1)  # it holds all till then
        logger.addHandler(self.held)

    def open_file(self, opt: dict[str, Any]) -> logging.Handler:
        name = f"{'train' if opt['is_train'] else 'test'}_{Path(opt['name']).name}_{get_time_str()}.log"
        file = logging.FileHandler(Path(opt["path"]["log"], name), encoding="utf-8", errors="backslashreplace")
        file.setFormatter(self.formatter)
        self.held.setTarget(file)
        self.held.flush()
        return file


class LateWriter:
    """A `SummaryWriter` that makes its folder only when it is first used."""

    def __init__(self, folder: Path, purge_step: int | None) -> None:
        self.open = cache(partial(SummaryWriter, str(folder), purge_step=purge_step))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.open(), name)

    def close(self) -> None:
        if self.open.cache_info().currsize:
            self.open().close()


def record_run(options: dict[str, Any], opt: dict[str, Any], wandb_id: str | None = None) -> None:
    """Write the options, as a file that runs again, and what they ran on."""
    folder = Path(opt["path"]["log"])
    resolved = options | {"manual_seed": opt["manual_seed"]}
    write_whole(folder / "options.yml", yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True).encode())
    versions = {
        "python": platform.python_version(),
        "csd_basicsr": csd_basicsr.__version__,
        "opencv": cv2.__version__,
        "basicsr": getattr(basicsr, "__version__", "unknown"),  # a fork may have none
    }
    record = {
        "format": 1,
        "command": shlex.join(sys.argv),
        "seed": opt["manual_seed"],
        "processes": opt["world_size"],
        "threads": torch.get_num_threads(),
        "device": torch.cuda.get_device_name() if opt["num_gpu"] else f"CPU, {torch.backends.cpu.get_cpu_capability()}",
        "versions": versions | {package: version(package) for package in ("torch", "torchvision", "numpy")},
    }
    if wandb_id:
        record["wandb_id"] = wandb_id
    write_json(folder / "run.json", record)
