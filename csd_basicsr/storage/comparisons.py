"""Naming and recognising the side-by-side pictures that `enhance --compare` writes beside its results."""

import re
from pathlib import Path

from csd_basicsr.media.formats import format_named
from csd_basicsr.storage.provenance import read_record

COMPARISON_NAME = re.compile(r"(?P<result>.+)\.compare(-\d+)?\.jpg", re.DOTALL)  # numbered if the name was taken


def comparison_name(result: Path) -> Path:
    """Return the path of the comparison that goes with a result."""
    return result.with_name(f"{result.name}.compare.jpg")


def is_comparison(path: Path) -> bool:
    """Say whether a file is one of our comparisons, such as `night.png.compare.jpg`, from any version.

    The name decides, since a folder is often copied without its hidden records. The exception is a file that is
    recorded as the result of an input with such a name.
    """
    parts = COMPARISON_NAME.fullmatch(path.name)
    if not parts or not format_named(parts["result"]):
        return False
    record = read_record(path)
    return not record or record[-1].get("role") != "result"
