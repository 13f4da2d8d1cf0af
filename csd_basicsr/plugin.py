"""Joins BasicSR whenever it is imported, without being the one to import it."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType

from csd_basicsr.errors import CSDError

# Modules that BasicSR 1.4.2 imports, and where their contents live today.
MOVED_MODULES = {
    "torchvision.transforms.functional_tensor": "torchvision.transforms.functional",
    "scipy.ndimage.filters": "scipy.ndimage",
}
REGISTERING_PACKAGES = "archs", "data", "losses", "metrics", "models"
BUNDLE = Path(__file__).resolve().with_name("bundled")  # setup.py puts the official BasicSR there


def install() -> None:
    if "basicsr" in sys.modules:
        _register()
    else:
        sys.meta_path.insert(0, _Finder())


def _register() -> None:
    for package in REGISTERING_PACKAGES:
        for module in iter_modules([str(Path(__file__).with_name(package))], f"csd_basicsr.{package}."):
            import_module(module.name)


class _Finder(MetaPathFinder):
    """Finds the user's own BasicSR, or else the bundled one, and has `_Loader` run it."""

    searching = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "basicsr" or self.searching:
            return None
        self.searching = True
        try:
            spec = find_spec(name)
        finally:
            self.searching = False
        if not (spec and spec.origin):  # a folder that is only called basicsr, such as a clone, has no origin
            spec = PathFinder.find_spec(name, [str(BUNDLE)])
        if not (spec and spec.origin):
            raise CSDError(f"BasicSR is missing from {BUNDLE}. Install csd_basicsr again, as with: pip install -e .")
        spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        for old, new in MOVED_MODULES.items():
            sys.modules.setdefault(old, import_module(new))
        super().exec_module(module)
        _register()
