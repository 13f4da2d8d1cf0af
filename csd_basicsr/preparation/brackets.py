"""From exposure brackets to pairs: each dark frame, with the exposure fusion of its whole scene as the reference."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import cv2
import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.pixels import Pixels, shrunk, to_float
from csd_basicsr.preparation.alignment import misalignment
from csd_basicsr.preparation.splits import detail_descriptor, rank_descriptor
from csd_basicsr.storage.images import StoredImage, encode, list_images_below
from csd_basicsr.storage.pairs import Pair

# A frame whose mean lies between these is dark enough to learn from. One above them counts as well exposed.
LEAST_DARK_MEAN = 3 / 255
MOST_DARK_MEAN = 70 / 255
MOST_SCENE_PIXELS = 400_000_000  # in all of a scene's frames; fusion takes about 50 bytes for each
COMPARED_SIDE = 1024  # frames are shrunk to this before they are compared
_FUSION_LOCK = Lock()


class BracketedScene(NamedTuple):
    """The exposures of one scene."""

    name: str
    frames: tuple[StoredImage, ...]
    split: str = ""  # if a table gives it


class InspectedScene(NamedTuple):
    """The pairs that a scene gives, and the descriptors by which it is compared with other scenes."""

    scene: BracketedScene
    pairs: list[Pair]
    problem: str  # why there are no pairs, or empty
    ranks: Pixels
    details: Pixels


@dataclass(frozen=True)
class Fusion(StoredImage):
    """The exposure fusion of a scene's frames, which is computed when it is read."""

    frames: tuple[StoredImage, ...]
    # This keeps the cache from serving an earlier fusion of the same files, which may since have changed.
    cache_token: object = field(default_factory=object)

    def content(self) -> bytes:
        # Fusing one scene at a time saves memory, and lets the scene's other pairs find it in the cache.
        with _FUSION_LOCK:
            return _fused(self)


def scenes_in(folder: Path) -> tuple[list[BracketedScene], list[str]]:
    """Return a scene for each sub-folder, and the files that are in no sub-folder or are no images."""
    images, others = list_images_below(folder)
    frames_by_scene: dict[str, list[StoredImage]] = {}
    for image in images:
        sub_folder, _, _ = image.name.rpartition("/")
        frames_by_scene.setdefault(sub_folder, []).append(image)
    loose_images = frames_by_scene.pop("", [])
    others += [Path(image.path).name for image in loose_images]
    if not frames_by_scene:
        raise CSDError(f"{folder} needs a sub-folder of exposures for each scene, or a table of them under --scenes.")
    return [BracketedScene(name, tuple(frames)) for name, frames in frames_by_scene.items()], others


def inspect_scene(scene: BracketedScene) -> InspectedScene:
    """Pair each dark frame of a scene with the scene's fusion, or say why the scene cannot be fused."""
    greys = _small_grey_frames(scene)
    dark_frames = [frame for frame, grey in zip(scene.frames, greys, strict=True) if _is_dark(grey)]
    greys.sort(key=np.mean)
    problem = _why_unusable(greys)

    reference = Fusion(name=scene.name, path=scene.name, frames=scene.frames)
    pairs = [] if problem else [Pair(frame, reference) for frame in dark_frames]
    mean_frame = sum(greys[1:], start=greys[0]) / len(greys)
    return InspectedScene(scene, pairs, problem, rank_descriptor(mean_frame[..., None]), detail_descriptor(mean_frame))


def _small_grey_frames(scene: BracketedScene) -> list[Pixels]:
    """Return the frames small, grey and in floats. Refuse a scene that is too large, or has frames of two sizes."""
    greys = []
    sizes = set()
    for frame in scene.frames:
        pixels = frame.pixels()
        height, width = pixels.shape[:2]
        if len(scene.frames) * height * width > MOST_SCENE_PIXELS:
            raise CSDError(f"{scene.name} has more than {MOST_SCENE_PIXELS // 10**6} megapixels in all")
        sizes.add((height, width))
        greys.append(to_float(shrunk(pixels, COMPARED_SIDE)).mean(axis=2))
    if len(sizes) > 1:
        raise CSDError(f"{scene.name} has frames of different sizes")
    return greys


def _is_dark(grey: Pixels) -> bool:
    return bool(LEAST_DARK_MEAN <= grey.mean() <= MOST_DARK_MEAN)


def _why_unusable(greys: list[Pixels]) -> str:
    """Return why frames, given from the darkest to the lightest, make no pairs, or an empty string if they do."""
    lightest = greys[-1]
    if not any(_is_dark(grey) for grey in greys) or lightest.mean() <= MOST_DARK_MEAN:
        return "it needs a dark frame and a well-exposed one"
    for darker, lighter in pairwise(greys):
        if problem := misalignment(darker, lighter):
            return problem
    return ""


@lru_cache(maxsize=2)
def _fused(fusion: Fusion) -> bytes:
    """Fuse the frames by Mertens, Kautz and Van Reeth's method, and encode that in 8 bits, or 16 if one has more."""
    frames = [frame.pixels() for frame in fusion.frames]
    merger = cv2.createMergeMertens(contrast_weight=1, saturation_weight=1, exposure_weight=1)
    # OpenCV takes the frames as RGB on the scale of bytes, and returns their fusion in 0..1.
    fused_rgb = merger.process([255 * to_float(bgr[..., ::-1]) for bgr in frames])
    fused = fused_rgb[..., ::-1]
    dtype = np.uint8 if all(frame.dtype == np.uint8 for frame in frames) else np.uint16
    white = np.iinfo(dtype).max
    return encode((fused.clip(0, 1) * white).round().astype(dtype))
