"""The training set that mixes real pairs with pairs that it makes from single photos."""

import random
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import cv2
import numpy as np
from basicsr.utils.dist_util import master_only
from basicsr.utils.registry import DATASET_REGISTRY
from torch.utils.data import Dataset

from csd_basicsr.data import camera
from csd_basicsr.data.augmentation import (
    Crop,
    darkened,
    flipped,
    full_window,
    log_uniform,
    random_window,
    training_sample,
)
from csd_basicsr.data.mixed_options import PAIRED_KINDS, MixedOptions, Source, SourceKind
from csd_basicsr.data.nights import random_lighting
from csd_basicsr.data.references import EPSILON, well_exposed, with_open_shadows
from csd_basicsr.errors import CSDError
from csd_basicsr.geometry.padding import mirrored_to
from csd_basicsr.geometry.thumbnails import THUMBNAIL_SIDE, place_in, thumbnail
from csd_basicsr.media.pixels import Pixels, resized, shrunk, to_bytes, to_float, to_planes
from csd_basicsr.storage.depths import at_depth, depth_of
from csd_basicsr.storage.images import StoredImage, list_images
from csd_basicsr.storage.pairs import Pair, check_pairs, find_pairs
from csd_basicsr.storage.parallel import examine

LONGEST_SIDE = 1024  # photos without a partner are shrunk to this, which also rids them of their own noise
OVERVIEW_SIDE = 2 * THUMBNAIL_SIDE  # of the small copy of a photo from which its thumbnails are cut
WHOLE_PHOTO = (0.0, 0.0, 1.0, 1.0)  # as a place: top, left, height and width

# Some crops of single photos are enlarged, which makes them as soft as a photo of many megapixels.
ENLARGE_CHANCE = 0.25
ENLARGE_FACTORS = (1, 3)

# Most thumbnails lack a random share of each side of the photo, which makes photos harder to memorise.
TRIM_CHANCE = 0.75
MOST_TRIMMED = 0.25
MOST_TRIMMED_OF_PAIRS = 0.1  # less, since a real reference was exposed for its whole frame

UNDEREXPOSED_MEANS = (0.03, 0.16)  # of the noisy side of a `noise` pair

# What counts as a well-lit photo
LEAST_LIT_MEAN = 0.22
SHADOW_LEVEL = 0.15
MOST_SHADOW_SHARE = 0.42


class LoadedPair(NamedTuple):
    """The pixels of a whole pair, ready to be cropped."""

    low: Pixels
    high: Pixels
    overview: Pixels  # all of `low`, small and in floats

    def size_in_bytes(self) -> int:
        """Return the memory that it takes. A photo that is its own reference counts once."""
        reference_bytes = 0 if self.high is self.low else self.high.nbytes
        return self.low.nbytes + reference_bytes + self.overview.nbytes


@DATASET_REGISTRY.register()
class CSDMixedDataset(Dataset[dict[str, Any]]):
    """Draws from `sources` by their shares: real pairs, real and synthetic nights, and photos that are to stay."""

    declared_options: ClassVar = {"train": MixedOptions}

    def __init__(self, opt: dict[str, Any]) -> None:
        self.opt = opt
        self.options = MixedOptions.model_validate(opt)
        self.sources = self.options.sources
        self.shares = [source.share for source in self.sources]
        self.pairs = [_pairs_of(source) for source in self.sources]  # a list for each source
        self.cache: dict[tuple[Pair, SourceKind], LoadedPair] = {}
        self.free_bytes = self.options.cache_megabytes * 2**20

    def __len__(self) -> int:
        return sum(len(pairs) for pairs in self.pairs)

    def __getitem__(self, _index: int) -> dict[str, Any]:
        """Draw a sample at random, whatever the index."""
        [source_index] = random.choices(range(len(self.sources)), self.shares)
        source = self.sources[source_index]
        pair = random.choice(self.pairs[source_index])

        crop = self._random_crop(self._loaded(pair, source.kind), source.kind)
        crop = _as_the_source_asks(crop, source)
        crop = self._with_distractions(crop)
        return training_sample(flipped(crop, self.opt), pair)

    def _loaded(self, pair: Pair, kind: SourceKind) -> LoadedPair:
        """Return a pair's pixels. They stay in memory up to a limit, since decoding takes far longer than a step."""
        key = (pair, "keep" if kind == "nights" else kind)  # these two kinds load the same pixels
        if key in self.cache:
            return self.cache[key]
        loaded = _load_pair(pair, kind)
        size = loaded.size_in_bytes()
        if size <= self.free_bytes:
            self.free_bytes -= size
            self.cache[key] = loaded
        return loaded

    def _random_crop(self, photo: LoadedPair, kind: SourceKind) -> Crop:
        """Cut a random window from a pair, resize it to `gt_size` in floats, and give it a thumbnail."""
        side = self.opt["gt_size"]  # read each time, since progressive training changes it
        window_side = self._random_window_side(photo.low, kind, side)
        window = random_window(photo.low, window_side)
        low = _resized_in_floats(mirrored_to(photo.low[window], window_side), side)
        high = _resized_in_floats(mirrored_to(photo.high[window], window_side), side)

        place_in_photo = place_in(full_window(photo.low), window)
        most_trimmed = MOST_TRIMMED_OF_PAIRS if kind == "pairs" else MOST_TRIMMED
        trimmed_thumbnail, place = _random_thumbnail(photo.overview, place_in_photo, most_trimmed)
        return Crop(low, high, trimmed_thumbnail, place)

    def _random_window_side(self, photo: Pixels, kind: SourceKind, side: int) -> int:
        """Draw the size of the part of a photo that becomes a crop of `side` pixels."""
        # Zooming out shows more of the light and less of the grain, so it would spoil a `noise` pair.
        if kind != "noise" and random.random() < self.options.zoom_out:
            most_zoom = max(min(photo.shape[:2]) // side, 1)
            return side * random.randint(1, most_zoom)
        if kind not in PAIRED_KINDS and random.random() < ENLARGE_CHANCE:
            return round(side / random.uniform(*ENLARGE_FACTORS))
        return side

    def _with_distractions(self, crop: Crop) -> Crop:
        """Add a lamp, a time stamp and a black bar, each to its share of the samples."""
        if self.options.lamps and random.random() < self.options.lamps:
            crop = camera.with_lamp(crop)
        if random.random() < self.options.stamps:
            crop = camera.with_stamp(crop)
        if random.random() < self.options.bars:
            crop = camera.with_bar(crop)
        return crop


def _pairs_of(source: Source) -> list[Pair]:
    """Find and check a source's pairs. A single photo is paired with itself."""
    if source.kind in PAIRED_KINDS:
        pairs = find_pairs(Path(source.dataroot_lq), Path(source.dataroot_gt))
        master_only(check_pairs)(pairs, scale=1)
        return pairs
    return [Pair(photo, photo) for photo in _suitable_photos(source)]


def _suitable_photos(source: Source) -> list[StoredImage]:
    """Return the dim photos of a `dim` source, or the well-lit photos of any other."""
    wants_dim = source.kind == "dim"

    def is_suitable(photo: StoredImage) -> bool:
        is_dim = not _is_well_lit(thumbnail(photo.pixels(), OVERVIEW_SIDE))
        return is_dim == wants_dim

    images = list_images(Path(source.dataroot_gt))
    bits = depth_of(dark=images) if wants_dim else depth_of(lit=images)
    photos = [at_depth(image, bits) for image in images]
    suitable = list(compress(photos, examine(is_suitable, photos)))
    if not suitable:
        lacking = "dim photo: all are well lit" if wants_dim else "well-lit photo: all are dark or full of shadow"
        raise CSDError(f"{source.dataroot_gt} holds no {lacking}.")
    return suitable


def _is_well_lit(photo: Pixels) -> bool:
    shadow_share = np.mean(photo.mean(axis=2) < SHADOW_LEVEL)
    return bool(photo.mean() >= LEAST_LIT_MEAN and shadow_share <= MOST_SHADOW_SHARE)


def _load_pair(pair: Pair, kind: SourceKind) -> LoadedPair:
    """Decode a pair, and compute its reference if the kind has no real one."""
    if kind in PAIRED_KINDS:
        high = pair.high.unchecked_pixels()
        low = pair.low.unchecked_pixels()
    else:
        low = shrunk(pair.low.unchecked_pixels(), LONGEST_SIDE)
        high = low
    if kind == "noise":
        high = well_exposed(high)
    elif kind == "dim":
        high = to_bytes(with_open_shadows(to_float(low)))
    return LoadedPair(low, high, overview=thumbnail(low, OVERVIEW_SIDE))


def _resized_in_floats(square: Pixels, side: int) -> Pixels:
    """Enlarge a square image by interpolating, or shrink it by averaging."""
    if len(square) < side:
        return cv2.resize(to_float(square), (side, side))
    if len(square) > side:
        return to_float(resized(square, side, side))
    return to_float(square)


def _random_thumbnail(
    overview: Pixels, place: tuple[float, ...], most_trimmed: float
) -> tuple[Pixels, tuple[float, ...]]:
    """Cut a thumbnail that holds the crop at `place` from the overview. Return it, and the crop's place within it."""
    if random.random() >= TRIM_CHANCE:
        most_trimmed = 0
    top, left, height, width = (OVERVIEW_SIDE * share for share in place)
    crop_rows = slice(top, top + height)
    crop_columns = slice(left, left + width)
    rows = _random_span_around(crop_rows, most_trimmed)
    columns = _random_span_around(crop_columns, most_trimmed)
    trimmed = resized(overview[rows, columns], THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    return trimmed, place_in((rows, columns), (crop_rows, crop_columns))


def _random_span_around(crop_span: slice, most_trimmed: float) -> slice:
    """Trim up to a share from each end of the overview's rows or columns, but never into those of the crop."""

    def random_trim(room: float) -> int:
        most = int(min(most_trimmed * OVERVIEW_SIDE, room))
        return random.randint(0, max(most, 0))

    start = random_trim(room=crop_span.start)
    stop = OVERVIEW_SIDE - random_trim(room=OVERVIEW_SIDE - crop_span.stop)
    return slice(start, stop)


def _as_the_source_asks(crop: Crop, source: Source) -> Crop:
    """Apply the changes that a source's kind and its own keys stand for."""
    if source.kind == "nights":
        crop = _relit(crop)
    crop = darkened(crop, source.darken)
    if source.kind == "noise":
        crop = _underexposed(crop)
    if source.kind == "nights" or random.random() < source.grain:
        crop = camera.photographed(crop)
    if source.sharpen:
        crop = _with_sharper_reference(crop, source.sharpen)
    if source.close_up and random.random() < source.close_up:
        crop = _as_close_up(crop)
    return crop


def _relit(crop: Crop) -> Crop:
    """Turn a well-lit crop into a night or a backlit scene, and give its thumbnail the same lighting."""
    lighting = random_lighting()
    ys, xs = _pixel_positions(crop.place, len(crop.high))
    low, high = lighting.relight(to_planes(crop.high), ys, xs)
    ys, xs = _pixel_positions(WHOLE_PHOTO, THUMBNAIL_SIDE)
    dark_thumbnail, _ = lighting.relight(to_planes(crop.thumbnail), ys, xs)
    return Crop(_from_planes(low), _from_planes(high), _from_planes(dark_thumbnail), crop.place)


def _pixel_positions(place: tuple[float, ...], side: int) -> tuple[Pixels, Pixels]:
    """Return where in the photo the rows (side, 1) and the columns (side,) of a square at `place` lie."""
    top, left, height, width = place
    centres = (np.arange(side, dtype=np.float32) + 0.5) / side
    return top + height * centres[:, None], left + width * centres


def _from_planes(planes: Pixels) -> Pixels:
    """Turn (3, H, W) into (H, W, 3)."""
    return cv2.merge(list(planes))


def _underexposed(crop: Crop) -> Crop:
    """Darken the noisy side, in 8 bits, until the whole photo would have a random low mean."""
    wanted_mean = log_uniform(*UNDEREXPOSED_MEANS)
    gain = min(wanted_mean / (float(crop.thumbnail.mean()) + EPSILON), 1)
    return crop._replace(low=to_float(to_bytes(crop.low * gain)), thumbnail=crop.thumbnail * gain)


def _with_sharper_reference(crop: Crop, amount: float) -> Crop:
    """Apply an unsharp mask of one pixel to the reference."""
    blurred = cv2.GaussianBlur(crop.high, (0, 0), sigmaX=1)
    sharpened = crop.high + amount * (crop.high - blurred)
    return crop._replace(high=sharpened.clip(0, 1))


def _as_close_up(crop: Crop) -> Crop:
    """Let the crop pass for a whole photo. Photos of nothing but a wall or fog would be rare otherwise."""
    return crop._replace(thumbnail=resized(crop.low, THUMBNAIL_SIDE, THUMBNAIL_SIDE), place=WHOLE_PHOTO)
