"""What a method and a data set are called when the user does not say."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

GENERIC_NAMES = {"low", "high", "normal", "input", "target", "gt", "lq", "test", "results", "output", "outputs", "out"}


def descriptive_name(folder: Path) -> str:
    """Return the last part of the path that is not a word such as `low` or `results`."""
    return _descriptive_parts(folder)[-1]


def method_names(results: Path) -> Iterator[str]:
    """Yield names for a folder of results, the best first: `enhanced`, `B_enhanced`, `B_enhanced-2` and so on."""
    yield descriptive_name(results)
    longer = "_".join(_descriptive_parts(results)[-2:])
    yield longer
    for number in count(2):
        yield f"{longer}-{number}"


def _descriptive_parts(folder: Path) -> list[str]:
    """Return the names of the folders on a path that are not generic, or a stand-in if they all are."""
    below_root = folder.resolve().parts[1:]
    names = [part.removesuffix(".lmdb") for part in below_root]
    descriptive = [name for name in names if name.lower() not in GENERIC_NAMES]
    return descriptive or ["scored"]
