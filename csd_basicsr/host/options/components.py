"""Checking the sections that name a class and give its arguments: networks, losses, metrics and optimisation."""

from collections.abc import Callable, Collection
from inspect import Parameter
from typing import Any

from csd_basicsr.host.options.declarations import words_in_source
from csd_basicsr.host.options.option_file import Keys
from csd_basicsr.host.options.problems import Problems
from csd_basicsr.host.options.schema import ARGUMENT_TYPES
from csd_basicsr.host.options.values import Number, nearest
from csd_basicsr.host.signatures import parameters_of

GIVEN_BY_THE_RUN = {"params", "optimizer", "total_iter", "img", "img2", "lq"}
TYPE_BY_DEFAULT: dict[type, Any] = {bool: bool, float: Number, int: Number}
OWN_CHECKS: dict[Any, Callable[[Problems, Keys, dict[str, Any]], None]] = {}  # where a signature does not tell enough


def look_up(problems: Problems, keys: Keys, name: Any, registry: Any) -> Any:
    """The class that a `type` names, or None once the problem is noted."""
    known = {key: registry.get(key) for key in registry.keys()}  # noqa: SIM118  # a dict, or one of BasicSR's registries
    if found := known.get(str(name)) or known.get(f"{name}_basicsr"):
        return found
    advice = nearest(name, known) or "; list its module under plugins if it is your own"
    problems.add(keys, name, "is required" if name is None else f"is not a known type{advice}")
    return None


def check_component(
    problems: Problems, keys: Keys, section: Any, registry: Any, also: Collection[str] | None = None
) -> bool:
    """Hold the section to the signature of its `type`, and say if it fits.

    With `also`, those keys pass too, and `**kwargs` excuses only the keys that the component's source mentions.
    """
    if not isinstance(section, dict):
        problems.add(keys, section, "should be a section with a type")
        return False
    if not (component := look_up(problems, (*keys, "type"), section.get("type"), registry)):
        return False
    every, before = parameters_of(component).values(), len(problems.found)
    if component in OWN_CHECKS:
        OWN_CHECKS[component](problems, keys, section)
        return len(problems.found) == before
    takes_others = any(each.kind is each.VAR_KEYWORD for each in every)
    named = (each for each in every if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY))
    parameters = {each.name: each for each in named if each.name not in GIVEN_BY_THE_RUN}
    for name, parameter in parameters.items():
        if name not in section and (parameter.default is Parameter.empty or name == "lr"):
            problems.add((*keys, name), None, f"is required by {section['type']}")
    for name, value in section.items():
        if name in parameters or name in (also or ()):
            parameter = parameters.get(name, Parameter(name, Parameter.KEYWORD_ONLY))
            section[name] = _typed(problems, (*keys, name), value, parameter, component.__module__)
        elif name != "type" and not (takes_others and (also is None or name in words_in_source(component))):
            problems.add((*keys, name), value, f"is not a key of {section['type']}{nearest(name, parameters)}")
    return len(problems.found) == before


def _typed(problems: Problems, keys: Keys, value: Any, parameter: Parameter, module: str) -> Any:
    """Hold a value to its name's known type, or to our own annotation, or else to the kind of its default."""
    is_network = keys[0].startswith("network_")
    if keys[-1] in ARGUMENT_TYPES and not is_network:
        return problems.typed(keys, value, ARGUMENT_TYPES[keys[-1]])
    if module.startswith("csd_basicsr."):
        return problems.typed(keys, value, parameter.annotation)
    expected = TYPE_BY_DEFAULT.get(type(parameter.default))
    if expected is None or value is None or (is_network and isinstance(value, list | dict)):
        return value  # networks often take a list where their default is one number
    typed = problems.typed(keys, value, expected)
    return int(typed) if type(parameter.default) is int and isinstance(typed, float) and typed.is_integer() else typed
