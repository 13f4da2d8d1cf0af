"""Collecting what is wrong with an option file, so that one message can list it all."""

from itertools import pairwise
from reprlib import Repr
from typing import Any

from pydantic import TypeAdapter, ValidationError

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.host.options.option_file import Keys, OptionFile

_SHORT_REPR = Repr(maxstring=300, maxlevel=1)


class Problems:
    """The problems found so far in one option file. Only the first is kept for each key."""

    def __init__(self, file: OptionFile) -> None:
        self.file = file
        self.found: dict[Keys, str] = {}

    def add(self, keys: Keys, value: object, problem: str) -> None:
        """Note a problem, as in `train.yml, line 7: train:total_iter = 0: ...`. A value of None is not shown."""
        setting = ":".join(keys)
        if value is not None:
            setting += f" = {_SHORT_REPR.repr(value)}"
        self.found.setdefault(keys, f"{self.file.origin(keys)}: {setting}: {problem}")

    def add_invalid(self, keys: Keys, error: ValidationError) -> None:
        """Note each problem that pydantic found in the value or the section at `keys`."""
        for detail in error.errors():
            full_keys = keys + _keys_in_location(detail["loc"])
            if detail["type"] == "missing":
                self.add(full_keys, None, "is required")
            else:
                problem = detail["msg"].removeprefix("Input ").removeprefix("Value error, ")
                self.add(full_keys, detail["input"], problem)

    def convert(self, keys: Keys, value: object, expected_type: Any) -> Any:
        """Return the value as the expected type. If it does not fit, note the problem and return it unchanged."""
        try:
            return TypeAdapter(expected_type).validate_python(value, context=True)  # True: paths must exist
        except ValidationError as error:
            self.add_invalid(keys, error)
            return value

    def raise_any(self) -> None:
        """Raise one error that lists all the problems, if there are any."""
        if self.found:
            raise CSDError(listing("The options cannot be used:", list(self.found.values())))


def _keys_in_location(location: tuple[int | str, ...]) -> Keys:
    """Return the parts of a pydantic error's location that are keys of the option file.

    Those are a name at the start, and each list position with the key after it, as in `progressive:0:after`. The other
    parts name a member of a union, or a position inside one value.
    """
    keys = []
    if location and isinstance(location[0], str):
        keys.append(location[0])
    for part, next_part in pairwise(location):
        if isinstance(part, int):
            keys += [str(part), str(next_part)]
    return tuple(keys)
