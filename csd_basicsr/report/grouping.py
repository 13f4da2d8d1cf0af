"""Which runs are seeds of one method, and which of their summaries are of one data set."""

import re
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from csd_basicsr.runs.records import RunRecord
from csd_basicsr.runs.seeds import are_seeds, hidden_difference, look_like_seeds
from csd_basicsr.runs.summaries import SELF_ENSEMBLE, Summary

SEED_AT_THE_END = re.compile(r"[-_ ]*seed[-_ ]*\d+$|[-_ ]s?\d+$")


class Method(NamedTuple):
    name: str
    runs: list[RunRecord]  # which differ only in their seeds


@dataclass
class DataSet:
    name: str
    summaries: list[tuple[RunRecord, Summary]]

    def of(self, run: RunRecord) -> Summary | None:
        return next((summary for owner, summary in self.summaries if owner is run), None)


def methods(runs: list[RunRecord]) -> list[Method]:
    groups: list[list[RunRecord]] = []
    for run in runs:
        if group := next((group for group in groups if all(are_seeds(run, other) for other in group)), None):
            group.append(run)
        else:
            groups.append([run])
    return [Method(_title(group), group) for group in groups]


def reasons_apart(methods: list[Method]) -> list[str]:
    """Explain each pair of rows that a reader would take for seeds of one method."""
    sentences = []
    for first, second in combinations(methods, 2):
        run, other = first.runs[0], second.runs[0]
        is_marked = run.shortfall or other.shortfall  # its title says so
        if not is_marked and look_like_seeds(run, other) and (difference := hidden_difference(run, other)):
            sentences.append(f"{first.name} and {second.name} are not averaged as seeds, since {difference}.")
    return sentences


def _title(group: list[RunRecord]) -> str:
    name = group[0].name
    if len(group) > 1:
        name = f"{SEED_AT_THE_END.sub('', name) or name} ({len(group)} seeds)"
    if group[0].shortfall:
        name = f"{name} (unfinished: {group[0].shortfall})"
    is_ensemble = any(metric.endswith(SELF_ENSEMBLE) for each in group[0].summaries for metric in each.metrics)
    return name + SELF_ENSEMBLE * is_ensemble


def data_sets(runs: list[RunRecord]) -> list[DataSet]:
    """Each is called as the first run calls it, with a number if other images have that name."""
    found: list[DataSet] = []
    for run in runs:
        for summary in run.summaries:
            fitting = (
                each
                for each in found
                if all(owner is not run and summary.has_the_images_of(other) for owner, other in each.summaries)
            )
            if not (data_set := next(fitting, None)):
                found.append(data_set := DataSet(numbered(summary.data_set, [each.name for each in found]), []))
            data_set.summaries.append((run, summary))
    return found


def numbered(name: str, taken: list[str]) -> str:
    candidates = (f"{name} ({number})" if number > 1 else name for number in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)
