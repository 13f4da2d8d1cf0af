"""Where a run's files go, and what becomes of an earlier run of its name."""

import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from csd_basicsr.errors import CSDError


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


def _inputs(options: Any, key: str = "") -> Iterator[str]:
    """The weights and data that the options name, at any depth."""
    if isinstance(options, dict | list):
        for inner, value in options.items() if isinstance(options, dict) else enumerate(options):
            yield from _inputs(value, str(inner))
    elif isinstance(options, str) and (key.startswith(("pretrain", "dataroot")) or key.endswith("weights")):
        yield options


def _archive(folder: Path) -> None:
    """BasicSR's way fails when it happens twice in a second."""
    if folder.exists():
        stem = f"{folder.name}_archived_{time.strftime('%Y%m%d_%H%M%S')}"
        names = (folder.with_name(f"{stem}_{number}" if number else stem) for number in count())
        free = next(name for name in names if not name.exists())
        print(f"Moved the earlier run to {folder.rename(free)}", flush=True)
