"""Matching dark images with their references, and finding the bad pairs before a run does."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePath
from typing import NamedTuple

import cv2
from tqdm import tqdm

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.storage.ambiguity import refuse_if_ambiguous
from csd_basicsr.storage.depths import as_one_set, depth_of
from csd_basicsr.storage.images import Location, StoredImage, list_images
from csd_basicsr.storage.names import folded
from csd_basicsr.storage.spellings import scene_of_reference, without_role
from csd_basicsr.storage.spreadsheets import read_list

SHAPE_AT_THE_END = re.compile(r" \(\d+, ?\d+, ?\d+\)( \d+)?$")


class Pair(NamedTuple):
    low: StoredImage
    high: StoredImage


def find_pairs(low: Location, high: Location, low_template: str = "{}") -> list[Pair]:
    """Return every pair of two folders or LMDBs, sorted by name, with the set's bit depth applied."""
    return pair_all(*_sides(low, high), low_template)


def pair_all(lows: Sequence[StoredImage], highs: Sequence[StoredImage], low_template: str = "{}") -> list[Pair]:
    """Return the pairs, sorted by name. An image without a partner is an error."""
    pairs, unmatched = match(lows, highs, low_template)
    if unmatched:
        raise CSDError(listing("These images have no partner, or more than one:", unmatched))
    return pairs


def listed_pairs(low: Location, high: Location, low_template: str, meta_info_file: Path) -> list[Pair]:
    """The pairs that a file names, one on each line, as in `1.png` or `1.png (400,600,3)`. Others need no partner."""
    pairs, _ = match(*_sides(low, high), low_template)
    by_name = defaultdict(list)
    for pair in pairs:
        for name in {pair.low.name, pair.high.name}:
            by_name[name].append(pair)
    names = [SHAPE_AT_THE_END.sub("", line) for line in read_list(meta_info_file, known=by_name)]
    found = [by_name.get(name) or by_name.get(name.removesuffix(PurePath(name).suffix)) for name in names]
    if (unknown := [name for name, pair in zip(names, found, strict=True) if not pair]) or not names:
        raise CSDError(listing(f"{meta_info_file} is empty, or names images that are in no pair:", unknown))
    return [pair for named in found for pair in named or ()]


def depth_of_pairs(pairs: Sequence[Pair]) -> int | None:
    return depth_of([pair.high for pair in pairs], [pair.low for pair in pairs])


def _sides(low: Location, high: Location) -> tuple[list[StoredImage], list[StoredImage]]:
    lows, highs = list_images(low), list_images(high)
    highs, lows = as_one_set(highs, lows)
    return lows, highs


def match(
    lows: Sequence[StoredImage], highs: Sequence[StoredImage], low_template: str = "{}"
) -> tuple[list[Pair], list[str]]:
    """Return the pairs, and the images that are in none. Names that can be read in two ways are refused."""
    pairs, unmatched = likeliest_pairs(lows, highs, low_template)
    check_unambiguous(pairs, highs, low_template)
    return pairs, unmatched


def check_unambiguous(pairs: Sequence[Pair], highs: Sequence[StoredImage], low_template: str = "{}") -> None:
    """Refuse pairs whose names fit other partners too. Equal names leave no doubt."""
    if any(without_role(low.name) != without_role(low_template.format(high.name)) for low, high in pairs):
        refuse_if_ambiguous([pair.low for pair in pairs], [pair.high for pair in pairs], highs)


def likeliest_pairs(
    lows: Sequence[StoredImage], highs: Sequence[StoredImage], low_template: str = "{}"
) -> tuple[list[Pair], list[str]]:
    """Pair equal names first, then ever looser likenesses, but never one that two images have. Also list the rest."""
    pairs: list[Pair] = []
    for simplify in (str, folded, without_role):
        groups: dict[str, tuple[list[StoredImage], list[StoredImage]]] = defaultdict(lambda: ([], []))
        for image in lows:
            groups[simplify(image.name)][0].append(image)
        for image in highs:
            groups[simplify(low_template.format(image.name))][1].append(image)
        lows, highs = [], []
        for low_group, high_group in groups.values():
            if len(low_group) == len(high_group) == 1:
                pairs.append(Pair(*low_group, *high_group))
            else:
                lows += low_group
                highs += high_group
    pairs += (exposures := _exposures(lows, highs, taken=[pair.high for pair in pairs]))
    paired = {id(image) for pair in exposures for image in pair}
    unmatched = [str(image) for image in (*lows, *highs) if id(image) not in paired]
    return sorted(pairs, key=lambda pair: pair.low.name), unmatched


def _exposures(lows: Sequence[StoredImage], highs: Sequence[StoredImage], taken: Sequence[StoredImage]) -> list[Pair]:
    """Several for one reference: `7_a` and `7_b` for `7`, or SID's `7_00_0.1s` and `7_01_0.04s` for `7_00_10s`."""
    # A name that starts with that of a taken reference finds nothing, and does not go on to a shorter start.
    scenes: dict[str, list[StoredImage]] = {without_role(image.name): [] for image in taken}
    for image in highs:
        scenes.setdefault(scene_of_reference(image.name), []).append(image)
    pairs = []
    for image in lows:
        name = without_role(image.name)
        starts = (name[: gap.start()] for gap in reversed(list(re.finditer(r"[-_ ]", name))))
        found = next((scenes[start] for start in starts if start in scenes), [])
        pairs += [Pair(image, *found)] if len(found) == 1 else []
    return pairs


def check_pairs(pairs: Sequence[Pair], scale: int, spare: int = 0, crop: int = 0) -> None:
    """Refuse, by name, pairs that are unreadable, unequal in size or smaller than `crop`."""

    def check(pair: Pair) -> None:
        high_size = pair.high.size()
        check_sizes(pair, pair.low.size(), high_size, scale, spare)
        if min(high_size) < crop:
            raise CSDError(f"{pair.high} is smaller than gt_size {crop}")

    examine(check, pairs)


def check_images(images: Sequence[StoredImage]) -> None:
    examine(lambda image: image.size(), images)


def check_sizes(pair: Pair, low: Sequence[int], high: Sequence[int], scale: int = 1, spare: int = 0) -> None:
    """`spare` is by how many pixels a reference may be larger: downscaling rounds sizes down."""
    if not all(0 <= high[axis] - low[axis] * scale <= spare for axis in (0, 1)):
        at_scale = f", at scale {scale}" if scale != 1 else ""
        raise CSDError(f"{pair.low} is {low[1]}x{low[0]}, but {pair.high} is {high[1]}x{high[0]}{at_scale}")


def examine[Item, Result](
    inspect: Callable[[Item], Result], items: Sequence[Item], doing: str = "Checking"
) -> list[Result]:
    """Apply `inspect` to every item, and report all that it refuses at once."""

    def attempt(item: Item) -> Result | CSDError:
        try:
            return inspect(item)
        except CSDError as error:
            return CSDError(str(error))  # without its traceback, which would keep the pixels in memory

    outcomes = list(in_parallel(attempt, items, doing))
    if problems := [str(outcome) for outcome in outcomes if isinstance(outcome, CSDError)]:
        raise CSDError(listing("These images cannot be used:", list(dict.fromkeys(problems))))
    return [outcome for outcome in outcomes if not isinstance(outcome, CSDError)]


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Sequence[Item], doing: str) -> Iterator[Result]:
    """An ordered `map` on threads, with a progress bar, that holds only a few results at a time."""
    threads = min(cv2.getNumThreads(), 16)
    progress = tqdm(desc=doing, total=len(items), unit="image", delay=0.5, disable=None)  # only on a terminal
    with ThreadPoolExecutor(threads) as pool, progress as bar:
        for result in pool.map(work, items, buffersize=4 * threads):
            bar.update()
            yield result
