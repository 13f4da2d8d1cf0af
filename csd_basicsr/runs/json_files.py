"""Reading a run's JSON records, and storing NaN and the infinities, which JSON lacks."""

import json
import math
from pathlib import Path
from typing import Any

from csd_basicsr.errors import CSDError


def read_json(path: Path, newest_format: int = 1) -> dict[str, Any]:
    """Return a record, and refuse one whose format is newer than the caller can read."""
    record = json.loads(path.read_bytes())
    if record["format"] > newest_format:
        raise CSDError(f"{path} was written by a newer csd_basicsr; upgrade to read it.")
    return record


def to_json_number(number: float) -> float | str:
    """Return a finite number as it is, and any other as "nan", "inf" or "-inf", which `float` reads back."""
    return number if math.isfinite(number) else str(number)


def to_json_numbers(numbers: dict[str, float]) -> dict[str, float | str]:
    return {name: to_json_number(number) for name, number in numbers.items()}


def from_json_numbers(numbers: dict[str, float | str]) -> dict[str, float]:
    return {name: float(number) for name, number in numbers.items()}
