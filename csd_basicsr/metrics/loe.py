"""The lightness order error (Wang, Zheng, Hu and Li, 2013): how much a result reorders its input's lightness."""

import numpy as np
from numpy.typing import NDArray

from csd_basicsr.host.metric_traits import MetricTraits, register_metric
from csd_basicsr.media.pixels import Pixels

SHORTER_SIDE = 50  # of the grid of points that are compared
LEVELS = 256
CONVENTION = f"LOE against the input, on max(R, G, B) in 8 bits, sampled at {SHORTER_SIDE} points of the shorter side"

TRAITS = MetricTraits(better="lower", needs_reference=False, convention=lambda _options: CONVENTION, needs_input=True)


@register_metric(TRAITS)
def csd_loe(img: Pixels, lq: Pixels, img2: Pixels | None = None) -> float:
    """Return the mean, over points x, of how many points y have L(x) >= L(y) in just one of the input and the result.

    L is the lightness. Comparing every pair of points would be slow, so they are counted from a joint histogram. If A
    and B are the points no lighter than x in the input and in the result, then x has |A| + |B| - 2 |A and B| errors.
    """
    height, width = lq.shape[:2]
    scale = min(SHORTER_SIDE / min(height, width), 1)
    rows = round(height * scale)
    columns = round(width * scale)
    before = _sampled_lightness(lq, rows, columns)
    after = _sampled_lightness(img, rows, columns)

    # at_most[a, b] counts the points whose lightness is at most a in the input, and at most b in the result.
    histogram, _, _ = np.histogram2d(before, after, bins=np.arange(LEVELS + 1))
    at_most = histogram.cumsum(axis=0).cumsum(axis=1)
    in_input = at_most[before, -1]
    in_result = at_most[-1, after]
    in_both = at_most[before, after]
    errors = in_input + in_result - 2 * in_both
    return float(errors.mean())


def _sampled_lightness(picture: Pixels, rows: int, columns: int) -> Pixels:
    """Return max(R, G, B) at the centres of a grid's cells, which lie at the same places in an enlarged result."""
    height, width = picture.shape[:2]
    grid = np.ix_(_cell_centres(height, rows), _cell_centres(width, columns))
    samples = np.atleast_3d(picture)[grid]
    return samples.max(axis=2).ravel()


def _cell_centres(length: int, cells: int) -> NDArray[np.intp]:
    """Return floor((i + 1/2) * length / cells) for each cell i, computed in integers."""
    return (2 * np.arange(cells) + 1) * length // (2 * cells)
