"""Checking the sections that name a class and give its arguments: networks, losses, metrics and optimisation."""

from collections.abc import Collection
from inspect import Parameter
from typing import Any

from pydantic import TypeAdapter, ValidationError

from csd_basicsr.host.options.file import Keys
from csd_basicsr.host.options.problems import Problems, nearest
from csd_basicsr.host.options.schema import ARGUMENT_TYPES, Number
from csd_basicsr.host.reflection import keyword_parameters, words_in_source

GIVEN_BY_THE_RUN = {"params", "optimizer", "total_iter", "img", "img2"}
TYPE_BY_DEFAULT: dict[type, Any] = {bool: bool, float: Number, int: Number}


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
    parameters, takes_others = keyword_parameters(component)
    parameters = {name: parameter for name, parameter in parameters.items() if name not in GIVEN_BY_THE_RUN}
    before = len(problems.found)
    for name, parameter in parameters.items():
        if name not in section and (parameter.default is Parameter.empty or name == "lr"):
            problems.add((*keys, name), None, f"is required by {section['type']}")
    for name, value in section.items():
        if name in parameters or name in (also or ()):
            default = parameters[name].default if name in parameters else None
            section[name] = _typed(problems, (*keys, name), value, default)
        elif name != "type" and not (takes_others and (also is None or name in words_in_source(component))):
            problems.add((*keys, name), value, f"is not a key of {section['type']}{nearest(name, parameters)}")
    return len(problems.found) == before


def _typed(problems: Problems, keys: Keys, value: Any, default: Any) -> Any:
    """Hold a value to its name's known type, or else to the kind of its default."""
    expected = TYPE_BY_DEFAULT.get(type(default))
    if not keys[0].startswith("network_"):
        expected = ARGUMENT_TYPES.get(keys[-1], expected)
    elif isinstance(value, list | dict):
        return value  # networks often take a list where their default is one number
    if expected is None or (value is None and keys[-1] not in ARGUMENT_TYPES):
        return value
    try:
        typed = TypeAdapter(expected).validate_python(value)
    except ValidationError as error:
        problems.add_invalid(keys, error)
        return value
    return int(typed) if type(default) is int and expected is Number and typed.is_integer() else typed
