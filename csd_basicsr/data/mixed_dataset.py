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
    all_of,
    as_sample,
    darkened,
    flipped,
    mirrored_to,
    random_window,
)
from csd_basicsr.data.mixed_options import PAIRED_KINDS, MixedOptions, Source
from csd_basicsr.data.nights import log_uniform, random_lighting
from csd_basicsr.data.references import well_exposed, with_open_shadows
from csd_basicsr.errors import CSDError
from csd_basicsr.geometry.thumbnails import THUMBNAIL_SIDE, place_in, thumbnail
from csd_basicsr.media.pixels import Pixels, resized, shrunk, to_bytes, to_float, to_planes
from csd_basicsr.storage.depths import at_depth, depth_of
from csd_basicsr.storage.images import list_images
from csd_basicsr.storage.pairs import Pair, check_pairs, examine, find_pairs

OVERVIEW_SIDE = 2 * THUMBNAIL_SIDE
LONGEST_SIDE = 1024  # photos without a partner are shrunk to this, which also rids them of their own noise
REFRAME = {"pairs": 0.1}  # a real reference was exposed for its whole frame
MOST_REFRAME = 0.25
DARKENED_MEANS = (0.03, 0.16)  # of the noisy side of a `noise` pair
DARKEST_MEAN, SHADOW, MOST_SHADOW = 0.22, 0.15, 0.42  # of a photo that counts as well lit


class Decoded(NamedTuple):
    low: Pixels
    high: Pixels
    overview: Pixels  # all of `low`, small and in floats


@DATASET_REGISTRY.register()
class CSDMixedDataset(Dataset[dict[str, Any]]):
    """Draws from `sources` by their shares: real pairs, real and synthetic nights, and photos that are to stay."""

    declared_options: ClassVar = {"train": MixedOptions}

    def __init__(self, opt: dict[str, Any]) -> None:
        self.opt, self.options = opt, MixedOptions.model_validate(opt)
        self.sources = self.options.sources
        self.cache: dict[tuple[Pair, str], Decoded] = {}
        self.free_bytes = self.options.cache_megabytes * 2**20
        self.pairs = [self._pairs_of(source) for source in self.sources]
        self.shares = [source.share for source in self.sources]

    def _pairs_of(self, source: Source) -> list[Pair]:
        if source.kind in PAIRED_KINDS:
            pairs = find_pairs(Path(source.dataroot_lq), Path(source.dataroot_gt))
            master_only(check_pairs)(pairs, scale=1)
            return pairs
        is_dim = source.kind == "dim"
        images = list_images(Path(source.dataroot_gt))
        bits = depth_of(dark=images) if is_dim else depth_of(lit=images)
        photos = [at_depth(image, bits) for image in images]
        suit = examine(lambda photo: _is_well_lit(thumbnail(photo.pixels(), OVERVIEW_SIDE)) != is_dim, photos)
        if not (pairs := [Pair(photo, photo) for photo in compress(photos, suit)]):
            lacking = "dim photo: all are well lit" if is_dim else "well-lit photo: all are dark or full of shadow"
            raise CSDError(f"{source.dataroot_gt} holds no {lacking}.")
        return pairs

    def __len__(self) -> int:
        return sum(map(len, self.pairs))

    def __getitem__(self, _index: int) -> dict[str, Any]:
        source, pairs = random.choices(list(zip(self.sources, self.pairs, strict=True)), self.shares)[0]
        pair, kind = random.choice(pairs), source.kind
        crop = _reframed(self._cropped(self._decoded(pair, kind), kind), REFRAME.get(kind, MOST_REFRAME))
        crop = darkened(_relit(crop) if kind == "nights" else crop, source.darken)
        if kind == "noise":
            crop = _underexposed(crop)
        if kind == "nights" or random.random() < source.grain:
            crop = camera.photographed(crop)
        if amount := source.sharpen:
            crisp = crop.high + amount * (crop.high - cv2.GaussianBlur(crop.high, (0, 0), 1))
            crop = crop._replace(high=crisp.clip(0, 1))
        if source.close_up and random.random() < source.close_up:  # photos of a wall or of fog are rare otherwise
            crop = crop._replace(whole=resized(crop.low, THUMBNAIL_SIDE, THUMBNAIL_SIDE), place=(0.0, 0.0, 1.0, 1.0))
        if self.options.lamps and random.random() < self.options.lamps:
            crop = camera.with_lamp(crop)
        crop = camera.with_stamp(crop) if random.random() < self.options.stamps else crop
        crop = camera.with_bar(crop) if random.random() < self.options.bars else crop
        return as_sample(flipped(crop, self.opt), pair)

    def _cropped(self, photo: Decoded, kind: str) -> Crop:
        """With the overview in place of a thumbnail."""
        taken = side = self.opt["gt_size"]  # which progressive training changes
        if kind != "noise" and random.random() < self.options.zoom_out:  # more of the light, and less of the grain
            taken *= random.randint(1, max(min(photo.low.shape[:2]) // side, 1))
        elif kind not in PAIRED_KINDS and random.random() < 0.25:  # as soft as a photo of many megapixels
            taken = round(side / random.uniform(1, 3))
        window = random_window(photo.low, taken)
        low, high = (_to_side(mirrored_to(image[window], taken), side) for image in (photo.low, photo.high))
        return Crop(low, high, photo.overview, place_in(all_of(photo.low), window))

    def _decoded(self, pair: Pair, kind: str) -> Decoded:
        """Decoding takes far longer than a step on a small crop, so images stay in memory up to a limit."""
        key = pair, "keep" if kind == "nights" else kind
        if not (decoded := self.cache.get(key)):
            low, high = _sides_of(pair, kind)
            decoded = Decoded(low, high, thumbnail(low, OVERVIEW_SIDE))
            if (size_in_bytes := sum({id(image): image.nbytes for image in decoded}.values())) <= self.free_bytes:
                self.free_bytes -= size_in_bytes
                self.cache[key] = decoded
        return decoded


def _sides_of(pair: Pair, kind: str) -> tuple[Pixels, Pixels]:
    if kind in PAIRED_KINDS:
        high = pair.high.unchecked_pixels()
        return pair.low.unchecked_pixels(), well_exposed(high) if kind == "noise" else high
    photo = shrunk(pair.low.unchecked_pixels(), LONGEST_SIDE)
    return photo, to_bytes(with_open_shadows(to_float(photo))) if kind == "dim" else photo


def _to_side(part: Pixels, side: int) -> Pixels:
    if len(part) < side:
        return cv2.resize(to_float(part), (side, side))
    return to_float(resized(part, side, side) if len(part) > side else part)


def _relit(crop: Crop) -> Crop:
    lighting = random_lighting()
    low, high = lighting.relight(to_planes(crop.high), *_positions(*crop.place, side=len(crop.high)))
    whole, _ = lighting.relight(to_planes(crop.whole), *_positions(0, 0, 1, 1, side=THUMBNAIL_SIDE))
    return Crop(cv2.merge(list(low)), cv2.merge(list(high)), cv2.merge(list(whole)), crop.place)


def _underexposed(crop: Crop) -> Crop:
    gain = min(log_uniform(*DARKENED_MEANS) / (float(crop.whole.mean()) + 1e-6), 1)
    return crop._replace(low=to_float(to_bytes(crop.low * gain)), whole=crop.whole * gain)


def _is_well_lit(photo: Pixels) -> bool:
    return bool(photo.mean() >= DARKEST_MEAN and np.mean(photo.mean(axis=2) < SHADOW) <= MOST_SHADOW)


def _positions(*place: float, side: int) -> tuple[Pixels, Pixels]:
    (top, left, height, width), centres = place, (np.arange(side, dtype=np.float32) + 0.5) / side
    return top + height * centres[:, None], left + width * centres


def _reframed(crop: Crop, share: float) -> Crop:
    """With a thumbnail that mostly lacks up to `share` on each side, which makes photos harder to memorise."""
    most = share if random.random() < 0.75 else 0
    top, left, height, width = (OVERVIEW_SIDE * each for each in crop.place)
    part = slice(top, top + height), slice(left, left + width)
    rows, columns = (
        slice(_trimmed(most, span.start), OVERVIEW_SIDE - _trimmed(most, OVERVIEW_SIDE - span.stop)) for span in part
    )
    whole = resized(crop.whole[rows, columns], THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    return crop._replace(whole=whole, place=place_in((rows, columns), part))


def _trimmed(share: float, room: float) -> int:
    return random.randint(0, max(int(min(share * OVERVIEW_SIDE, room)), 0))
