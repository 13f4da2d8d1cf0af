"""The score table, with its columns grouped by data set."""

import math
import statistics
from datetime import timedelta
from itertools import groupby
from typing import NamedTuple

from csd_basicsr.report.grouping import DataSet, Method, unused_name
from csd_basicsr.runs.scores import mean_and_deviation
from csd_basicsr.runs.summaries import SELF_ENSEMBLE

type MetricTitles = dict[tuple[str, str], str]  # the title of a metric's columns, by its name and its convention

NO_VALUE = "-"


class Cell(NamedTuple):
    text: str
    is_best: bool = False


class Column(NamedTuple):
    group: str  # the name of a data set, or "" for a column that belongs to none
    title: str
    cells: list[Cell]  # one for each method


def table_columns(methods: list[Method], data_sets: list[DataSet], titles: MetricTitles) -> list[Column]:
    """Return the whole table: the methods' names and networks, their scores on each data set, and their costs."""
    columns = [
        Column("", "Method", [Cell(method.name) for method in methods]),
        Column("", "Network", [Cell(method.runs[0].network) for method in methods]),
    ]
    for data_set in data_sets:
        columns += _score_columns(data_set, methods, titles)
    return columns + _cost_columns(methods)


def group_spans(columns: list[Column]) -> list[tuple[str, int]]:
    """Return the upper row of the heading: each group's name, and how many columns it covers."""
    groups = groupby(columns, key=lambda column: column.group)
    return [(group, len(list(members))) for group, members in groups]


def metric_titles(data_sets: list[DataSet]) -> MetricTitles:
    """Give each metric a title. Those that share a name but not a convention are told apart by numbers."""
    titles: MetricTitles = {}
    for data_set in data_sets:
        for _, summary in data_set.summaries:
            for metric, details in summary.metrics.items():
                name = metric.removesuffix(SELF_ENSEMBLE)  # the method's name shows the self-ensemble
                key = (name, details["convention"])
                if key not in titles:
                    titles[key] = unused_name(name, list(titles.values()))
    return titles


def notes_on_omitted_images(data_sets: list[DataSet]) -> list[str]:
    """Return a sentence for each mean that covers only some of its set's images."""
    notes = []
    for data_set in data_sets:
        for run, summary in data_set.summaries:
            for metric in summary.metrics:
                scores = [image.scores[metric] for image in summary.images.values() if metric in image.scores]
                omitted = sum(not math.isfinite(score) for score in scores)
                if 0 < omitted < len(scores):
                    notes.append(
                        f"The {metric} of {run.name} on {data_set.name} omits {omitted} of {len(scores)} images, "
                        "for which it is undefined or infinite."
                    )
    return notes


def _score_columns(data_set: DataSet, methods: list[Method], titles: MetricTitles) -> list[Column]:
    """Return a column for each metric that any method was scored with on this data set."""
    # By a column's title and which way is better, then by row: the mean score of each seed.
    means: dict[tuple[str, str], list[list[float]]] = {}
    for row, method in enumerate(methods):
        for run in method.runs:
            summary = data_set.summary_of(run)
            if not summary:
                continue
            for metric, details in summary.metrics.items():
                title = titles[metric.removesuffix(SELF_ENSEMBLE), details["convention"]]
                key = (title, details["better"])
                if key not in means:
                    means[key] = [[] for _ in methods]
                means[key][row].append(details["mean"])

    columns = []
    for (title, better), means_by_row in means.items():
        arrow = "↑" if better == "higher" else "↓"
        columns.append(Column(data_set.name, f"{title} {arrow}", _score_cells(means_by_row, better)))
    return columns


def _score_cells(means_by_row: list[list[float]], better: str) -> list[Cell]:
    """Return one column's cells, with the best marked if there are several. Scores that print alike are a tie."""
    texts = [_format_mean(means) if means else NO_VALUE for means in means_by_row]
    printed = [_printed_mean(text) for text in texts]
    defined = [value for value in printed if not math.isnan(value)]
    best = None
    if len(defined) > 1:
        best = max(defined) if better == "higher" else min(defined)
    return [Cell(text, is_best=value == best) for text, value in zip(texts, printed, strict=True)]


def _format_mean(values: list[float]) -> str:
    """Return the mean and the deviation of some values, to about four significant figures."""
    magnitude = abs(statistics.fmean(values))
    if magnitude < 10:
        decimals = 3
    elif magnitude < 100:
        decimals = 2
    else:
        decimals = 1
    return mean_and_deviation(values, decimals)


def _printed_mean(text: str) -> float:
    """Return the mean that a cell shows, or NaN if it is empty."""
    return math.nan if text == NO_VALUE else float(text.split()[0])


def _cost_columns(methods: list[Method]) -> list[Column]:
    """Return a column for each cost that is known for at least one method."""
    costs_by_row = [_costs(method) for method in methods]
    columns = []
    for title in costs_by_row[0]:
        texts = [costs[title] for costs in costs_by_row]
        if any(texts):
            columns.append(Column("", title, [Cell(text or NO_VALUE) for text in texts]))
    return columns


def _costs(method: Method) -> dict[str, str | None]:
    """Return a method's size and times as text, by the titles of their columns. An unknown cost is None."""
    summaries = [summary for run in method.runs for summary in run.summaries]
    images = [image for summary in summaries for image in summary.images.values()]

    parameters = [summary.parameters for summary in summaries if summary.parameters is not None]
    gmacs = [summary.multiply_adds / 1e9 for summary in summaries if summary.multiply_adds]
    image_seconds = [image.seconds for image in images if image.seconds]
    training_seconds = [run.history[-1]["seconds"] for run in method.runs if run.history]
    return {
        "Parameters": f"{parameters[0]:,}" if parameters else None,
        "GMACs": _format_mean([gmacs[0]]) if gmacs else None,
        "ms per image": f"{1000 * statistics.median(image_seconds):.1f}" if image_seconds else None,
        "Training time": _format_duration(statistics.fmean(training_seconds)) if training_seconds else None,
    }


def _format_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
