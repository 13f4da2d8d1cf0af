"""Keeping a video's exposure from flickering."""

import math
from typing import NamedTuple

import numpy as np

from csd_basicsr.inference.tiling import NetworkContext
from csd_basicsr.media.pixels import Pixels, resized

SETTLING_SECONDS = 1.0
# Cuts are found in a frame's outline: a thumbnail so coarse that movement is not taken for a cut.
OUTLINE_SIDE = 8
IGNORED_CELLS = 8  # the cells of an outline that change most, where a lamp may have blinked
CUT_THRESHOLD = 0.25  # the mean change between two frames' outlines, relative to their brightness


class _PreviousFrame(NamedTuple):
    average_context: NetworkContext
    outline: Pixels
    seconds: float


class Steadier:
    """A running average of a network's context over a clip, which starts again at a cut."""

    def __init__(self) -> None:
        self._previous: _PreviousFrame | None = None

    def __call__(self, context: NetworkContext, thumbnail: Pixels, seconds: float) -> NetworkContext:
        """Add a frame's context to the average, and return that. The past fades with time, not with frames."""
        outline = resized(thumbnail, OUTLINE_SIDE, OUTLINE_SIDE)
        previous = self._previous
        if previous is not None and not _is_cut(previous.outline, outline):
            weight_of_past = math.exp(-abs(seconds - previous.seconds) / SETTLING_SECONDS)
            context = context + weight_of_past * (previous.average_context - context)
        self._previous = _PreviousFrame(context, outline, seconds)
        return context


def _is_cut(before: Pixels, after: Pixels) -> bool:
    """Say whether two frames' outlines differ too much to be of one scene."""
    changes = abs(after - before).mean(axis=2).ravel()
    levels = ((before + after) / 2).mean(axis=2).ravel()
    counted = np.argsort(changes)[:-IGNORED_CELLS]
    brightness = levels[counted].mean() + 1 / 255  # so that noise in black is no cut
    return bool(changes[counted].mean() > CUT_THRESHOLD * brightness)
