"""What validation and the report need to know of a metric, which BasicSR's registry does not say."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from basicsr.utils.registry import METRIC_REGISTRY

from csd_basicsr.host.signatures import parameters_of

LOWER_IS_BETTER = {"niqe", "lpips", "fid", "brisque", "dists"}


class MetricTraits(NamedTuple):
    better: Literal["higher", "lower"]
    needs_reference: bool
    convention: Callable[[dict[str, Any]], str]  # from its options: what makes papers' scores of one picture differ
    undefined_on: tuple[type[Exception], ...] = ()  # the errors which mean that an image has no score
    needs_input: bool = False  # the dark one, as `lq`
    load: Callable[[dict[str, Any]], object] = bool  # fetches what it needs, so that a run fails at its start
    needs_picture: bool = False  # whether it is undefined for a reference that is all black or all white


TRAITS: dict[str, MetricTraits] = {}


def register_metric(traits: MetricTraits) -> Callable[[Any], Any]:
    def register(metric: Any) -> Any:
        TRAITS[metric.__name__] = traits
        METRIC_REGISTRY.register(metric)
        return metric

    return register


def traits_of(name: str) -> MetricTraits:
    """A plugin's metric that declares none is judged by its name and its signature."""
    if name in TRAITS:
        return TRAITS[name]
    parameters = parameters_of(METRIC_REGISTRY.get(name))
    reference = parameters.get("img2")
    return MetricTraits(
        better="lower" if LOWER_IS_BETTER.intersection(name.lower().split("_")) else "higher",
        needs_reference=reference is not None and reference.default is reference.empty,
        convention=lambda _options: f"{name}, given the result clamped and rounded to 8 bits",
        needs_input="lq" in parameters,
        needs_picture="psnr" in name.lower().split("_"),
    )


def convention_of(options: dict[str, Any]) -> str:
    return traits_of(options["type"]).convention(options)
