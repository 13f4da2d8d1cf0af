"""Keeping each scene on one side of a split. A score would otherwise reward memorising.

`hold_out` chooses validation images so. `check_scenes_apart` and `repeated_photos` check a split that others made.
Pictures are compared by descriptors, which are unit vectors, so the product of two is their correlation.
"""

import hashlib
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.geometry.thumbnails import thumbnail
from csd_basicsr.media.pixels import Pixels, resized
from csd_basicsr.preparation.alignment import details

SPLITS = ("train", "val", "test")

RANKS_SIDE = 16
# The rank correlation from which two photos count as one scene. Exposures of one LOL scene mostly reach 0.99;
# a low bar only makes the groups larger, which is the safe side.
SAME_SCENE = 0.75
SMALLEST_LIMIT = 20  # whole scenes may add up to this many images, however few are wanted

DETAILS_SIDE = 64
DETAILS_SIGMA = 0.7
LEAST_NORM = 1e-3  # a flat picture has no details to scale up
# The details of two exposures of a FiveK photo correlate by over 0.75, and those of two different photos by under 0.4.
SAME_VIEW = 0.7


class SceneInSplit(NamedTuple):
    """A scene that the user has put in a split."""

    name: str
    split: str
    details: Pixels  # its `detail_descriptor`


def rank_descriptor(pixels: Pixels) -> Pixels:
    """Describe a picture by the order of brightness in a 16x16 thumbnail, which a change of exposure keeps."""
    ranks = rankdata(thumbnail(pixels, RANKS_SIDE).mean(axis=2))
    ranks -= ranks.mean()
    return (ranks / max(np.linalg.norm(ranks), 1)).astype(np.float32)


def detail_descriptor(grey: Pixels) -> Pixels:
    """Describe a picture by its coarse details, which its size, exposure and compression hardly change."""
    small = resized(grey, DETAILS_SIDE, DETAILS_SIDE)[..., 0]
    vector = details(small, DETAILS_SIGMA).ravel()
    return vector / max(float(np.linalg.norm(vector)), LEAST_NORM)


def hold_out(names: Sequence[str], descriptors: Pixels, wanted: int) -> set[int]:
    """Return the indices of about `wanted` images that make whole scenes, and never of more than half of them all.

    `descriptors` has each image's `rank_descriptor` as a row.
    """
    limit = min(max(2 * wanted, SMALLEST_LIMIT), len(names) // 2)
    held: set[int] = set()
    in_large_scenes: set[int] = set()
    for index in _shuffled_indices(names):
        if len(held) >= wanted:
            break
        if index in held or index in in_large_scenes:
            continue
        room = limit - len(held)
        scene = _scene_around(index, descriptors, room)
        if len(scene) <= room:
            held |= scene
        else:
            in_large_scenes |= scene
    return held


def check_scenes_apart(scenes: Sequence[SceneInSplit]) -> None:
    """Refuse scenes in different splits that have one name, or show one view."""
    descriptors = np.array([scene.details for scene in scenes])
    correlations = descriptors @ descriptors.T
    leaks = []
    for (row, first), (column, second) in combinations(enumerate(scenes), 2):
        if first.split == second.split:
            continue
        if first.name == second.name or correlations[row, column] > SAME_VIEW:
            leaks.append(f"{first.name} ({first.split}) and {second.name} ({second.split})")
    if leaks:
        raise CSDError(listing("These are one scene in two splits. Put both in the same split:", leaks))


def repeated_photos(train: dict[str, str], test: dict[str, str]) -> list[str]:
    """Describe each test photo that is a training photo too. Both arguments give the photos' digests, by path."""
    trained_on = {digest: path for path, digest in train.items()}
    return [f"{path} is {trained_on[digest]}" for path, digest in test.items() if digest in trained_on]


def _shuffled_indices(names: Sequence[str]) -> list[int]:
    """Order the indices by a hash of each name, which looks random and is the same on every machine."""
    hashes = [hashlib.sha256(ascii(name).encode()).digest() for name in names]
    return sorted(range(len(names)), key=lambda index: hashes[index])


def _scene_around(first: int, descriptors: Pixels, most: int) -> set[int]:
    """Return the images that a chain of likenesses joins to the first. The search stops once it has over `most`."""
    scene = {first}
    unexplored = [first]
    while unexplored and len(scene) <= most:
        correlations = descriptors @ descriptors[unexplored.pop()]
        alike = set(np.flatnonzero(correlations > SAME_SCENE).tolist())
        unexplored += alike - scene
        scene |= alike
    return scene
