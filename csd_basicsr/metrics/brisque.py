"""BRISQUE (Mittal, Moorthy and Bovik, 2012): how far a picture's local statistics are from natural ones."""

import math
from functools import cache
from typing import Any

import numpy as np

from csd_basicsr.host.metric_traits import MetricTraits, register_metric
from csd_basicsr.media.extras import require
from csd_basicsr.media.pixels import Pixels

CONVENTION = "BRISQUE by the brisque package, with its model from LIVE, on grey, from 8 bits, mean over images"


@cache
def _model() -> Any:
    model = require("brisque", "BRISQUE", "brisque").BRISQUE()
    scale = model.scale_features
    model.scale_features = lambda features: scale(np.hstack(features))  # it makes floats in a way that NumPy 2.4 ended
    return model


@register_metric(MetricTraits("lower", False, lambda _options: CONVENTION, load=lambda _options: _model()))
def csd_brisque(img: Pixels, img2: Pixels | None = None) -> float:
    rgb = np.broadcast_to(np.atleast_3d(img)[..., ::-1], (*img.shape[:2], 3))
    is_flat = not np.ptp(img, axis=(0, 1)).any()  # it would judge only its own zero padding
    return math.nan if is_flat or min(img.shape[:2]) < 16 else float(_model().score(rgb))
