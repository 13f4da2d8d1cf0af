"""Collecting what is wrong with an option file, so that one message can list it all."""

from itertools import pairwise
from reprlib import Repr
from typing import Any

from pydantic import TypeAdapter, ValidationError

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.host.options.option_file import Keys, OptionFile

_BRIEF = Repr()
_BRIEF.maxstring, _BRIEF.maxlevel = 300, 1


class Problems:
    def __init__(self, file: OptionFile) -> None:
        self.file = file
        self.found: dict[Keys, str] = {}

    def add(self, keys: Keys, value: Any, problem: str) -> None:
        setting = ":".join(keys) + ("" if value is None else f" = {_BRIEF.repr(value)}")
        self.found.setdefault(keys, f"{self.file.origin(keys)}: {setting}: {problem}")

    def add_invalid(self, keys: Keys, error: ValidationError) -> None:
        for detail in error.errors():
            value = None if detail["type"] == "missing" else detail["input"]
            problem = "is required" if detail["type"] == "missing" else detail["msg"]
            # A key, or a key in an entry of a list. Anything after that names a type or a position in a value.
            inner: Keys = tuple(part for part in detail["loc"][:1] if isinstance(part, str))
            inner += tuple(str(part) for step in pairwise(detail["loc"]) if isinstance(step[0], int) for part in step)
            self.add(keys + inner, value, problem.removeprefix("Input ").removeprefix("Value error, "))

    def typed(self, keys: Keys, value: Any, kind: Any) -> Any:
        """The value as `kind`, or as it is once the problem is noted."""
        try:
            return TypeAdapter(kind).validate_python(value, context=True)
        except ValidationError as error:
            self.add_invalid(keys, error)
            return value

    def raise_any(self) -> None:
        if self.found:
            raise CSDError(listing("The options cannot be used:", list(self.found.values())))
