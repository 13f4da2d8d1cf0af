import random
from itertools import compress
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import cv2
import numpy as np
from basicsr.utils.dist_util import master_only
from basicsr.utils.registry import DATASET_REGISTRY
from pydantic import Field, field_validator, model_validator
from torch.utils.data import Dataset

from csd_basicsr.data.augmentation import Factors, as_sample, darkened, flipped, mirrored_to
from csd_basicsr.data.nights import photographed, random_lighting
from csd_basicsr.errors import CSDError
from csd_basicsr.host.options.values import Count, Entry, ExistingPath, NotNegative, Positive, Section, refusal
from csd_basicsr.media.pixels import Pixels, shrunk, thumbnail, to_float
from csd_basicsr.networks.description import THUMBNAIL_SIDE
from csd_basicsr.storage.images import StoredImage, list_images
from csd_basicsr.storage.pairs import Pair, check_pairs, examine, find_pairs

OVERVIEW_SIDE = 2 * THUMBNAIL_SIDE
LONGEST_SIDE = 1024  # well-lit photos are shrunk to this, which also rids them of their own noise
REFRAME = {"pairs": 0.1, "nights": 0.25, "keep": 0.25}  # a real reference was exposed for its whole frame
DARKEST_MEAN, SHADOW, MOST_SHADOW = 0.22, 0.15, 0.42  # of a photo that counts as well lit


class Source(Entry):
    kind: Literal["pairs", "nights", "keep"]
    dataroot_lq: ExistingPath = ""
    dataroot_gt: ExistingPath
    share: Positive = 1
    sharpen: NotNegative = 0
    darken: Factors | None = None

    @model_validator(mode="after")
    def _dark_side(self) -> Any:
        if (self.kind == "pairs") != bool(self.dataroot_lq):
            raise refusal(("dataroot_lq",), None, "is required for pairs, and only for them")
        return self


class MixedOptions(Section):
    sources: Annotated[list[Source], Field(min_length=1)]
    gt_size: Count
    cache_megabytes: NotNegative = 2048
    dataroot_lq: Any = None
    dataroot_gt: Any = None
    darken: Any = None
    sharpen: Any = None

    @field_validator("dataroot_lq", "dataroot_gt", "darken", "sharpen")
    @classmethod
    def _misplaced(cls, _value: Any) -> None:
        raise ValueError("belongs in each of the sources")


class Decoded(NamedTuple):
    pixels: Pixels
    overview: Pixels  # all of it, small and in floats


@DATASET_REGISTRY.register()
class CSDMixedDataset(Dataset[dict[str, Any]]):
    """Draws from `sources` by their shares: real pairs, synthetic nights, and well-lit photos that are to stay so."""

    declared_options: ClassVar = {"train": MixedOptions}

    def __init__(self, opt: dict[str, Any]) -> None:
        options = MixedOptions.model_validate(opt)
        self.opt, self.sources = opt, options.sources
        self.cache: dict[tuple[StoredImage, bool], Decoded] = {}
        self.free_bytes = options.cache_megabytes * 2**20
        self.pairs = [self._pairs_of(source) for source in self.sources]
        self.shares = [source.share for source in self.sources]

    def _pairs_of(self, source: Source) -> list[Pair]:
        if source.kind == "pairs":
            pairs = find_pairs(Path(source.dataroot_lq), Path(source.dataroot_gt))
            master_only(check_pairs)(pairs, scale=1)
            return pairs
        photos = list_images(Path(source.dataroot_gt))
        are_well_lit = examine(lambda photo: _is_well_lit(self._decoded(photo, shrink=True).overview), photos)
        pairs = [Pair(photo, photo) for photo in compress(photos, are_well_lit)]
        if not pairs:
            raise CSDError(f"{source.dataroot_gt} holds no well-lit photo: all are dark or full of shadow.")
        return pairs

    def __len__(self) -> int:
        return sum(map(len, self.pairs))

    def __getitem__(self, _index: int) -> dict[str, Any]:
        source, pairs = random.choices(list(zip(self.sources, self.pairs, strict=True)), self.shares)[0]
        pair, kind, side = random.choice(pairs), source.kind, self.opt["gt_size"]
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
        if amount := source.sharpen:
            high = (high + amount * (high - cv2.GaussianBlur(high, (0, 0), 1))).clip(0, 1)
        images = flipped([low, high, _reframed(overview, REFRAME[kind])], self.opt)
        return as_sample(darkened(images, source.darken), pair)

    def _decoded(self, image: StoredImage, shrink: bool) -> Decoded:
        """Decoding takes far longer than a step on a small crop, so images stay in memory up to a limit."""
        if not (decoded := self.cache.get((image, shrink))):
            pixels = shrunk(image.pixels(), LONGEST_SIDE) if shrink else image.pixels()
            overview = thumbnail(pixels, OVERVIEW_SIDE)
            decoded = Decoded(pixels, overview)
            if (size_in_bytes := pixels.nbytes + overview.nbytes) <= self.free_bytes:
                self.free_bytes -= size_in_bytes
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
    return thumbnail(framed, THUMBNAIL_SIDE)
