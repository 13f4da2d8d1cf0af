"""BRISQUE (Mittal, Moorthy and Bovik, 2012): how far a picture's local statistics are from natural ones."""

import math
from functools import cache
from typing import Any

import numpy as np

from csd_basicsr.host.metric_traits import MetricTraits, register_metric
from csd_basicsr.media.extras import require
from csd_basicsr.media.pixels import Pixels

CONVENTION = "BRISQUE by the brisque package, with its model from LIVE, on grey, from 8 bits, mean over images"
SMALLEST_SIDE = 16


@cache
def _model() -> Any:
    """Return the scorer of the optional `brisque` package."""
    model = require("brisque", "BRISQUE", "brisque").BRISQUE()
    # The package calls float() on arrays of one element, which NumPy 2.4 refuses, so hand it a flat array.
    scale_features = model.scale_features
    model.scale_features = lambda features: scale_features(np.hstack(features))
    return model


TRAITS = MetricTraits(
    better="lower",
    needs_reference=False,
    convention=lambda _options: CONVENTION,
    load=lambda _options: _model(),
)


@register_metric(TRAITS)
def csd_brisque(img: Pixels, img2: Pixels | None = None) -> float:
    """Return the BRISQUE score of a result, or NaN if it is too small or of one colour. `img2` is not used."""
    height, width = img.shape[:2]
    is_flat = not np.ptp(img, axis=(0, 1)).any()  # the package would judge only its own zero padding
    if is_flat or min(height, width) < SMALLEST_SIDE:
        return math.nan
    rgb_or_grey = np.atleast_3d(img)[..., ::-1]
    rgb = np.broadcast_to(rgb_or_grey, (height, width, 3))
    return float(_model().score(rgb))
