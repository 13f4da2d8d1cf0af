"""A run's folder, its log, and the record of how it was made."""

import platform
import shlex
import sys
from collections.abc import Iterator
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import torch
import yaml
from basicsr.utils import get_root_logger, get_time_str
from basicsr.utils.logger import initialized_logger

import csd_basicsr
from csd_basicsr.errors import CSDError
from csd_basicsr.host.files import write_json, write_whole


def run_paths(root: Path, name: str, is_train: bool) -> dict[str, str]:
    """The keys that BasicSR's models look for under `path`."""
    folder = root / ("experiments" if is_train else "results") / name
    inside = ("models", "training_states", "visualization") if is_train else ("visualization",)
    paths = {"experiments_root" if is_train else "results_root": folder, "log": folder}
    return {key: str(path) for key, path in (paths | {key: folder / key for key in inside}).items()}


def tensorboard_folder(opt: dict[str, Any]) -> Path:
    return Path(opt["root_path"], "tb_logger", opt["name"])


def make_folders(opt: dict[str, Any], fresh: bool) -> None:
    """A fresh run first moves an earlier one of its name aside, unless it needs something from there."""
    folder = Path(opt["path"]["log"])
    if fresh:
        for path in _inputs(opt):
            if Path(path).resolve().is_relative_to(folder.resolve()):
                raise CSDError(f"A new run would move {folder} aside, but needs {path}. Give the run another name.")
        for earlier in (folder, tensorboard_folder(opt)) if opt["is_train"] else (folder,):
            _archive(earlier)
    for path in run_paths(Path(opt["root_path"]), opt["name"], opt["is_train"]).values():
        Path(path).mkdir(parents=True, exist_ok=True)


def _inputs(opt: dict[str, Any]) -> Iterator[str]:
    stages = opt["network_g"].get("stages", ()) if opt["network_g"]["type"] == "CSDChain" else ()
    for section in (opt["path"], *opt["datasets"].values(), *stages):
        for key, value in section.items():
            if key.startswith(("pretrain", "dataroot", "weights")) and isinstance(value, str):
                yield value


def _archive(folder: Path) -> None:
    """BasicSR's way fails when it happens twice in a second."""
    if folder.exists():
        stem = f"{folder.name}_archived_{get_time_str()}"
        names = (folder.with_name(f"{stem}_{number}" if number else stem) for number in count())
        free = next(name for name in names if not name.exists())
        print(f"Moved the earlier run to {folder.rename(free)}", flush=True)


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
