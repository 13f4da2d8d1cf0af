"""Keeping a video's exposure from flickering."""

import math

import torch.nn.functional as F
from torch import Tensor

from csd_basicsr.networks.exposure import BLACK, Exposure

SETTLING_SECONDS = 1.0
CUT = 0.25  # the mean change between two frames' outlines, relative to their brightness


class Steadier:
    """A running average of the exposure, which starts again at a cut."""

    def __init__(self) -> None:
        self.last: tuple[Exposure, Tensor, float] | None = None

    def __call__(self, exposure: Exposure, thumbnail: Tensor, seconds: float) -> Exposure:
        outline = F.avg_pool2d(thumbnail, 6)  # coarse, so that movement is not taken for a cut
        if self.last is not None and not _is_cut(self.last[1], outline):
            steady, _, then = self.last
            weight = 1 - math.exp(-abs(seconds - then) / SETTLING_SECONDS)
            exposure = Exposure(*(old.lerp(new, weight) for old, new in zip(steady, exposure, strict=True)))
        self.last = exposure, outline, seconds
        return exposure


def _is_cut(before: Tensor, after: Tensor) -> bool:
    return bool((after - before).abs().mean() > CUT * ((before + after).mean() / 2 + BLACK))
