"""What options are declared with: the types of values, and the base classes of sections."""

import os
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from csd_basicsr.paths import user_path
from csd_basicsr.storage.names import NOT_INSIDE, stays_inside
from csd_basicsr.weights import locate

NOT_IN_LOCALE = "has characters that this locale does not allow in a file's name; set PYTHONUTF8=1"


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """Return an ending for a message that suggests the closest choice, or nothing if none is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(str(word).casefold(), by_folded, n=1)
    if not matches:
        return ""
    return f"; did you mean {by_folded[matches[0]]}?"


def refusal(keys: tuple[str | int, ...], value: object, problem: str) -> ValidationError:
    """Return the error for a whole section's validator to raise, so that the message points at one of its keys."""
    detail: Any = {"type": "value_error", "loc": keys, "input": value, "ctx": {"error": problem}}
    return ValidationError.from_exception_data("options", [detail])


def can_be_in_a_path(text: str) -> bool:
    """Say whether a path can hold this text. Accented letters are refused under a locale that is forced to ASCII."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return False
    return True


def _refuse_bool(value: object) -> object:
    """Refuse `true` and `false`, which pydantic would take for 1 and 0."""
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _require_encodable(text: str) -> str:
    if not can_be_in_a_path(text):
        raise ValueError(NOT_IN_LOCALE)
    return text


def _require_inside_folder(name: str) -> str:
    if not stays_inside(name):
        raise ValueError(NOT_INSIDE)
    return name


def _require_existing(value: object, info: ValidationInfo) -> object:
    """Return a path with `~` expanded, and refuse it if it is missing and the validation's context is true."""
    if not isinstance(value, str | Path):
        return value
    path = user_path(_require_encodable(str(value)))
    must_exist = info.context
    if must_exist and not path.exists():
        raise ValueError(f"does not exist{_advice_for_missing(path)}")
    return str(path)


def _advice_for_missing(path: Path) -> str:
    if path.is_relative_to("datasets/lmdb"):
        return "; `basicsr prepare` makes it"
    siblings = path.parent.iterdir() if path.parent.is_dir() else ()
    return did_you_mean(path, map(str, siblings))


def _locate_checkpoint(value: object) -> str:
    """Turn the name of a shipped model into the path of its file."""
    return str(locate(_require_encodable(str(value))))


Integer = Annotated[int, BeforeValidator(_refuse_bool)]
Count = Annotated[Integer, Field(ge=1)]
CountFromZero = Annotated[Integer, Field(ge=0)]

Number = Annotated[float, BeforeValidator(_refuse_bool), Field(allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
NotNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(ge=0, lt=1)]

NamePart = Annotated[str, AfterValidator(_require_encodable)]  # text that goes into a file's name
Name = Annotated[NamePart, AfterValidator(_require_inside_folder)]  # what a run or a data set calls its folder
ExistingPath = Annotated[str, BeforeValidator(_require_existing)]
PathOrOther = Annotated[Any, BeforeValidator(_require_existing)]  # a path must exist, but a list, say, passes
CheckpointPath = Annotated[ExistingPath, BeforeValidator(_locate_checkpoint)]

SectionDict = dict[str, Any]  # a section as plain data; where a field has this type, its keys are checked separately


class Section(BaseModel):
    """The base of a class that declares some of a section's keys.

    Several classes may declare keys for one section, so each ignores those that it does not know. `check_section`
    refuses a key that none of them has.
    """

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True, protected_namespaces=(), defer_build=True)


class ListItem(Section):
    """The base of a class that declares all the keys of an item in a list, and so refuses any other key itself."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, item: object) -> SectionDict:
        """Refuse an unknown key, and drop those whose value is None, as if they were left out."""
        if not isinstance(item, dict):
            raise ValueError("should be a section")
        for key in item.keys() - cls.model_fields.keys():
            raise refusal((key,), item[key], f"is not a known key{did_you_mean(key, cls.model_fields)}")
        return {key: value for key, value in item.items() if value is not None}
