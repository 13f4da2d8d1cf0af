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

type MetricOptions = dict[str, Any]  # one entry of `val:metrics`: its `type`, its `better` and its arguments


def measure(options: MetricOptions, images: dict[str, Pixels], dark: Pixels | None) -> float:
    """Return one metric of one result, or NaN where the metric is undefined.

    `images` has BasicSR's `img`, the result, and `img2`, the reference. They are in 8-bit BGR, as is the `dark` input.
    """
    traits = traits_of(options["type"])
    if traits.undefined_on_blank and _is_blank(images.get("img2")):
        return math.nan
    pictures = {**images, "lq": dark} if traits.needs_input else images
    arguments = {key: value for key, value in options.items() if key != "better"}
    try:
        return float(calculate_metric(pictures, arguments))
    except traits.undefined_on:
        return math.nan


def _is_blank(reference: Pixels | None) -> bool:
    """Say whether a reference is all black or all white. A result is clamped, so it matches such a one too easily."""
    if reference is None:
        return False
    return bool(reference.max() == 0 or reference.min() == WHITE)


def mean_of(metric: str, records: dict[str, ImageRecord]) -> float:
    """Average the finite scores, and name the other images. Where every pair is identical, PSNR's mean is infinite."""
    scores = {name: record.scores[metric] for name, record in records.items()}
    undefined_names = [name for name, score in scores.items() if math.isnan(score)]
    infinite_names = [name for name, score in scores.items() if math.isinf(score)]
    finite_scores = [score for score in scores.values() if math.isfinite(score)]

    if undefined_names:
        heading = f"{metric} is undefined for these, so its mean omits them:"
        get_root_logger().warning(listing(heading, undefined_names))
    if infinite_names:
        outcome = "so its mean omits them" if finite_scores else "and so is its mean"
        heading = f"{metric} is infinite for these, as for a result that equals its reference, {outcome}:"
        get_root_logger().warning(listing(heading, infinite_names))

    averaged = finite_scores or [scores[name] for name in infinite_names]
    if not averaged:
        return math.nan
    return sum(averaged) / len(averaged)


def describe_metrics(metrics: dict[str, MetricOptions], means: dict[str, float]) -> dict[str, dict[str, Any]]:
    """Return what a summary records of each metric that has a mean: that mean, its direction and its convention."""
    return {
        name: {"mean": means[name], "better": options["better"], "convention": convention_of(options)}
        for name, options in metrics.items()
        if name in means
    }
