"""Training curves, as coordinates for the page's SVG."""

import math
from typing import NamedTuple

import numpy as np

from csd_basicsr.runs.records import RunRecord

WIDTH = 320  # pixels
HEIGHT = 150
MAX_POINTS = 300  # in one line
LOSS_PREFIX = "l_"

type Curve = dict[int, float]  # one run's values of a loss or a score, by iteration
type Line = list[tuple[float, float]]  # x and y


class Chart(NamedTuple):
    """The curves of one loss or score, with a line for each run that logged it."""

    title: str
    lowest: float
    highest: float
    last_iteration: int
    lines: dict[int, Line]  # by the run's position in the report, in pixels from the top left


def charts(runs: list[RunRecord]) -> list[Chart]:
    """Return a chart for each validation score and each loss that any run has logged, the scores first."""
    curves: dict[str, dict[int, Curve]] = {}  # by title, then by the run's position
    for position, run in enumerate(runs):
        for point in run.history:
            for title, value in point["values"].items():
                if math.isfinite(value):
                    by_run = curves.setdefault(title, {})
                    curve = by_run.setdefault(position, {})
                    curve[point["iteration"]] = value
    titles = sorted(curves, key=lambda title: title.startswith(LOSS_PREFIX))
    return [_chart(title, curves[title]) for title in titles]


def _chart(title: str, by_run: dict[int, Curve]) -> Chart:
    """Scale the runs' curves so that together they fill the chart."""
    thinned = {position: _thinned(curve) for position, curve in by_run.items()}
    points = [point for line in thinned.values() for point in line]
    iterations, values = zip(*points, strict=True)
    lowest = min(values)
    highest = max(values)
    last_iteration = max(*iterations, 1)
    value_range = (highest - lowest) or 1  # a flat curve has no range to divide by

    def to_pixels(iteration: float, value: float) -> tuple[float, float]:
        x = WIDTH * iteration / last_iteration
        y = HEIGHT * (highest - value) / value_range
        return x, y

    lines = {}
    for position, line in thinned.items():
        lines[position] = [to_pixels(iteration, value) for iteration, value in line]
    return Chart(title, lowest, highest, round(last_iteration), lines)


def _thinned(curve: Curve) -> Line:
    """Return at most `MAX_POINTS` points, each the mean value of a group of neighbours at its last iteration."""
    points = np.array(list(curve.items()))
    line = []
    for group in np.array_split(points, min(len(points), MAX_POINTS)):
        iterations, values = group.T
        line.append((iterations[-1], values.mean()))
    return line
