"""Checking one section's own keys against the schema."""

from collections.abc import Collection
from typing import Any

from pydantic import ValidationError

from csd_basicsr.host.options import schema
from csd_basicsr.host.options.file import Keys
from csd_basicsr.host.options.problems import Problems, nearest


def check_section(
    problems: Problems, keys: Keys, section: dict[str, Any], rules: type[schema.Section], words: Collection[str] = ()
) -> bool:
    """Apply `rules` in place; other keys must be among the owning class's `words`. Say if the typed keys are sound."""
    fields = rules.model_fields
    for key, value in list(section.items()):
        if value is None and (key in fields or (*keys, key) in problems.file.switched_off):
            del section[key]  # as if it were left out
        elif key not in fields and key not in words:
            problems.add((*keys, key), value, _why_unknown(key, [*fields, *(word for word in words if "_" in word)]))
        elif key in schema.CLASS_KEYS and key not in words and value is not False:
            problems.add((*keys, key), value, "is not read by this type")
    try:
        section |= rules.model_validate(section).model_dump(exclude_none=True)
    except ValidationError as error:
        problems.add_invalid(keys, error)
        return False
    return True


def _why_unknown(key: str, valid: list[str]) -> str:
    homes = [name for name, rules in schema.SECTIONS.items() if key in rules.model_fields]
    return f"belongs in {homes[0]}" if homes else f"is not a known key{nearest(key, valid)}"
