"""Which runs are seeds of one method, and which of their summaries are of one data set."""

import re
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from csd_basicsr.runs.records import RunRecord
from csd_basicsr.runs.seeds import are_seeds, hidden_difference, look_like_seeds
from csd_basicsr.runs.summaries import SELF_ENSEMBLE, Summary

# The end of a name that numbers its seed, as in `base_seed0`, `base-s1` or `base_2`.
SEED_SUFFIX = re.compile(r"[-_ ]*seed[-_ ]*\d+$|[-_ ]s?\d+$")


class Method(NamedTuple):
    """One row of the score table."""

    name: str
    runs: list[RunRecord]  # which differ only in their seeds


@dataclass
class DataSet:
    """One set of images, with the summary of each run that was scored on it."""

    name: str
    summaries: list[tuple[RunRecord, Summary]]

    def summary_of(self, run: RunRecord) -> Summary | None:
        for owner, summary in self.summaries:
            if owner is run:
                return summary
        return None

    def accepts(self, run: RunRecord, summary: Summary) -> bool:
        """Say whether a summary is of these images, and its run has no other summary here."""
        if self.summary_of(run):
            return False
        return all(summary.has_the_images_of(other) for _, other in self.summaries)


def group_methods(runs: list[RunRecord]) -> list[Method]:
    """Gather the runs into methods. A run joins the first group whose runs differ from it only in seed."""
    groups: list[list[RunRecord]] = []
    for run in runs:
        for group in groups:
            if all(are_seeds(run, other) for other in group):
                group.append(run)
                break
        else:
            groups.append([run])
    return [Method(_method_name(group), group) for group in groups]


def group_data_sets(runs: list[RunRecord]) -> list[DataSet]:
    """Gather the runs' summaries by their images. A set is called as its first run calls it, numbered if need be."""
    data_sets: list[DataSet] = []
    for run in runs:
        for summary in run.summaries:
            for data_set in data_sets:
                if data_set.accepts(run, summary):
                    data_set.summaries.append((run, summary))
                    break
            else:
                name = unused_name(summary.data_set, [data_set.name for data_set in data_sets])
                data_sets.append(DataSet(name, [(run, summary)]))
    return data_sets


def notes_on_unmerged_seeds(methods: list[Method]) -> list[str]:
    """Explain each pair of rows that a reader would take for seeds of one method."""
    notes = []
    for first, second in combinations(methods, 2):
        run = first.runs[0]
        other = second.runs[0]
        if run.unfinished_progress or other.unfinished_progress:
            continue  # the row's name says so already
        if not look_like_seeds(run, other):
            continue
        if difference := hidden_difference(run, other):
            notes.append(f"{first.name} and {second.name} are not averaged as seeds, since {difference}.")
    return notes


def unused_name(name: str, taken: list[str]) -> str:
    """Return the first of `name`, `name (2)`, `name (3)` and so on that is not taken."""
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name} ({number})"
    return candidate


def _method_name(seeds: list[RunRecord]) -> str:
    """Return the first run's name, marked if it has several seeds, is unfinished or used the self-ensemble."""
    first = seeds[0]
    name = first.name
    if len(seeds) > 1:
        stem = SEED_SUFFIX.sub("", name) or name
        name = f"{stem} ({len(seeds)} seeds)"
    if first.unfinished_progress:
        name += f" (unfinished: {first.unfinished_progress})"
    metrics = [metric for summary in first.summaries for metric in summary.metrics]
    if any(metric.endswith(SELF_ENSEMBLE) for metric in metrics):
        name += SELF_ENSEMBLE
    return name
