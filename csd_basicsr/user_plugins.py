"""Importing the modules and files that an option file lists under `plugins`, or a command after `--plugin`."""

import sys
from importlib import import_module
from pathlib import Path

from csd_basicsr.paths import user_path


def import_plugin(plugin: str) -> str | None:
    """Return what is wrong, if anything is.

    Files are imported by name from `sys.path` too, so that spawned loader workers find them again.
    """
    file = user_path(plugin).resolve() if plugin.endswith(".py") else None
    if file and not file.is_file():
        return f"there is no file {plugin}"
    if (folder := str(file.parent if file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        module = import_module(file.stem if file else plugin)
    except ModuleNotFoundError as error:
        return f"cannot import {plugin}: {error}"
    is_another = file and Path(getattr(module, "__file__", None) or "").resolve() != file
    return f"{plugin} has the name of another module; rename the file" if is_another else None
