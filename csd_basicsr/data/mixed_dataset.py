import random
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from basicsr.data.transforms import augment
from basicsr.utils.registry import DATASET_REGISTRY
from torch.utils.data import Dataset

from csd_basicsr.data.augmentation import as_sample, darkened, mirrored_to
from csd_basicsr.data.nights import photographed, random_lighting
from csd_basicsr.errors import CSDError
from csd_basicsr.host.images import Pixels, StoredImage, list_images, to_float
from csd_basicsr.host.pairs import Pair, check_pairs, examine, find_pairs
from csd_basicsr.networks.exposure import THUMBNAIL_SIDE

OVERVIEW_SIDE = 2 * THUMBNAIL_SIDE
LONGEST_SIDE = 1024  # well-lit photos are shrunk to this, which also rids them of their own noise
REFRAME = {"pairs": 0.1, "nights": 0.25, "keep": 0.25}  # a real reference was exposed for its whole frame
DARKEST_MEAN, SHADOW, MOST_SHADOW = 0.22, 0.15, 0.42  # of a photo that counts as well lit
CACHE_MEGABYTES = 2048


@dataclass(frozen=True)
class Decoded:
    pixels: Pixels
    overview: Pixels  # all of it, small and in floats


@DATASET_REGISTRY.register()
class CSDMixedDataset(Dataset[dict[str, Any]]):
    """Draws from `sources` by their shares: real pairs, synthetic nights, and well-lit photos that are to stay so."""

    def __init__(self, opt: dict[str, Any]) -> None:
        if opt["phase"] != "train":
            raise CSDError("CSDMixedDataset draws at random, so it is for training; validate on CSDPairedDataset.")
        self.opt, self.sources = opt, opt["sources"]
        self.cache: dict[tuple[StoredImage, bool], Decoded] = {}
        self.room = opt.get("cache_megabytes", CACHE_MEGABYTES) * 2**20
        self.pairs = [self._pairs_of(source) for source in self.sources]
        self.shares = [source.get("share", 1) for source in self.sources]

    def _pairs_of(self, source: dict[str, Any]) -> list[Pair]:
        if source["kind"] == "pairs":
            pairs = find_pairs(Path(source["dataroot_lq"]), Path(source["dataroot_gt"]))
            check_pairs(pairs, scale=1)
            return pairs
        photos = list_images(Path(source["dataroot_gt"]))
        verdicts = examine(lambda photo: _is_well_lit(self._decoded(photo, shrink=True).overview), photos)
        pairs = [Pair(photo, photo) for photo in compress(photos, verdicts)]
        if not pairs:
            raise CSDError(f"{source['dataroot_gt']} holds no well-lit photo: all are dark or full of shadow.")
        return pairs

    def __len__(self) -> int:
        return sum(map(len, self.pairs))

    def __getitem__(self, _index: int) -> dict[str, Any]:
        source, pairs = random.choices(list(zip(self.sources, self.pairs, strict=True)), self.shares)[0]
        pair, kind, side = random.choice(pairs), source["kind"], self.opt["gt_size"]
        dark, normal = (self._decoded(image, shrink=kind != "pairs") for image in pair)
        # Enlarged, a crop is as soft as one from a photo of many megapixels.
        taken = round(side / random.uniform(1, 3)) if kind != "pairs" and random.random() < 0.25 else side
        height, width = (max(length, taken) for length in dark.pixels.shape[:2])
        top, left = random.randint(0, height - taken), random.randint(0, width - taken)
        low, high = (
            cv2.resize(to_float(mirrored_to(image.pixels, taken)[top : top + taken, left : left + taken]), (side, side))
            for image in (dark, normal)
        )
        overview = dark.overview
        if kind == "nights":
            lighting = random_lighting()
            place = _positions(top / height, left / width, taken / height, taken / width, side)
            low, high = photographed(*lighting.relight(high, *place))
            overview, _ = lighting.relight(overview, *_positions(0, 0, 1, 1, OVERVIEW_SIDE))
        if amount := source.get("sharpen"):
            high = (high + amount * (high - cv2.GaussianBlur(high, (0, 0), 1))).clip(0, 1)
        thumbnail = _reframed(overview, REFRAME[kind])
        images = augment([low, high, thumbnail], self.opt.get("use_hflip"), self.opt.get("use_rot"))
        return as_sample(darkened(images, source.get("darken")), pair)

    def _decoded(self, image: StoredImage, shrink: bool) -> Decoded:
        """Decoding takes far longer than a step on a small crop, so images stay in memory while there is room."""
        if not (decoded := self.cache.get((image, shrink))):
            pixels = image.pixels()
            if shrink and (excess := max(pixels.shape) / LONGEST_SIDE) > 1:
                size = [max(round(length / excess), 1) for length in pixels.shape[1::-1]]
                pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
            overview = cv2.resize(to_float(pixels), (OVERVIEW_SIDE, OVERVIEW_SIDE), interpolation=cv2.INTER_AREA)
            decoded = Decoded(pixels, overview)
            if (size_in_bytes := pixels.nbytes + overview.nbytes) <= self.room:
                self.room -= size_in_bytes
                self.cache[image, shrink] = decoded
        return decoded


def _is_well_lit(photo: Pixels) -> bool:
    return bool(photo.mean() >= DARKEST_MEAN and np.mean(photo.mean(axis=2) < SHADOW) <= MOST_SHADOW)


def _positions(top: float, left: float, height: float, width: float, side: int) -> tuple[Pixels, Pixels]:
    centres = (np.arange(side, dtype=np.float32) + 0.5) / side
    return top + height * centres[:, None], left + width * centres


def _reframed(overview: Pixels, share: float) -> Pixels:
    """A thumbnail, mostly with up to `share` cut off each side, so that a few hundred photos are harder to memorise."""
    most = int(share * OVERVIEW_SIDE) if random.random() < 0.75 else 0
    top, bottom, left, right = (random.randint(0, most) for _ in range(4))
    framed = overview[top : OVERVIEW_SIDE - bottom, left : OVERVIEW_SIDE - right]
    return cv2.resize(framed, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
