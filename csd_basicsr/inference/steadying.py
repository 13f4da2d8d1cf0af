"""Keeping a video's exposure from flickering."""

import math

import torch.nn.functional as F
from torch import Tensor

from csd_basicsr.networks.exposure import BLACK, Exposure

SETTLING_SECONDS = 0.5
CUT = 0.25  # the mean change between two frames' outlines, relative to their brightness


class Steadier:
    """A running average of the exposure, which starts again at a cut."""

    def __init__(self) -> None:
        self.last: tuple[Exposure, Tensor, float] | None = None
        self.averaged = 0

    def __call__(self, exposure: Exposure, thumbnail: Tensor, seconds: float) -> Exposure:
        outline = F.avg_pool2d(thumbnail, 6)  # coarse, so that movement is not taken for a cut
        if self.last is None or _is_cut(self.last[1], outline):
            self.averaged = 1
        else:
            steady, _, then = self.last
            self.averaged += 1
            # A plain mean at first, so that the noise of a shot's first frame does not linger.
            weight = max(1 / self.averaged, 1 - math.exp(-abs(seconds - then) / SETTLING_SECONDS))
            exposure = Exposure(*(old.lerp(new, weight) for old, new in zip(steady, exposure, strict=True)))
        self.last = exposure, outline, seconds
        return exposure


def _is_cut(before: Tensor, after: Tensor) -> bool:
    return bool((after - before).abs().mean() > CUT * ((before + after).mean() / 2 + BLACK))
