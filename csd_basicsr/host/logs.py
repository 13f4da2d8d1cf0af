"""A run's log file, and the record of how it was made."""

import logging
import platform
import shlex
import sys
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
    """Sets BasicSR's logger up afresh, and holds its messages back for the log file until the run has a folder.

    Left to itself, BasicSR never gives its logger a file once anything, such as a plugin, has used it.
    """

    def __init__(self, rank: int) -> None:
        logger = logging.getLogger("basicsr")
        for handler in list(logger.handlers):
            logger.removeHandler(handler)
            handler.close()
        initialized_logger.pop("basicsr", None)
        get_root_logger().setLevel(logging.INFO if rank == 0 else logging.ERROR)
        self.formatter = logger.handlers[0].formatter
        # It keeps every message while it has no target, and afterwards passes each on at once.
        self.buffer = MemoryHandler(capacity=1)
        logger.addHandler(self.buffer)

    def open_file(self, opt: dict[str, Any]) -> logging.Handler:
        """Start the log file with the messages so far, and return its handler for the caller to close."""
        command = "train" if opt["is_train"] else "test"
        name = f"{command}_{Path(opt['name']).name}_{get_time_str()}.log"
        file = logging.FileHandler(Path(opt["path"]["log"], name), encoding="utf-8", errors="backslashreplace")
        file.setFormatter(self.formatter)
        self.buffer.setTarget(file)
        self.buffer.flush()
        return file


class LazyWriter:
    """Stands in for a `SummaryWriter`, and makes the real one, with its folder, only when it is first used."""

    def __init__(self, folder: Path, purge_step: int | None) -> None:
        self._folder = folder
        self._purge_step = purge_step
        self._writer: SummaryWriter | None = None

    def __getattr__(self, name: str) -> Any:
        if self._writer is None:
            self._writer = SummaryWriter(str(self._folder), purge_step=self._purge_step)
        return getattr(self._writer, name)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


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
        "torch": version("torch"),
        "torchvision": version("torchvision"),
        "numpy": version("numpy"),
    }
    device = torch.cuda.get_device_name() if opt["num_gpu"] else f"CPU, {torch.backends.cpu.get_cpu_capability()}"
    record = {
        "format": 1,
        "command": shlex.join(sys.argv),
        "seed": opt["manual_seed"],
        "processes": opt["world_size"],
        "threads": torch.get_num_threads(),
        "device": device,
        "versions": versions,
    }
    if wandb_id:
        record["wandb_id"] = wandb_id
    write_json(folder / "run.json", record)
