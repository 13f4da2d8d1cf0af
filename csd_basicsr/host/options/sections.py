"""Checking one section's own keys against what is declared for it."""

from collections.abc import Collection
from typing import Any

from pydantic import ValidationError

from csd_basicsr.host.options.declarations import places_of
from csd_basicsr.host.options.option_file import Keys
from csd_basicsr.host.options.problems import Problems
from csd_basicsr.host.options.values import Section, nearest

SPELLED_OUT = {"top": "the top level", "datasets": "a data set"}


def check_section(
    problems: Problems,
    keys: Keys,
    section: dict[str, Any],
    common: type[Section],
    own: type[Section] = Section,
    guessed: Collection[str] = (),
    paths_exist: bool = True,
) -> bool:
    """Apply the pipeline's `common` rules and a class's `own` in place, and say if the declared keys are sound."""
    fields, place = common.model_fields | own.model_fields, keys[0] if keys else "top"
    for key, value in list(section.items()):
        if value is None and (key in fields or (*keys, key) in problems.file.switched_off):
            del section[key]  # as if it were left out
        elif key not in fields and key not in guessed:
            valid, places = [*fields, *(word for word in guessed if "_" in word)], places_of(key, place)
            if place not in places:
                home = SPELLED_OUT.get(places[0], places[0]) if places else None
                problem = f"belongs in {home}" if home else f"is not a known key{nearest(key, valid)}"
                problems.add((*keys, key), value, problem)
            elif value is not None and value is not False:  # switched off, another class's key does no harm
                problems.add((*keys, key), value, "is not read by this type")
    is_sound = True
    for rules in (common, own):
        try:
            checked = rules.model_validate(section, context=paths_exist)
            section |= checked.model_dump(exclude_none=True, exclude_unset=rules is own)
        except ValidationError as error:
            problems.add_invalid(keys, error)
            is_sound = False
    return is_sound
