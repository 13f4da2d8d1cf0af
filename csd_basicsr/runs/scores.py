"""Scores as a CSV file and as a table."""

import csv
import io
import math
import statistics
from pathlib import Path

from tabulate import tabulate

from csd_basicsr.storage.atomic import write_whole

type Scores = dict[str, dict[str, float]]  # by image or data set, then by metric

FORMULA_OPENINGS = ("=", "+", "-", "@")


def write_scores(path: Path, scores: Scores) -> None:
    """Write a CSV file with one row for each image."""
    write_whole(path, as_csv(scores, "image"))


def as_csv(scores: Scores, first_column: str) -> bytes:
    """Return a CSV table with a column of names, headed `first_column`, and then one column for each metric."""
    first_row = next(iter(scores.values()), {})
    metrics = list(first_row)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([first_column, *map(_escape_formula, metrics)])
    for name, row in scores.items():
        figures = [f"{row[metric]:.6f}" for metric in metrics]
        writer.writerow([_escape_formula(name), *figures])
    return text.getvalue().encode(errors="replace")


def _escape_formula(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{name}" if name.lstrip().startswith(FORMULA_OPENINGS) else name


def score_table(scores: Scores) -> str:
    """Return a table for the terminal, with one row for each data set."""
    rows = [{"data set": name} | row for name, row in scores.items()]
    return tabulate(rows, headers="keys", floatfmt=".4f", missingval="-", disable_numparse=[0])


def mean_and_deviation(values: list[float], decimals: int = 3) -> str:
    """Return text such as `20.100 ± 0.200`, with the sample standard deviation if it is defined."""
    mean = statistics.fmean(values)
    text = f"{mean:.{decimals}f}"
    if len(values) > 1 and math.isfinite(mean):
        text += f" ± {statistics.stdev(values):.{decimals}f}"
    return text
