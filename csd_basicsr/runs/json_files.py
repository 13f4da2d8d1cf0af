"""Reading a run's records, and writing numbers that JSON has no way to say."""

import json
import math
from pathlib import Path
from typing import Any

from csd_basicsr.errors import CSDError


def read_json(path: Path, newest_format: int = 1) -> dict[str, Any]:
    record = json.loads(path.read_bytes())
    if record["format"] > newest_format:
        raise CSDError(f"{path} was written by a newer csd_basicsr; upgrade to read it.")
    return record


def to_json_number(number: float) -> float | str:
    """NaN and the infinities become "nan", "inf" and "-inf", which `float` reads back."""
    return number if math.isfinite(number) else str(number)


def to_json_numbers(numbers: dict[str, float]) -> dict[str, float | str]:
    return {name: to_json_number(number) for name, number in numbers.items()}


def from_json_numbers(numbers: dict[str, float | str]) -> dict[str, float]:
    return {name: float(number) for name, number in numbers.items()}
