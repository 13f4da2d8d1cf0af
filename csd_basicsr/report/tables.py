"""The score table, with its columns grouped by data set."""

import math
import statistics
from collections.abc import Iterator
from datetime import timedelta
from itertools import groupby
from typing import NamedTuple

from csd_basicsr.report.grouping import DataSet, Method, numbered
from csd_basicsr.runs.scores import spread
from csd_basicsr.runs.summaries import SELF_ENSEMBLE

Titles = dict[tuple[str, str], str]  # by a metric's name and convention


class Cell(NamedTuple):
    text: str
    is_best: bool = False


class Column(NamedTuple):
    group: str  # a data set, or nothing
    title: str
    cells: list[Cell]


def score_columns(methods: list[Method], sets: list[DataSet], titles: Titles) -> list[Column]:
    described = [
        Column("", "Method", [Cell(method.name) for method in methods]),
        Column("", "Network", [Cell(method.runs[0].network) for method in methods]),
    ]
    costs = [_costs(method) for method in methods]
    known = (title for title in costs[0] if any(row[title] for row in costs))
    scores = (column for data_set in sets for column in _columns_of(data_set, methods, titles))
    return [*described, *scores, *(Column("", title, [Cell(row[title] or "-") for row in costs]) for title in known)]


def spans(columns: list[Column]) -> list[tuple[str, int]]:
    """The upper row of the heading: each group, and how many columns it covers."""
    return [(group, len(list(members))) for group, members in groupby(column.group for column in columns)]


def metric_titles(sets: list[DataSet]) -> Titles:
    """Metrics that share a name but not a convention get numbers."""
    titles: Titles = {}
    for summary in (summary for data_set in sets for _, summary in data_set.summaries):
        for metric, details in summary.metrics.items():
            name = metric.removesuffix(SELF_ENSEMBLE)  # the row says so
            titles.setdefault((name, details["convention"]), numbered(name, list(titles.values())))
    return titles


def omissions(sets: list[DataSet]) -> Iterator[str]:
    """Name each mean that covers only some of its set's images."""
    for data_set in sets:
        for run, summary in data_set.summaries:
            for metric in summary.metrics:
                scores = [image.scores[metric] for image in summary.images.values() if metric in image.scores]
                omitted = sum(not math.isfinite(score) for score in scores)
                if 0 < omitted < len(scores):
                    mean = f"The {metric} of {run.name} on {data_set.name}"
                    yield f"{mean} omits {omitted} of {len(scores)} images, for which it is undefined or infinite."


def _columns_of(data_set: DataSet, methods: list[Method], titles: Titles) -> Iterator[Column]:
    means: dict[tuple[str, str], list[list[float]]] = {}
    for row, method in enumerate(methods):
        for summary in filter(None, map(data_set.of, method.runs)):
            for metric, details in summary.metrics.items():
                title = titles[metric.removesuffix(SELF_ENSEMBLE), details["convention"]]
                means.setdefault((title, details["better"]), [[] for _ in methods])[row].append(details["mean"])
    for (title, better), rows in means.items():
        texts = [_figure(seeds) if seeds else "-" for seeds in rows]
        shown = [math.nan if text == "-" else float(text.split()[0]) for text in texts]  # equal as printed is a tie
        rivals = [value for value in shown if not math.isnan(value)]
        best = (max if better == "higher" else min)(rivals) if len(rivals) > 1 else None
        cells = [Cell(text, value == best) for text, value in zip(texts, shown, strict=True)]
        yield Column(data_set.name, f"{title} {'↑' if better == 'higher' else '↓'}", cells)


def _figure(values: list[float]) -> str:
    size = abs(statistics.fmean(values))
    return spread(values, decimals=3 if size < 10 else 2 if size < 100 else 1)


def _costs(method: Method) -> dict[str, str | None]:
    summaries = [summary for run in method.runs for summary in run.summaries]
    seconds = [image.seconds for summary in summaries for image in summary.images.values() if image.seconds]
    trained = [run.history[-1]["seconds"] for run in method.runs if run.history]
    return {
        "Parameters": next((f"{each.parameters:,}" for each in summaries if each.parameters is not None), None),
        "GMACs": next((_figure([each.multiply_adds / 1e9]) for each in summaries if each.multiply_adds), None),
        "ms per image": f"{1000 * statistics.median(seconds):.1f}" if seconds else None,
        "Training time": str(timedelta(seconds=round(statistics.fmean(trained)))) if trained else None,
    }
