"""Importing the modules and files that an option file lists under `plugins`, or a command after `--plugin`."""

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
_LOADED_WITH_PLUGINS: set[str] = set()  # the names in sys.modules once the latest plugin was imported


def import_plugin(plugin: str) -> str | None:
    """Return what is wrong, if anything is.

    Files are imported by name from `sys.path` too, so that spawned loader workers find them again.
    """
    file = user_path(plugin).resolve() if plugin.endswith(".py") else None
    if file and not file.is_file():
        return f"there is no file {plugin}"
    if (folder := str(file.parent if file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    loaded_before = set(sys.modules)
    try:
        module = import_module(_module_name(plugin))
    except ModuleNotFoundError as error:
        return f"cannot import {plugin}: {error}"
    if file and Path(getattr(module, "__file__", None) or "").resolve() != file:
        return f"{plugin} has the name of another module; rename the file"
    _remember_code(module, sys.modules.keys() - loaded_before)
    return None


def code_in_use(plugins: list[str]) -> Code:
    """Return the code of imported plugins, of the user's modules that they import, and of the user's own BasicSR."""
    code = _read(name for name in list(sys.modules) if _package_of(name) == "basicsr" and _is_the_users(name))
    if plugins:
        # A plugin may import more of the user's modules from inside its functions.
        code |= _read(filter(_is_the_users, sys.modules.keys() - _LOADED_WITH_PLUGINS))
    for plugin in plugins:
        code |= _IMPORTED_CODE[sys.modules[_module_name(plugin)]]
    return dict(sorted(code.items()))


def _module_name(plugin: str) -> str:
    return user_path(plugin).resolve().stem if plugin.endswith(".py") else plugin


def _package_of(module_name: str) -> str:
    return module_name.partition(".")[0]


def _remember_code(plugin: ModuleType, newly_loaded: set[str]) -> None:
    if plugin not in _IMPORTED_CODE:
        # The plugin's own package counts even if it is installed among the libraries.
        package = _package_of(plugin.__name__)
        names = [name for name in newly_loaded if _package_of(name) == package or _is_the_users(name)]
        _IMPORTED_CODE[plugin] = _read([plugin.__name__, *names])
    _LOADED_WITH_PLUGINS.clear()
    _LOADED_WITH_PLUGINS.update(sys.modules)


def _read(module_names: Iterable[str]) -> Code:
    code = {}
    for name in module_names:
        if file := _source_file(name):
            ending = "/__init__.py" if file.name == "__init__.py" else ".py"
            code[name.replace(".", "/") + ending] = file.read_bytes()
    return code


def _source_file(module_name: str) -> Path | None:
    # Through __dict__, since some modules import more, or warn, when they are asked for an attribute.
    file = getattr(sys.modules[module_name], "__dict__", {}).get("__file__")
    is_source = isinstance(file, str) and file.endswith(".py") and Path(file).is_file()
    return Path(str(file)) if is_source else None


def _is_the_users(module_name: str) -> bool:
    """Say whether a module is outside Python, the installed libraries and this package."""
    file = _source_file(module_name)
    return file is not None and not str(file.resolve()).startswith(_library_folders())


@cache
def _library_folders() -> tuple[str, ...]:
    """Each ends in a separator, so that it is no prefix of a neighbour's name."""
    libraries = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
    folders = *libraries, str(Path(__file__).parent)
    return tuple(f"{Path(folder).resolve()}{os.sep}" for folder in folders)
