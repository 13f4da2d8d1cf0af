"""What options are declared with: the kinds of value, and the bases of sections."""

import os
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from csd_basicsr.paths import user_path
from csd_basicsr.storage.names import NOT_INSIDE, stays_inside
from csd_basicsr.weights import locate

NOT_IN_LOCALE = "has characters that this locale does not allow in a file's name; set PYTHONUTF8=1"


def nearest(word: Any, choices: Iterable[str]) -> str:
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(str(word).casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[matches[0]]}?" if matches else ""


def refusal(keys: tuple[str | int, ...], value: Any, problem: str) -> ValidationError:
    """For a section's validator to raise about one of its keys."""
    detail: Any = {"type": "value_error", "loc": keys, "input": value, "ctx": {"error": problem}}
    return ValidationError.from_exception_data("options", [detail])


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def can_be_in_a_path(text: str) -> bool:
    """Accented text cannot, under a locale that is forced to ASCII."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return False
    return True


def _nameable(text: str) -> str:
    if not can_be_in_a_path(text):
        raise ValueError(NOT_IN_LOCALE)
    return text


def _inside_its_folder(name: str) -> str:
    if not stays_inside(name):
        raise ValueError(NOT_INSIDE)
    return name


def _existing(value: Any, info: Any) -> Any:
    """With `~` expanded. The validation's context says whether it must exist."""
    if not isinstance(value, str | Path):
        return value
    path = user_path(_nameable(str(value)))
    if info.context and not path.exists():
        siblings = map(str, path.parent.iterdir()) if path.parent.is_dir() else ()
        advice = "; `basicsr prepare` makes it" if path.is_relative_to("datasets/lmdb") else nearest(path, siblings)
        raise ValueError(f"does not exist{advice}")
    return str(path)


Whole = Annotated[int, BeforeValidator(_not_a_switch)]
Number = Annotated[float, BeforeValidator(_not_a_switch), Field(allow_inf_nan=False)]
Count = Annotated[Whole, Field(ge=1)]
CountFromZero = Annotated[Whole, Field(ge=0)]
Positive = Annotated[Number, Field(gt=0)]
NotNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(ge=0, lt=1)]
NamePart = Annotated[str, AfterValidator(_nameable)]
Name = Annotated[NamePart, AfterValidator(_inside_its_folder)]
ExistingPath = Annotated[str, BeforeValidator(_existing)]
PathOrOther = Annotated[Any, BeforeValidator(_existing)]
Checkpoint = Annotated[ExistingPath, BeforeValidator(lambda value: str(locate(_nameable(str(value)))))]
Mapping = dict[str, Any]


class Section(BaseModel):
    """Some of a section's keys. The check refuses a key that no declaration for the section has."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True, protected_namespaces=(), defer_build=True)


class Entry(Section):
    """All the keys of an entry in a list."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, entry: Any) -> Any:
        if not isinstance(entry, dict):
            raise ValueError("should be a section")
        for key in entry.keys() - cls.model_fields.keys():
            raise refusal((key,), entry[key], f"is not a known key{nearest(key, cls.model_fields)}")
        return {key: value for key, value in entry.items() if value is not None}
