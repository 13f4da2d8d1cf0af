"""Checking the sections that name a class and give its arguments: networks, losses, metrics and optimisation."""

from collections.abc import Callable, Collection, Mapping
from inspect import Parameter
from typing import Any

from basicsr.utils.registry import Registry

from csd_basicsr.host.options.declarations import words_in_source
from csd_basicsr.host.options.option_file import Keys
from csd_basicsr.host.options.problems import Problems
from csd_basicsr.host.options.schema import ARGUMENT_TYPES
from csd_basicsr.host.options.values import Number, SectionDict, did_you_mean
from csd_basicsr.host.signatures import parameters_of

type Component = Callable[..., Any]  # the class or function that a section's `type` names
type TypeTable = Registry | Mapping[str, object]  # what each valid `type` stands for

# The arguments that a run passes itself, so that an option file must not give them.
GIVEN_BY_THE_RUN = {"params", "optimizer", "total_iter", "img", "img2", "lq"}
# The type expected of an argument without an annotation, by the type of its default.
TYPE_BY_DEFAULT: dict[type, object] = {bool: bool, float: Number, int: Number}
# The checks of components whose signature does not tell enough. `archs/` adds those of our networks.
CUSTOM_CHECKS: dict[Component, Callable[[Problems, Keys, SectionDict], None]] = {}


def look_up(problems: Problems, keys: Keys, name: object, types: TypeTable) -> Any:
    """Return the class that a `type` names. If there is none, note the problem and return None."""
    known = {key: types.get(key) for key in types.keys()}  # noqa: SIM118  # a Registry iterates over pairs
    found = known.get(str(name)) or known.get(f"{name}_basicsr")  # BasicSR registers some with this suffix
    if found:
        return found
    if name is None:
        problems.add(keys, None, "is required")
    else:
        advice = did_you_mean(name, known) or "; list its module under plugins if it is your own"
        problems.add(keys, name, f"is not a known type{advice}")
    return None


def check_component(
    problems: Problems,
    keys: Keys,
    section: object,
    types: TypeTable,
    *,
    extra_keys: Collection[str] = (),
    trusts_kwargs: bool = True,
) -> bool:
    """Check a section against the signature of its `type`, convert its values in place, and say whether it fits.

    Args:
        extra_keys: Keys that are valid although the signature lacks them.
        trusts_kwargs: Whether a `**kwargs` in the signature makes every key valid. If not, it makes valid only the
            keys that the component's source mentions.
    """
    if not isinstance(section, dict):
        problems.add(keys, section, "should be a section with a type")
        return False
    component = look_up(problems, (*keys, "type"), section.get("type"), types)
    if not component:
        return False

    count_before = len(problems.found)
    if component in CUSTOM_CHECKS:
        CUSTOM_CHECKS[component](problems, keys, section)
    else:
        _check_arguments(problems, keys, section, component, extra_keys, trusts_kwargs)
    return len(problems.found) == count_before


def _check_arguments(
    problems: Problems,
    keys: Keys,
    section: SectionDict,
    component: Component,
    extra_keys: Collection[str],
    trusts_kwargs: bool,
) -> None:
    """Note each argument that is missing, unknown or of the wrong type."""
    parameters = _settable_parameters(component)
    for name, parameter in parameters.items():
        is_required = parameter.default is Parameter.empty or name == "lr"
        if is_required and name not in section:
            problems.add((*keys, name), None, f"is required by {section['type']}")

    for name, value in section.items():
        if name in parameters or name in extra_keys:
            parameter = parameters.get(name, Parameter(name, Parameter.KEYWORD_ONLY))
            section[name] = _convert_argument(problems, (*keys, name), value, parameter, component)
        elif name != "type" and not _goes_to_kwargs(name, component, trusts_kwargs):
            problems.add((*keys, name), value, f"is not a key of {section['type']}{did_you_mean(name, parameters)}")


def _settable_parameters(component: Component) -> dict[str, Parameter]:
    """Return the parameters that an option file can give by name."""
    by_keyword = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    return {
        name: parameter
        for name, parameter in parameters_of(component).items()
        if parameter.kind in by_keyword and name not in GIVEN_BY_THE_RUN
    }


def _goes_to_kwargs(name: str, component: Component, trusts_kwargs: bool) -> bool:
    """Say whether the component may read a key that its signature lacks from its `**kwargs`."""
    parameters = parameters_of(component).values()
    if not any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters):
        return False
    return trusts_kwargs or name in words_in_source(component)


def _convert_argument(problems: Problems, keys: Keys, value: Any, parameter: Parameter, component: Component) -> Any:
    """Return a value as the type that is known for its name, or that we annotated, or else that its default has."""
    is_network = keys[0].startswith("network_")
    if parameter.name in ARGUMENT_TYPES and not is_network:
        return problems.convert(keys, value, ARGUMENT_TYPES[parameter.name])
    if component.__module__.startswith("csd_basicsr."):
        return problems.convert(keys, value, parameter.annotation)

    default_type = type(parameter.default)
    if default_type not in TYPE_BY_DEFAULT or value is None:
        return value
    if is_network and isinstance(value, list | dict):
        return value  # networks often take a list where their default is one number
    converted = problems.convert(keys, value, TYPE_BY_DEFAULT[default_type])
    if default_type is int and isinstance(converted, float) and converted.is_integer():
        return int(converted)
    return converted
