"""The public data sets, and finding their folders in a download as people have it."""

from collections.abc import Iterator
from typing import NamedTuple

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.storage.images import Location
from csd_basicsr.storage.names import JUNK

MOST_DEPTH = 5  # how many folders deep a download is searched


class SplitLayout(NamedTuple):
    """Where one split of a public data set lies in a download. Names match in any letter case."""

    folder: str  # the last names of its path
    low: str  # the sub-folder of the dark photos
    high: str  # the sub-folder of the references
    pair_count: int | None  # in a whole copy


def _lol_v2(folder: str, training_pairs: int) -> dict[str, SplitLayout]:
    return {
        "train": SplitLayout(f"{folder}/Train", "Low", "Normal", training_pairs),
        "test": SplitLayout(f"{folder}/Test", "Low", "Normal", 100),
    }


# For each kind that `basicsr prepare` takes: the data sets that it gives, and their splits.
LAYOUTS = {
    "lol": {
        "LOL": {"train": SplitLayout("our485", "low", "high", 485), "test": SplitLayout("eval15", "low", "high", 15)}
    },
    "lol-v2": {"LOL-v2-real": _lol_v2("Real_captured", 689), "LOL-v2-synthetic": _lol_v2("Synthetic", 900)},
    # FiveK circulates in several splits, so no count is the right one.
    "fivek": {"FiveK": {split: SplitLayout(split, "input", "target", None) for split in ("train", "test")}},
}
# A photo that is in both splits is refused, except in these sets, which must prepare as they were published.
MAY_REPEAT_PHOTOS = set(LAYOUTS["lol-v2"])


def find_split(root: Location, layout: SplitLayout) -> tuple[Location, Location] | None:
    """Return the folders of a split's dark and normal photos, or None if the download lacks the split."""
    ending = "/" + layout.folder.casefold()
    found = [folder for folder in _folders_below(root, MOST_DEPTH) if _posix(folder).casefold().endswith(ending)]
    if len(found) > 1:
        copies = [str(folder) for folder in found]
        raise CSDError(listing(f"{root} has more than one {layout.folder}; name one copy:", copies))
    if not found:
        return None

    [split_folder] = found
    children = {child.name.casefold(): child for child in split_folder.iterdir()}
    if missing := [name for name in (layout.low, layout.high) if name.casefold() not in children]:
        raise CSDError(f"{split_folder} has no folder called {' or '.join(missing)}.")
    return children[layout.low.casefold()], children[layout.high.casefold()]


def _posix(folder: Location) -> str:
    """Spell a folder's path with forward slashes, and none at its end."""
    return str(folder).replace("\\", "/").rstrip("/")


def _folders_below(folder: Location, depth: int) -> Iterator[Location]:
    """Yield the folder itself, and its sub-folders down to `depth`, without hidden ones."""
    yield folder
    if depth == 0:
        return
    for child in folder.iterdir():
        if child.is_dir() and not child.name.startswith(JUNK):
            yield from _folders_below(child, depth - 1)
