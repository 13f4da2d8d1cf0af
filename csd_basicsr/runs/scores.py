"""Scores as a CSV file and as a table."""

import csv
import io
import math
import statistics
from pathlib import Path

from tabulate import tabulate

from csd_basicsr.storage.atomic import write_whole

Scores = dict[str, dict[str, float]]  # by image or data set, then by metric


def write_scores(path: Path, scores: Scores) -> None:
    write_whole(path, as_csv(scores, "image"))


def as_csv(scores: Scores, first_column: str) -> bytes:
    metrics = list(next(iter(scores.values()), {}))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([first_column, *map(_as_text, metrics)])
    writer.writerows([_as_text(name), *(f"{row[metric]:.6f}" for metric in metrics)] for name, row in scores.items())
    return text.getvalue().encode(errors="replace")


def _as_text(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def score_table(scores: Scores) -> str:
    rows = [{"data set": name} | row for name, row in scores.items()]
    return tabulate(rows, headers="keys", floatfmt=".4f", missingval="-", disable_numparse=[0])


def spread(values: list[float], decimals: int = 3) -> str:
    """The mean, and the sample's standard deviation."""
    mean = statistics.fmean(values)
    deviation = f" ± {statistics.stdev(values):.{decimals}f}" if len(values) > 1 and math.isfinite(mean) else ""
    return f"{mean:.{decimals}f}{deviation}"
