"""Training curves, as coordinates for the page's SVG."""

import math
from typing import NamedTuple

import numpy as np

from csd_basicsr.runs.records import RunRecord

WIDTH, HEIGHT, MOST_POINTS = 320, 150, 300


class Chart(NamedTuple):
    title: str
    lowest: float
    highest: float
    last_iteration: int
    lines: dict[int, list[tuple[float, float]]]  # by the run's position, in pixels from the top left


def charts(runs: list[RunRecord]) -> list[Chart]:
    """One for each validation score and loss that any run has logged, the scores first."""
    series: dict[str, dict[int, dict[int, float]]] = {}
    for position, run in enumerate(runs):
        for point in run.history:
            for title, value in point["values"].items():
                if math.isfinite(value):
                    series.setdefault(title, {}).setdefault(position, {})[point["iteration"]] = value
    return [_chart(title, series[title]) for title in sorted(series, key=lambda title: title.startswith("l_"))]


def _chart(title: str, by_run: dict[int, dict[int, float]]) -> Chart:
    curves = {position: _thinned(points) for position, points in by_run.items()}
    iterations, values = zip(*(point for curve in curves.values() for point in curve), strict=True)
    lowest, highest, last = min(values), max(values), max(*iterations, 1)
    lines = {
        position: [(WIDTH * x / last, HEIGHT * (highest - y) / ((highest - lowest) or 1)) for x, y in curve]
        for position, curve in curves.items()
    }
    return Chart(title, lowest, highest, round(last), lines)


def _thinned(points: dict[int, float]) -> list[tuple[float, float]]:
    """Averaged in groups where a long run has more points than the chart can show."""
    groups = np.array_split(np.array(list(points.items())), min(len(points), MOST_POINTS))
    return [(group[-1, 0], group[:, 1].mean()) for group in groups]
