"""Collecting what is wrong with an option file, so that one message can list it all."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from reprlib import Repr
from typing import Any

from pydantic import ValidationError

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.host.options.file import Keys, OptionFile
from csd_basicsr.weights import locate

_BRIEF = Repr()
_BRIEF.maxstring, _BRIEF.maxlevel = 300, 1


def nearest(word: Any, choices: Iterable[str]) -> str:
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(str(word).casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[matches[0]]}?" if matches else ""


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
            inner = tuple(part for part in detail["loc"][:1] if isinstance(part, str))
            self.add(keys + inner, value, problem.removeprefix("Input ").removeprefix("Value error, "))

    def require_path(self, keys: Keys, section: dict[str, Any]) -> None:
        """Expand `~` in the path at `keys`, which must exist."""
        if not isinstance(value := section.get(keys[-1]), str):
            return
        path = locate(value) if keys[-1] in ("pretrain_network_g", "weights") else Path(value).expanduser()
        section[keys[-1]] = str(path)
        if not path.exists():
            siblings = map(str, path.parent.iterdir()) if path.parent.is_dir() else ()
            advice = "; `basicsr prepare` makes it" if path.is_relative_to("datasets/lmdb") else nearest(path, siblings)
            self.add(keys, value, f"does not exist{advice}")

    def raise_any(self) -> None:
        if self.found:
            raise CSDError(listing("The options cannot be used:", list(self.found.values())))
