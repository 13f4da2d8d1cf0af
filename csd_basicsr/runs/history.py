"""A training run's losses, validation scores and time, one JSON line for each point."""

import json
import time
from pathlib import Path
from typing import TypedDict

from csd_basicsr.runs.json_files import from_json_numbers, to_json_numbers
from csd_basicsr.storage.atomic import write_whole

FILE_NAME = "history.jsonl"
FORMAT = 2  # format 1 has NaN and Infinity, which are not JSON


class HistoryPoint(TypedDict):
    """One line of the history."""

    format: int
    iteration: int
    seconds: float  # how long the run had trained by then, over all its restarts
    values: dict[str, float]  # losses as in "l_pix", and scores as in "LOL-val psnr"


def read_history(run_folder: Path) -> list[HistoryPoint]:
    """Return the points of a run's history in order, or none if it has no such file."""
    file = run_folder / FILE_NAME
    if not file.exists():
        return []
    points = []
    for line in file.read_bytes().splitlines(keepends=True):
        if not line.endswith(b"\n"):
            continue  # a kill can cut the last line short
        point = json.loads(line)
        point["values"] = from_json_numbers(point["values"])
        points.append(point)
    return points


class History:
    """The writer of a run's history."""

    def __init__(self, run_folder: Path, done: int, since: float) -> None:
        """Go on after iteration `done`, at the monotonic time `since`, and forget any points beyond that iteration."""
        self.file = run_folder / FILE_NAME
        kept = [point for point in read_history(run_folder) if point["iteration"] <= done]
        lines = [_as_line(point) for point in kept]
        write_whole(self.file, "".join(lines).encode())
        seconds_so_far = kept[-1]["seconds"] if kept else 0
        self.start = since - seconds_so_far

    def add(self, iteration: int, values: dict[str, float]) -> None:
        """Append the losses or the scores of one iteration."""
        seconds = time.monotonic() - self.start
        point = HistoryPoint(format=FORMAT, iteration=iteration, seconds=seconds, values=values)
        with self.file.open("a") as file:
            file.write(_as_line(point))


def _as_line(point: HistoryPoint) -> str:
    record = {**point, "format": FORMAT, "values": to_json_numbers(point["values"])}
    return json.dumps(record) + "\n"
