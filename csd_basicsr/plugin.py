"""Registering our classes with BasicSR whenever it is imported.

BasicSR loads torch, which is slow, so this module does not import it. It installs an import hook instead.
"""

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
REGISTERING_PACKAGES = ("archs", "data", "losses", "metrics", "models")
BUNDLE = Path(__file__).resolve().with_name("bundled")  # setup.py puts the official BasicSR there


def install() -> None:
    """Register our classes now if BasicSR is loaded, and otherwise as soon as it is."""
    if "basicsr" in sys.modules:
        _register()
    else:
        sys.meta_path.insert(0, _Finder())


def _register() -> None:
    """Import every module whose decorators add something to BasicSR's registries."""
    for package in REGISTERING_PACKAGES:
        folder = Path(__file__).with_name(package)
        for module in iter_modules([str(folder)], prefix=f"csd_basicsr.{package}."):
            import_module(module.name)


class _Finder(MetaPathFinder):
    """Finds the user's own BasicSR, or else the bundled one, and has `_Loader` run it."""

    searching = False  # true while we ask the other finders, since that search comes here too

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
    """Runs BasicSR with the moved modules under their old names, and then registers our classes."""

    def exec_module(self, module: ModuleType) -> None:
        for old, new in MOVED_MODULES.items():
            sys.modules.setdefault(old, import_module(new))
        super().exec_module(module)
        _register()
