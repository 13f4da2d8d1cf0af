"""What validation and the report need to know of a metric, which BasicSR's registry does not say."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from basicsr.utils.registry import METRIC_REGISTRY

from csd_basicsr.host.signatures import parameters_of

LOWER_IS_BETTER = {"niqe", "lpips", "fid", "brisque", "dists"}


def _load_nothing(_options: dict[str, Any]) -> None:
    """Do nothing, for a metric that has no weights."""


class MetricTraits(NamedTuple):
    """What a metric declares about itself. Its two functions are given the metric's options."""

    better: Literal["higher", "lower"]
    needs_reference: bool
    convention: Callable[[dict[str, Any]], str]  # says in words how it is computed, since papers differ in that
    undefined_on: tuple[type[Exception], ...] = ()  # the errors which mean that an image has no score
    needs_input: bool = False  # whether it takes the dark input, as `lq`
    load: Callable[[dict[str, Any]], object] = _load_nothing  # loads its weights, so that a run fails at its start
    undefined_on_blank: bool = False  # whether it is undefined for a reference that is all black or all white


TRAITS: dict[str, MetricTraits] = {}


def register_metric[Metric: Callable[..., object]](traits: MetricTraits) -> Callable[[Metric], Metric]:
    """Return a decorator that adds a function to BasicSR's metrics, with these traits."""

    def register(metric: Metric) -> Metric:
        TRAITS[metric.__name__] = traits
        METRIC_REGISTRY.register(metric)
        return metric

    return register


def traits_of(name: str) -> MetricTraits:
    """Return a metric's traits. If a plugin's metric declares none, guess them from its name and its signature."""
    if name in TRAITS:
        return TRAITS[name]
    words = name.lower().split("_")
    parameters = parameters_of(METRIC_REGISTRY.get(name))
    reference = parameters.get("img2")
    return MetricTraits(
        better="lower" if LOWER_IS_BETTER.intersection(words) else "higher",
        needs_reference=reference is not None and reference.default is reference.empty,
        convention=lambda _options: f"{name}, given the result clamped and rounded to 8 bits",
        needs_input="lq" in parameters,
        undefined_on_blank="psnr" in words,
    )


def convention_of(options: dict[str, Any]) -> str:
    """Say in words how the metric with these options is computed."""
    return traits_of(options["type"]).convention(options)
