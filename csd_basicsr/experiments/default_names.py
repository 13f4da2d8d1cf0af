"""What a method and a data set are called when the user does not say."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

SAY_NOTHING = {"low", "high", "normal", "input", "target", "gt", "lq", "test", "results", "output", "outputs", "out"}


def telling_name(folder: Path) -> str:
    """Return the last part of the path that is not a word such as `low` or `results`."""
    return _telling_parts(folder)[-1]


def method_names(results: Path) -> Iterator[str]:
    """Yield names for a folder of results, the best first: `enhanced`, `B_enhanced`, `B_enhanced-2` and so on."""
    yield telling_name(results)
    longer = "_".join(_telling_parts(results)[-2:])
    yield longer
    for number in count(2):
        yield f"{longer}-{number}"


def _telling_parts(folder: Path) -> list[str]:
    parts = (part.removesuffix(".lmdb") for part in folder.resolve().parts[1:])
    return [part for part in parts if part.lower() not in SAY_NOTHING] or ["scored"]
