"""The lightness order error (Wang, Zheng, Hu and Li, 2013): how much a result reorders its input's lightness."""

import numpy as np

from csd_basicsr.host.metric_traits import MetricTraits, register_metric
from csd_basicsr.media.pixels import Pixels

SHORTER_SIDE, LEVELS = 50, 256
CONVENTION = f"LOE against the input, on max(R, G, B) in 8 bits, sampled at {SHORTER_SIDE} points of the shorter side"


@register_metric(MetricTraits("lower", False, lambda _options: CONVENTION, needs_input=True))
def csd_loe(img: Pixels, lq: Pixels, img2: Pixels | None = None) -> float:
    """The mean, over pixels x, of how many pixels y have L(x) >= L(y) in just one of the two pictures."""
    size = [round(side * min(SHORTER_SIDE / min(lq.shape[:2]), 1)) for side in lq.shape[:2]]
    before, after = (_lightness(picture, size) for picture in (lq, img))
    # How many pixels are no lighter than each pair of levels, in the input and in the result.
    no_lighter = np.histogram2d(before, after, np.arange(LEVELS + 1))[0].cumsum(axis=0).cumsum(axis=1)
    return float((no_lighter[before, -1] + no_lighter[-1, after] - 2 * no_lighter[before, after]).mean())


def _lightness(picture: Pixels, size: list[int]) -> Pixels:
    """At the centres of a grid's cells, and so at the same places in a result that is enlarged."""
    centres = (
        (2 * np.arange(count) + 1) * side // (2 * count) for count, side in zip(size, picture.shape, strict=False)
    )
    return np.atleast_3d(picture)[np.ix_(*centres)].max(axis=2).ravel()
