"""Finding what is on both sides of a split that the user has made. A score would then reward memorising."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.media.pixels import Pixels, resized
from csd_basicsr.preparation.alignment import details

VIEW_SIDE = 64
# Two exposures of a FiveK photo correlate by over 0.75, and two different photos by under 0.4.
SAME_VIEW = 0.7


class PlacedScene(NamedTuple):
    name: str
    split: str
    view: Pixels


def view_of(grey: Pixels) -> Pixels:
    """Return a unit vector of a picture's coarse details, which its size, exposure and compression hardly change."""
    view = details(resized(grey, VIEW_SIDE, VIEW_SIDE)[..., 0], sigma=0.7).ravel()
    return view / max(float(np.linalg.norm(view)), 1e-3)


def check_scenes_apart(scenes: Sequence[PlacedScene]) -> None:
    """Refuse scenes in different splits that have one name, or show one view."""
    views = np.array([scene.view for scene in scenes])
    likeness = views @ views.T
    leaks = [
        f"{first.name} ({first.split}) and {second.name} ({second.split})"
        for (row, first), (column, second) in combinations(enumerate(scenes), 2)
        if first.split != second.split and (first.name == second.name or likeness[row, column] > SAME_VIEW)
    ]
    if leaks:
        raise CSDError(listing("These are one scene in two splits. Put both in the same split:", leaks))


def repeated_photos(train: dict[str, str], test: dict[str, str]) -> list[str]:
    """Describe each test photo that is a training photo too. Both arguments give the photos' digests, by path."""
    trained_on = {digest: path for path, digest in train.items()}
    return [f"{path} is {trained_on[digest]}" for path, digest in test.items() if digest in trained_on]
