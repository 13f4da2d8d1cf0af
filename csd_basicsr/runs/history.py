"""A training run's losses, validation scores and time, one JSON line for each point."""

import json
import time
from pathlib import Path
from typing import Any

from csd_basicsr.runs.json_files import from_json_numbers, to_json_numbers
from csd_basicsr.storage.atomic import write_whole

FILE_NAME = "history.jsonl"
FORMAT = 2  # 1 has NaN and Infinity, which are not JSON


def read_history(run_folder: Path) -> list[dict[str, Any]]:
    file = run_folder / FILE_NAME
    lines = file.read_bytes().splitlines(keepends=True) if file.exists() else []
    points = [json.loads(line) for line in lines if line.endswith(b"\n")]  # a kill can cut the last one short
    return [point | {"values": from_json_numbers(point["values"])} for point in points]


def _as_line(point: dict[str, Any]) -> str:
    return json.dumps(point | {"format": FORMAT, "values": to_json_numbers(point["values"])}) + "\n"


class History:
    def __init__(self, run_folder: Path, done: int, since: float) -> None:
        """Go on after iteration `done`, at the monotonic time `since`, forgetting whatever came beyond it."""
        self.file = run_folder / FILE_NAME
        kept = [point for point in read_history(run_folder) if point["iteration"] <= done]
        write_whole(self.file, "".join(map(_as_line, kept)).encode())
        self.start = since - (kept[-1]["seconds"] if kept else 0)

    def add(self, iteration: int, values: dict[str, float]) -> None:
        point = {"format": FORMAT, "iteration": iteration, "seconds": time.monotonic() - self.start, "values": values}
        with self.file.open("a") as file:
            file.write(_as_line(point))
