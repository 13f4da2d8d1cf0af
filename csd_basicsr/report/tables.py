"""The score table, and its Markdown and LaTeX."""

import re
import statistics
from collections.abc import Iterable
from datetime import timedelta

from tabulate import tabulate

from csd_basicsr.runs.records import RunRecord

Table = list[list[str]]  # the first row is the heading


def score_table(runs: list[RunRecord]) -> Table:
    columns = dict.fromkeys(
        (data_set, metric, details["better"])
        for run in runs
        for data_set, summary in run.summaries.items()
        for metric, details in summary["metrics"].items()
    )
    titles = [f"{data_set} {metric} ({better} is better)" for data_set, metric, better in columns]
    table = [["Run", "Network", *titles, "Parameters", "ms per image", "Training time"]]
    for run in runs:
        scores = [run.summaries.get(data_set, {}).get("metrics", {}).get(metric) for data_set, metric, _ in columns]
        seconds = [image["seconds"] for summary in run.summaries.values() for image in summary["images"].values()]
        costs = [
            next((f"{summary['parameters']:,}" for summary in run.summaries.values()), "-"),
            f"{1000 * statistics.median(seconds):.1f}" if seconds else "-",
            str(timedelta(seconds=round(run.history[-1]["seconds"]))) if run.history else "-",
        ]
        table.append([run.name, run.network, *(_figure(score["mean"]) if score else "-" for score in scores), *costs])
    return table


def _figure(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 10 else f"{value:.2f}"


def conventions(runs: list[RunRecord]) -> dict[str, list[str]]:
    """Each convention in use, with the runs that were scored by it."""
    users: dict[str, dict[str, None]] = {}
    for run in runs:
        for summary in run.summaries.values():
            for metric, details in summary["metrics"].items():
                users.setdefault(f"{metric}: {details['convention']}", {})[run.name] = None
    return {convention: list(names) for convention, names in users.items()}


def markdown(table: Iterable[Iterable[str]]) -> str:
    escaped = [[re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(cell.split())) for cell in row] for row in table]
    return tabulate(escaped, headers="firstrow", tablefmt="github", disable_numparse=True)


def latex(table: Table) -> str:
    text = tabulate(table, headers="firstrow", tablefmt="latex_booktabs", disable_numparse=True)
    return re.sub(r"^ ?([\[*])", r" {\1}", text, flags=re.MULTILINE)  # or the row before would take it as an argument
