"""The run in which `basicsr score` gathers a method's scores. No score that it held is ever lost."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from csd_basicsr.host.logs import record_run
from csd_basicsr.runs.folders import check_folder, open_folder, run_paths
from csd_basicsr.runs.records import read_run
from csd_basicsr.runs.scores import write_scores
from csd_basicsr.runs.summaries import ImageRecord, Summary
from csd_basicsr.storage.locks import owning

SAME_SCORE = 1e-4  # relative; a learned metric's last digits depend on the device


class ScoredRun:
    """`roots` has the folders of one data set, as `dataroot_results`, `dataroot_gt` and `dataroot_lq`."""

    def __init__(self, name: str, roots: dict[str, str]) -> None:
        self.name = name
        self.roots = roots
        paths = run_paths(Path.cwd(), name, is_train=False)
        self.folder = Path(paths["log"])
        # The code for runs' folders and records looks for these in a test's options.
        self.opt: dict[str, Any] = {
            "name": name,
            "root_path": str(Path.cwd()),
            "path": paths,
            "data": roots,
            "is_train": False,
            "manual_seed": None,
            "world_size": 1,
            "num_gpu": 0,
        }

    def is_free(self) -> bool:
        """Say whether the name is unused, or is used for the scores of this same folder of pictures."""
        if not self.folder.exists():
            return True
        results = Path(self.roots["dataroot_results"]).resolve()
        return any(Path(roots["dataroot_results"]).resolve() == results for roots in self._scored_sets().values())

    def add(self, summary: Summary) -> Summary:
        """Record a set's scores, and return them with those that the same pictures had before.

        If they would replace any others, the whole run moves aside first.
        """
        scored_sets = self._scored_sets()
        roots = self.roots
        earlier = self._summary_of(summary.data_set) if scored_sets else None
        if earlier and _extends(summary, earlier):
            summary = _merged(summary, earlier)
            roots = scored_sets.get(summary.data_set, {}) | roots
        elif earlier or not scored_sets:
            open_folder(self.opt, done=0)
            scored_sets = {}
        record_run({"name": self.name, "scored": scored_sets | {summary.data_set: roots}}, self.opt)
        scores = {name: entry.scores for name, entry in summary.images.items()}
        write_scores(self.folder / "scores" / f"{summary.data_set}.csv", scores)
        summary.write(self.folder)
        return summary

    def _scored_sets(self) -> dict[str, dict[str, str]]:
        """Return the folders of each set in the run. There are none unless `basicsr score` made it."""
        if not (self.folder / "run.json").is_file():
            return {}
        return read_run(self.folder, self.name).options.get("scored", {})

    def _summary_of(self, data_set: str) -> Summary | None:
        file = self.folder / "scores" / f"{data_set}.json"
        return Summary.read(file) if file.exists() else None


@contextmanager
def owning_run(name: str | None, default_names: Iterable[str], roots: dict[str, str]) -> Iterator[ScoredRun]:
    """Own the run of that name or, without a name, the first of the defaults that is not another method's."""
    for candidate in [name] if name else default_names:
        run = ScoredRun(candidate, roots)
        with owning(run.folder):
            if name or run.is_free():
                check_folder(run.opt)
                yield run
                return


def _extends(summary: Summary, earlier: Summary) -> bool:
    """Say whether both are of the same pictures, and agree wherever they have the same metric."""
    shared_metrics = summary.metrics.keys() & earlier.metrics.keys()
    if any(summary.metrics[name]["convention"] != earlier.metrics[name]["convention"] for name in shared_metrics):
        return False
    if len(summary.images) != len(earlier.images):
        return False
    return all(map(_agree, summary.images.values(), earlier.images.values(), strict=True))


def _agree(entry: ImageRecord, earlier: ImageRecord) -> bool:
    if entry.picture_checksum != earlier.picture_checksum:
        return False
    partners = (entry.source_checksum, earlier.source_checksum), (entry.reference_checksum, earlier.reference_checksum)
    if any(None not in (now, before) and now != before for now, before in partners):
        return False
    shared_metrics = entry.scores.keys() & earlier.scores.keys()
    return all(_is_same_score(entry.scores[name], earlier.scores[name]) for name in shared_metrics)


def _is_same_score(score: float, other: float) -> bool:
    return math.isclose(score, other, rel_tol=SAME_SCORE) or (math.isnan(score) and math.isnan(other))


def _merged(summary: Summary, earlier: Summary) -> Summary:
    """Both list the images in the order of the results' names. Either may lack the inputs or the references."""
    entries = map(_merged_entry, summary.images.values(), earlier.images.values(), strict=True)
    names = earlier.images if earlier.inputs and not summary.inputs else summary.images
    return replace(
        summary,
        inputs=summary.inputs or earlier.inputs,
        references=summary.references or earlier.references,
        metrics=earlier.metrics | summary.metrics,
        images=dict(zip(names, entries, strict=True)),
    )


def _merged_entry(entry: ImageRecord, earlier: ImageRecord) -> ImageRecord:
    entry = replace(entry, scores=earlier.scores | entry.scores)
    if not entry.source:
        entry = replace(entry, source=earlier.source, source_checksum=earlier.source_checksum)
    if not entry.reference:
        entry = replace(entry, reference=earlier.reference, reference_checksum=earlier.reference_checksum)
    return entry
