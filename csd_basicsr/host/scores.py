"""Scores as a CSV file and as a table, and what each metric measured."""

import csv
import io
from pathlib import Path
from typing import Any

from tabulate import tabulate

from csd_basicsr.host.files import write_whole

Scores = dict[str, dict[str, float]]  # by image or data set, then by metric


def write_scores(path: Path, scores: Scores, first_column: str = "image") -> None:
    metrics = list(next(iter(scores.values()), {}))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([first_column, *map(_as_text, metrics)])
    writer.writerows([_as_text(name), *(f"{row[metric]:.6f}" for metric in metrics)] for name, row in scores.items())
    write_whole(path, text.getvalue().encode(errors="replace"))


def _as_text(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def score_table(scores: Scores) -> str:
    rows = [{"data set": name} | row for name, row in scores.items()]
    return tabulate(rows, headers="keys", floatfmt=".4f", missingval="-", disable_numparse=[0])


def convention(metric: dict[str, Any]) -> str:
    """The choices that make one paper's score differ from another's for the same pictures."""
    kind, border = metric["type"], metric.get("crop_border", 0)
    if kind == "calculate_niqe":
        space = "grey" if metric.get("convert_to") == "gray" else "the Y of BT.601 YCbCr"
    elif kind in ("calculate_psnr", "calculate_ssim") or kind.startswith("csd_"):
        space = "the Y of BT.601 YCbCr" if metric.get("test_y_channel") else "RGB"
    else:
        return f"{kind}, given the result clamped and rounded to 8 bits"
    brightness = "; the result is first scaled to the reference's mean grey" if kind.endswith("_gt_mean") else ""
    edge = f"{border} px of border cut" if border else "no border cut"
    return f"{kind} on {space}, clamped and rounded to 8 bits, {edge}, mean over images{brightness}"
