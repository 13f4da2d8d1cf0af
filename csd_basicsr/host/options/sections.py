"""Checking one section's own keys against what is declared for it."""

from collections.abc import Collection

from pydantic import ValidationError

from csd_basicsr.host.options.declarations import places_of
from csd_basicsr.host.options.option_file import Keys
from csd_basicsr.host.options.problems import Problems
from csd_basicsr.host.options.values import Section, SectionDict, did_you_mean

PLACE_IN_WORDS = {"top": "the top level", "datasets": "a data set"}


def check_section(
    problems: Problems,
    keys: Keys,
    section: SectionDict,
    common: type[Section],
    own: type[Section] = Section,
    guessed: Collection[str] = (),
    paths_must_exist: bool = True,
) -> bool:
    """Check a section, convert its values in place, and say whether its declared keys have valid values.

    An unknown key is noted as a problem too, but does not change the answer: the rest can still be checked.

    Args:
        keys: Where the section is in the file. It is empty for the top level.
        common: The rules for the keys that the pipeline reads. Their defaults are filled in.
        own: The rules for the keys that the model, data set or network reads. It applies their defaults itself.
        guessed: Further keys that the class may read, which pass with any value.
        paths_must_exist: Whether to refuse a path that is not on this machine.
    """
    declared = common.model_fields | own.model_fields
    for key, value in list(section.items()):
        was_switched_off = (*keys, key) in problems.file.switched_off
        if value is None and (key in declared or was_switched_off):
            del section[key]  # as if it were left out
        elif key not in declared and key not in guessed:
            # A guessed word without an underscore is seldom a key, so it would make a poor suggestion.
            suggestions = [*declared, *(word for word in guessed if "_" in word)]
            _note_unknown_key(problems, keys, key, value, suggestions)

    is_valid = True
    for rules in (common, own):
        try:
            checked = rules.model_validate(section, context=paths_must_exist)
            section |= checked.model_dump(exclude_none=True, exclude_unset=rules is own)
        except ValidationError as error:
            problems.add_invalid(keys, error)
            is_valid = False
    return is_valid


def _note_unknown_key(problems: Problems, section_keys: Keys, key: str, value: object, suggestions: list[str]) -> None:
    """Note a key that nothing reads here, and say whether it is misspelt, misplaced, or meant for another class."""
    keys = (*section_keys, key)
    place = section_keys[0] if section_keys else "top"
    valid_places = places_of(key, place)
    if not valid_places:
        problems.add(keys, value, f"is not a known key{did_you_mean(key, suggestions)}")
    elif place not in valid_places:
        home = valid_places[0]
        problems.add(keys, value, f"belongs in {PLACE_IN_WORDS.get(home, home)}")
    elif value is not None and value is not False:  # another class's key does no harm while it is switched off
        problems.add(keys, value, "is not read by this type")
