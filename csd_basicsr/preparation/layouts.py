"""The public data sets, and finding their folders in a download as people have it."""

from collections.abc import Iterator
from typing import NamedTuple

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.storage.images import Location
from csd_basicsr.storage.names import JUNK

DEEPEST = 5


class Part(NamedTuple):
    folder: str  # the last names of its path, in any letter case
    low: str
    high: str
    pairs: int | None  # in a whole copy


def _lol_v2(folder: str, training_pairs: int) -> dict[str, Part]:
    return {
        "train": Part(f"{folder}/Train", "Low", "Normal", training_pairs),
        "test": Part(f"{folder}/Test", "Low", "Normal", 100),
    }


# For each kind that `basicsr prepare` takes: the data sets that it gives, and their splits.
LAYOUTS = {
    "lol": {"LOL": {"train": Part("our485", "low", "high", 485), "test": Part("eval15", "low", "high", 15)}},
    "lol-v2": {"LOL-v2-real": _lol_v2("Real_captured", 689), "LOL-v2-synthetic": _lol_v2("Synthetic", 900)},
    # FiveK circulates in several splits, so no count is the right one.
    "fivek": {"FiveK": {split: Part(split, "input", "target", None) for split in ("train", "test")}},
}
# A photo in both splits is refused, but for these, which must prepare as they were published even if they have one.
MAY_REPEAT_PHOTOS = set(LAYOUTS["lol-v2"])


def find_part(root: Location, part: Part) -> tuple[Location, Location] | None:
    """The folders of the dark and the normal photos, or None if the source has neither."""
    ending = "/" + part.folder.casefold()
    found = [folder for folder in _folders(root, DEEPEST) if _posix(folder).casefold().endswith(ending)]
    if len(found) > 1:
        raise CSDError(listing(f"{root} has more than one {part.folder}; name one copy:", list(map(str, found))))
    if not found:
        return None
    inside = {folder.name.casefold(): folder for folder in found[0].iterdir()}
    if missing := [name for name in (part.low, part.high) if name.casefold() not in inside]:
        raise CSDError(f"{found[0]} has no folder called {' or '.join(missing)}.")
    return inside[part.low.casefold()], inside[part.high.casefold()]


def _posix(folder: Location) -> str:
    return str(folder).replace("\\", "/").rstrip("/")


def _folders(folder: Location, depth: int) -> Iterator[Location]:
    yield folder
    for child in folder.iterdir() if depth else ():
        if child.is_dir() and not child.name.startswith(JUNK):
            yield from _folders(child, depth - 1)
