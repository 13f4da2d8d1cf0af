"""From pictures to their scores, and from those to a set's summary. Validation and `basicsr score` share it."""

import math
from typing import Any

from basicsr.metrics import calculate_metric
from basicsr.utils import get_root_logger

from csd_basicsr.errors import listing
from csd_basicsr.host.metric_traits import convention_of, traits_of
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.runs.summaries import ImageRecord

WHITE = 255


def measure(options: dict[str, Any], images: dict[str, Any], dark: Pixels | None) -> float:
    """NaN where the metric is undefined. `images` has BasicSR's `img` and `img2`, in 8-bit BGR like `dark`."""
    traits = traits_of(options["type"])
    if traits.needs_picture and _is_blank(images.get("img2")):
        return math.nan
    arguments = {key: value for key, value in options.items() if key != "better"}
    try:
        return float(calculate_metric(images | ({"lq": dark} if traits.needs_input else {}), arguments))
    except traits.undefined_on:
        return math.nan


def _is_blank(reference: Pixels | None) -> bool:
    """A result is clamped to black and white, so it easily matches such a reference exactly, or all but exactly."""
    return reference is not None and bool(reference.max() == 0 or reference.min() == WHITE)


def mean_of(metric: str, entries: dict[str, ImageRecord]) -> float:
    """Average the finite scores, and name the other images. Where every pair is identical, PSNR's mean is infinite."""
    scores = {name: entry.scores[metric] for name, entry in entries.items()}
    undefined = [name for name, score in scores.items() if math.isnan(score)]
    infinite = [name for name, score in scores.items() if math.isinf(score)]
    finite = [score for score in scores.values() if math.isfinite(score)]
    if undefined:
        get_root_logger().warning(listing(f"{metric} is undefined for these, so its mean omits them:", undefined))
    if infinite:
        outcome = "so its mean omits them" if finite else "and so is its mean"
        heading = f"{metric} is infinite for these, as for a result that equals its reference, {outcome}:"
        get_root_logger().warning(listing(heading, infinite))
    averaged = finite or [scores[name] for name in infinite]
    return sum(averaged) / len(averaged) if averaged else math.nan


def described(metrics: dict[str, Any], means: dict[str, float]) -> dict[str, dict[str, Any]]:
    return {
        name: {"mean": means[name], "better": options["better"], "convention": convention_of(options)}
        for name, options in metrics.items()
        if name in means
    }
