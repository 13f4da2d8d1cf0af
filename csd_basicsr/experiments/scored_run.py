"""The run in which `basicsr score` gathers a method's scores. No score that it held is ever lost."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from csd_basicsr.host.logs import record_run
from csd_basicsr.runs.folders import check_run_folder, open_run_folder, run_paths
from csd_basicsr.runs.records import read_run
from csd_basicsr.runs.scores import write_scores
from csd_basicsr.runs.summaries import ImageRecord, Summary
from csd_basicsr.storage.locks import owning

SCORE_TOLERANCE = 1e-4  # relative; a learned metric's last digits depend on the device


class ScoredRun:
    """A folder under results/ to which the scores of one data set are about to be added.

    `roots` has the folders of that data set, as `dataroot_results`, `dataroot_gt` and `dataroot_lq`.
    """

    def __init__(self, name: str, roots: dict[str, str]) -> None:
        self.name = name
        self.roots = roots
        paths = run_paths(Path.cwd(), name, is_train=False)
        self.folder = Path(paths["log"])
        # These stand in for a test's options, in the functions that open a run's folder and record the run.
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
        scored_before = (Path(roots["dataroot_results"]).resolve() for roots in self._scored_sets().values())
        return results in scored_before

    def add(self, summary: Summary) -> Summary:
        """Record a set's scores, and return them with those that the same pictures had before.

        If they would replace any others, the whole run moves aside first.
        """
        scored_sets = self._scored_sets()
        roots = self.roots
        earlier = self._summary_of(summary.data_set) if scored_sets else None
        if earlier and _can_merge(summary, earlier):
            summary = _merged(summary, earlier)
            roots = scored_sets.get(summary.data_set, {}) | roots
        elif earlier or not scored_sets:
            # These scores conflict with earlier ones, or the folder is new or is not from `basicsr score`.
            open_run_folder(self.opt, done=0)
            scored_sets = {}

        scored_sets = scored_sets | {summary.data_set: roots}
        record_run({"name": self.name, "scored": scored_sets}, self.opt)
        scores = {name: image.scores for name, image in summary.images.items()}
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
    """Lock the run of that name or, without a name, the first of the defaults that is not another method's."""
    candidates = [name] if name else default_names
    for candidate in candidates:
        run = ScoredRun(candidate, roots)
        with owning(run.folder):
            if name or run.is_free():
                check_run_folder(run.opt)
                yield run
                return


def _can_merge(summary: Summary, earlier: Summary) -> bool:
    """Say whether both are of the same pictures, and agree wherever they have the same metric."""
    shared_metrics = summary.metrics.keys() & earlier.metrics.keys()
    if any(summary.metrics[name]["convention"] != earlier.metrics[name]["convention"] for name in shared_metrics):
        return False
    if len(summary.images) != len(earlier.images):
        return False
    return all(map(_agree, summary.images.values(), earlier.images.values(), strict=True))


def _agree(image: ImageRecord, earlier: ImageRecord) -> bool:
    """Say whether two records are of the same result, and differ in nothing that both of them have."""
    if image.picture_checksum != earlier.picture_checksum:
        return False
    if _known_to_differ(image.source_checksum, earlier.source_checksum):
        return False
    if _known_to_differ(image.reference_checksum, earlier.reference_checksum):
        return False
    shared_metrics = image.scores.keys() & earlier.scores.keys()
    return all(_is_same_score(image.scores[name], earlier.scores[name]) for name in shared_metrics)


def _known_to_differ(checksum: int | None, other: int | None) -> bool:
    return checksum is not None and other is not None and checksum != other


def _is_same_score(score: float, other: float) -> bool:
    if math.isnan(score) and math.isnan(other):
        return True
    return math.isclose(score, other, rel_tol=SCORE_TOLERANCE)


def _merged(summary: Summary, earlier: Summary) -> Summary:
    """Return one summary with the scores of both.

    Both list the images in the order of the results' names. Either may lack the inputs or the references.
    """
    images = map(_merged_image, summary.images.values(), earlier.images.values(), strict=True)
    # Images are named after their inputs, where those were given.
    keeps_earlier_names = earlier.inputs and not summary.inputs
    names = earlier.images.keys() if keeps_earlier_names else summary.images.keys()
    return replace(
        summary,
        inputs=summary.inputs or earlier.inputs,
        references=summary.references or earlier.references,
        metrics=earlier.metrics | summary.metrics,
        images=dict(zip(names, images, strict=True)),
    )


def _merged_image(image: ImageRecord, earlier: ImageRecord) -> ImageRecord:
    """Return an image's record, with the scores, the input and the reference that only the earlier one has."""
    image = replace(image, scores=earlier.scores | image.scores)
    if not image.source:
        image = replace(image, source=earlier.source, source_checksum=earlier.source_checksum)
    if not image.reference:
        image = replace(image, reference=earlier.reference, reference_checksum=earlier.reference_checksum)
    return image
