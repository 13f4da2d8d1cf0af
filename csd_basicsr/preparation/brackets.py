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
from csd_basicsr.preparation.leaks import view_of
from csd_basicsr.preparation.scenes import fingerprint
from csd_basicsr.storage.images import StoredImage, encode, list_images_below
from csd_basicsr.storage.pairs import Pair

DARKEST, BRIGHTEST = 3 / 255, 70 / 255  # the mean of a frame that is worth learning from
SPLITS = ("train", "val", "test")
MOST_PIXELS = 400_000_000  # in all of a scene's frames; fusion takes about 50 bytes for each
COMPARED_SIDE = 1024
_ONE_AT_A_TIME = Lock()


class Scene(NamedTuple):
    name: str
    frames: tuple[StoredImage, ...]
    split: str = ""


class Bracket(NamedTuple):
    """What a scene is good for."""

    pairs: list[Pair]
    fingerprint: Pixels
    view: Pixels
    problem: str = ""  # why there are no pairs


@dataclass(frozen=True)
class Fusion(StoredImage):
    frames: tuple[StoredImage, ...]
    occasion: object = field(default_factory=object)  # equal to no earlier one, whose files may since have changed

    def content(self) -> bytes:
        with _ONE_AT_A_TIME:  # for the memory's sake, and so that a scene's other pairs find it done
            return _fused(self)


def scenes_in(folder: Path) -> tuple[list[Scene], list[str]]:
    """One for each sub-folder, and the files that are in none or are no images."""
    images, others = list_images_below(folder)
    frames: dict[str, list[StoredImage]] = {}
    for image in images:
        frames.setdefault(image.name.rpartition("/")[0], []).append(image)
    others += [Path(image.path).name for image in frames.pop("", [])]
    if not frames:
        raise CSDError(f"{folder} needs a sub-folder of exposures for each scene, or a table of them under --scenes.")
    return [Scene(name, tuple(each)) for name, each in frames.items()], others


def inspect(scene: Scene) -> Bracket:
    small, sizes = [], set()
    for frame in scene.frames:
        sizes.add((pixels := frame.pixels()).shape[:2])
        small.append(to_float(shrunk(pixels, COMPARED_SIDE)).mean(axis=2))
        if len(scene.frames) * pixels[..., 0].size > MOST_PIXELS:
            raise CSDError(f"{scene.name} has more than {MOST_PIXELS // 10**6} megapixels in all")
    if len(sizes) > 1:
        raise CSDError(f"{scene.name} has frames of different sizes")
    dark = [frame for frame, grey in zip(scene.frames, small, strict=True) if DARKEST <= grey.mean() <= BRIGHTEST]
    small.sort(key=np.mean)
    reference = Fusion(scene.name, scene.name, scene.frames)
    pairs = [Pair(frame, reference) for frame in dark]
    mean = sum(small[1:], small[0]) / len(small)
    bracket = Bracket([], fingerprint(mean[..., None]), view_of(mean))
    if not dark or small[-1].mean() <= BRIGHTEST:
        return bracket._replace(problem="it needs a dark frame and a well-exposed one")
    for darker, lighter in pairwise(small):
        if problem := misalignment(darker, lighter):
            return bracket._replace(problem=problem)
    return bracket._replace(pairs=pairs)


@lru_cache(2)
def _fused(fusion: Fusion) -> bytes:
    """Mertens, Kautz and Van Reeth's method, at the frames' depth. OpenCV takes floats on the scale of bytes."""
    pixels = [frame.pixels() for frame in fusion.frames]
    fused = cv2.createMergeMertens(1, 1, 1).process([255 * to_float(each[..., ::-1]) for each in pixels])[..., ::-1]
    dtype = np.uint8 if all(each.dtype == np.uint8 for each in pixels) else np.uint16
    return encode((fused.clip(0, 1) * np.iinfo(dtype).max).round().astype(dtype))
