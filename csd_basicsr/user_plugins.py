"""Importing the modules and files that an option file lists under `plugins`, or a command after `--plugin`.

Their source is kept as it was imported, so that a run can record the code that made it. `plugin.py` is about something
else: how this package joins BasicSR.
"""

import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from csd_basicsr.paths import user_path

type Code = dict[str, bytes]  # source files by their place among the modules, such as "my_archs/blocks.py"

# Each plugin's code as it was when Python read it, since a file may be edited while a run is starting.
_IMPORTED_CODE: dict[ModuleType, Code] = {}
_MODULES_AFTER_LAST_PLUGIN: set[str] = set()  # all the names in sys.modules at that time


def import_plugin(plugin: str) -> str | None:
    """Import a module or a `.py` file. Return what is wrong with it, or None if it was imported.

    Files are imported by name from `sys.path` too, so that spawned loader workers find them again.
    """
    file = user_path(plugin).resolve() if plugin.endswith(".py") else None
    if file and not file.is_file():
        return f"there is no file {plugin}"
    folder = str(file.parent if file else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)

    loaded_before = set(sys.modules)
    try:
        module = import_module(_module_name(plugin))
    except ModuleNotFoundError as error:
        return f"cannot import {plugin}: {error}"
    imported_file = Path(getattr(module, "__file__", None) or "")
    if file and imported_file.resolve() != file:
        return f"{plugin} has the name of another module; rename the file"
    _remember_code(module, sys.modules.keys() - loaded_before)
    return None


def code_in_use(plugins: list[str]) -> Code:
    """Return the code of imported plugins, of the user's modules that they import, and of the user's own BasicSR."""
    basicsr_modules = [name for name in list(sys.modules) if _package_of(name) == "basicsr"]
    code = _read_code(filter(_is_user_module, basicsr_modules))
    if plugins:
        # A plugin may import more of the user's modules from inside its functions.
        loaded_later = sys.modules.keys() - _MODULES_AFTER_LAST_PLUGIN
        code |= _read_code(filter(_is_user_module, loaded_later))
    for plugin in plugins:
        module = sys.modules[_module_name(plugin)]
        code |= _IMPORTED_CODE[module]
    return dict(sorted(code.items()))


def _module_name(plugin: str) -> str:
    return user_path(plugin).resolve().stem if plugin.endswith(".py") else plugin


def _package_of(module_name: str) -> str:
    return module_name.partition(".")[0]


def _remember_code(plugin: ModuleType, newly_loaded: set[str]) -> None:
    """Keep the code of a plugin that was just imported, and of the user's modules that came with it."""
    if plugin not in _IMPORTED_CODE:
        # The plugin's own package counts even if it is installed among the libraries.
        package = _package_of(plugin.__name__)
        names = [name for name in newly_loaded if _package_of(name) == package or _is_user_module(name)]
        _IMPORTED_CODE[plugin] = _read_code([plugin.__name__, *names])
    _MODULES_AFTER_LAST_PLUGIN.clear()
    _MODULES_AFTER_LAST_PLUGIN.update(sys.modules)


def _read_code(module_names: Iterable[str]) -> Code:
    code = {}
    for name in module_names:
        if file := _source_file(name):
            ending = "/__init__.py" if file.name == "__init__.py" else ".py"
            code[name.replace(".", "/") + ending] = file.read_bytes()
    return code


def _source_file(module_name: str) -> Path | None:
    """Return the `.py` file of a loaded module, or None if it has none."""
    # This looks in __dict__, since some modules import more, or warn, when they are asked for an attribute.
    attributes = getattr(sys.modules[module_name], "__dict__", {})
    file = attributes.get("__file__")
    if isinstance(file, str) and file.endswith(".py") and Path(file).is_file():
        return Path(file)
    return None


def _is_user_module(module_name: str) -> bool:
    """Say whether a module is outside Python, the installed libraries and this package."""
    file = _source_file(module_name)
    return file is not None and not str(file.resolve()).startswith(_library_folders())


@cache
def _library_folders() -> tuple[str, ...]:
    """Return the folders of Python, the installed libraries and this package.

    Each ends in a separator, so that it is no prefix of a neighbour's name.
    """
    this_package = str(Path(__file__).parent)
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), this_package]
    return tuple(f"{Path(folder).resolve()}{os.sep}" for folder in folders)
