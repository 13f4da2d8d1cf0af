"""From pictures to their scores, and from those to a set's summary. Validation and `basicsr score` share it."""

import math
import zlib
from typing import Any

import numpy as np
from basicsr.metrics import calculate_metric
from basicsr.utils import get_root_logger

from csd_basicsr.errors import listing
from csd_basicsr.host.metric_traits import convention_of, traits_of
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.runs.summaries import ImageRecord


def measure(options: dict[str, Any], images: dict[str, Any], dark: Pixels | None) -> float:
    """NaN where the metric is undefined. `images` has BasicSR's `img` and `img2`, in 8-bit BGR like `dark`."""
    traits = traits_of(options["type"])
    arguments = {key: value for key, value in options.items() if key != "better"}
    try:
        return float(calculate_metric(images | ({"lq": dark} if traits.needs_input else {}), arguments))
    except traits.undefined_on:
        return math.nan


def checksum(pixels: Pixels | None) -> int | None:
    """By which a report knows that two runs saw the same picture, however it was stored."""
    return None if pixels is None else zlib.crc32(np.ascontiguousarray(pixels).data)


def mean_of(metric: str, entries: dict[str, ImageRecord]) -> float:
    scores = {name: entry.scores[metric] for name, entry in entries.items()}
    if undefined := [name for name, score in scores.items() if math.isnan(score)]:
        get_root_logger().warning(listing(f"{metric} is undefined for these, so its mean omits them:", undefined))
    defined = [score for score in scores.values() if not math.isnan(score)]
    return sum(defined) / len(defined) if defined else math.nan


def described(metrics: dict[str, Any], means: dict[str, float]) -> dict[str, dict[str, Any]]:
    return {
        name: {"mean": means[name], "better": options["better"], "convention": convention_of(options)}
        for name, options in metrics.items()
        if name in means
    }
