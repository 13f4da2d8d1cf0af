"""Matching dark images with their references, and finding the bad pairs before a run does."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.storage.ambiguity import refuse_if_ambiguous
from csd_basicsr.storage.depths import as_one_set, depth_of
from csd_basicsr.storage.images import Location, StoredImage, list_images
from csd_basicsr.storage.names import folded
from csd_basicsr.storage.parallel import examine
from csd_basicsr.storage.spellings import scene_of_reference, without_role
from csd_basicsr.storage.spreadsheets import read_list

SHAPE_AT_THE_END = re.compile(r" \(\d+, ?\d+, ?\d+\)( \d+)?$")  # as in BasicSR's `1.png (400,600,3) 1`
SEPARATOR = re.compile(r"[-_ ]")


class Pair(NamedTuple):
    """A dark image and its reference."""

    low: StoredImage
    high: StoredImage


class Matching(NamedTuple):
    """The pairs that two lists of images give, and the images that are in none, as messages name them."""

    pairs: list[Pair]
    unmatched: list[str]


def find_pairs(low: Location, high: Location, low_template: str = "{}") -> list[Pair]:
    """Return every pair of two folders or LMDBs, sorted by name, with the set's bit depth applied.

    `low_template` is BasicSR's `filename_tmpl`, which makes a dark image's name from that of its reference.
    """
    lows, highs = _list_both_sides(low, high)
    return pair_all(lows, highs, low_template)


def pair_all(lows: Sequence[StoredImage], highs: Sequence[StoredImage], low_template: str = "{}") -> list[Pair]:
    """Return the pairs, sorted by name. An image without a partner is an error."""
    pairs, unmatched = match(lows, highs, low_template)
    if unmatched:
        raise CSDError(listing("These images have no partner, or more than one:", unmatched))
    return pairs


def listed_pairs(low: Location, high: Location, low_template: str, meta_info_file: Path) -> list[Pair]:
    """Return the pairs that a file names, one on each line, as in `1.png` or `1.png (400,600,3)`.

    An image that the file does not name needs no partner.
    """
    lows, highs = _list_both_sides(low, high)
    by_name: dict[str, list[Pair]] = defaultdict(list)
    for pair in match(lows, highs, low_template).pairs:
        for name in {pair.low.name, pair.high.name}:
            by_name[name].append(pair)

    listed = []
    unknown = []
    for line in read_list(meta_info_file, known=by_name):
        name = SHAPE_AT_THE_END.sub("", line)
        without_extension = name.removesuffix(PurePath(name).suffix)
        if name in by_name:
            listed += by_name[name]
        elif without_extension in by_name:
            listed += by_name[without_extension]
        else:
            unknown.append(name)
    if unknown or not listed:
        raise CSDError(listing(f"{meta_info_file} is empty, or names images that are in no pair:", unknown))
    return listed


def depth_of_pairs(pairs: Sequence[Pair]) -> int | None:
    """Return how many bits the 16-bit pictures of these pairs use, or None if there are none."""
    return depth_of(lit=[pair.high for pair in pairs], dark=[pair.low for pair in pairs])


def _list_both_sides(low: Location, high: Location) -> tuple[list[StoredImage], list[StoredImage]]:
    """Return the dark images and the references, with the depth of the whole set applied."""
    lows = list_images(low)
    highs = list_images(high)
    highs, lows = as_one_set(lit=highs, dark=lows)
    return lows, highs


def match(lows: Sequence[StoredImage], highs: Sequence[StoredImage], low_template: str = "{}") -> Matching:
    """Return the pairs, and the images that are in none. Names that can be read in two ways are refused."""
    matching = likeliest_pairs(lows, highs, low_template)
    check_unambiguous(matching.pairs, highs, low_template)
    return matching


def check_unambiguous(pairs: Sequence[Pair], highs: Sequence[StoredImage], low_template: str = "{}") -> None:
    """Refuse pairs whose names fit other partners too. Equal names leave no doubt."""
    if any(without_role(low.name) != without_role(low_template.format(high.name)) for low, high in pairs):
        refuse_if_ambiguous([pair.low for pair in pairs], [pair.high for pair in pairs], highs)


def likeliest_pairs(lows: Sequence[StoredImage], highs: Sequence[StoredImage], low_template: str = "{}") -> Matching:
    """Pair equal names first, and then ever looser likenesses, but never by a name that two images of a side have."""
    pairs: list[Pair] = []
    for simplify in (str, folded, without_role):
        found, lows, highs = _pair_equal_names(lows, highs, low_template, simplify)
        pairs += found
    exposures = _pair_exposures(lows, highs, taken=[pair.high for pair in pairs])
    pairs += exposures

    in_exposures = {id(image) for pair in exposures for image in pair}
    unmatched = [str(image) for image in (*lows, *highs) if id(image) not in in_exposures]
    return Matching(sorted(pairs, key=lambda pair: pair.low.name), unmatched)


def _pair_equal_names(
    lows: Sequence[StoredImage], highs: Sequence[StoredImage], low_template: str, simplify: Callable[[str], str]
) -> tuple[list[Pair], list[StoredImage], list[StoredImage]]:
    """Pair the images whose simplified names are equal and unique. Also return the lows and the highs that are left."""
    lows_by_name = defaultdict(list)
    for image in lows:
        lows_by_name[simplify(image.name)].append(image)
    highs_by_name = defaultdict(list)
    for image in highs:
        highs_by_name[simplify(low_template.format(image.name))].append(image)

    pairs = []
    lows_left = []
    highs_left = []
    for name in lows_by_name | highs_by_name:
        named_lows = lows_by_name[name]
        named_highs = highs_by_name[name]
        if len(named_lows) == len(named_highs) == 1:
            pairs.append(Pair(named_lows[0], named_highs[0]))
        else:
            lows_left += named_lows
            highs_left += named_highs
    return pairs, lows_left, highs_left


def _pair_exposures(
    lows: Sequence[StoredImage], highs: Sequence[StoredImage], taken: Sequence[StoredImage]
) -> list[Pair]:
    """Pair dark exposures with the one reference whose name theirs start with.

    Examples are `7_a` and `7_b` for `7`, and SID's `7_00_0.1s` and `7_01_0.04s` for `7_00_10s`.
    """
    # A name that starts with that of a taken reference finds nothing, and does not go on to a shorter start.
    references_by_scene: dict[str, list[StoredImage]] = {without_role(image.name): [] for image in taken}
    for image in highs:
        references_by_scene.setdefault(scene_of_reference(image.name), []).append(image)

    pairs = []
    for image in lows:
        name = without_role(image.name)
        starts = [name[: separator.start()] for separator in SEPARATOR.finditer(name)]
        scenes = [start for start in starts if start in references_by_scene]
        if not scenes:
            continue
        references = references_by_scene[max(scenes, key=len)]
        if len(references) == 1:
            pairs.append(Pair(image, references[0]))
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
    """Refuse, by name, the images that are unreadable."""
    examine(lambda image: image.size(), images)


def check_sizes(pair: Pair, low: Sequence[int], high: Sequence[int], scale: int = 1, spare: int = 0) -> None:
    """Refuse a pair whose reference is not `scale` times as large as its dark image. `low` and `high` are their shapes.

    The reference may be larger by up to `spare` pixels, since downscaling rounds sizes down.
    """
    low_height, low_width = low[:2]
    high_height, high_width = high[:2]
    extra_rows = high_height - low_height * scale
    extra_columns = high_width - low_width * scale
    if 0 <= extra_rows <= spare and 0 <= extra_columns <= spare:
        return
    at_scale = f", at scale {scale}" if scale != 1 else ""
    raise CSDError(f"{pair.low} is {low_width}x{low_height}, but {pair.high} is {high_width}x{high_height}{at_scale}")
