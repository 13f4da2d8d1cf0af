"""Scoring a folder of any method's pictures, as a run that `basicsr report` reads."""

import warnings
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.experiments.default_names import descriptive_name, method_names
from csd_basicsr.experiments.metric_names import METRICS
from csd_basicsr.experiments.scored_images import scored_images
from csd_basicsr.experiments.scored_run import owning_run
from csd_basicsr.host import ssim
from csd_basicsr.host.measuring import describe_metrics, mean_of, measure
from csd_basicsr.host.metric_traits import traits_of
from csd_basicsr.host.patches import patched
from csd_basicsr.media.pixels import to_bytes
from csd_basicsr.runs.checksums import checksum
from csd_basicsr.runs.summaries import ImageRecord, Summary
from csd_basicsr.storage.affixes import partners
from csd_basicsr.storage.images import FileImage, StoredImage
from csd_basicsr.storage.names import NOT_INSIDE, stays_inside
from csd_basicsr.storage.pairs import Pair, check_sizes
from csd_basicsr.storage.parallel import examine
from csd_basicsr.tuning.devices import default_device

type MetricOptions = dict[str, dict[str, Any]]  # by each metric's name, as under `val:metrics`


class MatchedResult(NamedTuple):
    """A method's result, with the reference and the dark input that belong to it, if those were given."""

    result: StoredImage
    reference: StoredImage | None
    dark: StoredImage | None

    @property
    def name(self) -> str:
        """The image's name in the data set, if known, since a method may have added to the names of its results."""
        named = self.dark or self.reference or self.result
        return named.name


class Scoring(NamedTuple):
    """What one `basicsr score` is asked to score."""

    name: str | None  # of the method; None takes one from the results' path
    data_set: str | None  # None takes a name from the paths of the set
    results: Path
    references: Path | None
    inputs: Path | None

    def run(self, metric_names: Sequence[str] | None, vgg_weights: Path | None = None) -> tuple[Summary, Path]:
        """Score the pictures, and return all the scores that they now have, with the folder of the run."""
        for name in (self.name, self.data_set):
            if name and not stays_inside(name):
                raise CSDError(f"--name or --set {NOT_INSIDE}.")
        metrics = self._metric_options(metric_names or self._default_metrics(), vgg_weights)
        matches = self._match_results()
        folders = {"dataroot_results": self.results, "dataroot_gt": self.references, "dataroot_lq": self.inputs}
        roots = {key: str(folder.absolute()) for key, folder in folders.items() if folder}

        with owning_run(self.name, method_names(self.results), roots) as run:
            images = _score_all(matches, metrics)
            means = {metric: mean_of(metric, images) for metric in metrics}
            set_folder = self.references or self.inputs or self.results
            summary = Summary(
                data_set=self.data_set or descriptive_name(set_folder),
                inputs=roots.get("dataroot_lq"),
                references=roots.get("dataroot_gt"),
                parameters=None,
                metrics=describe_metrics(metrics, means),
                images=images,
            )
            return run.add(summary), run.folder

    def _default_metrics(self) -> list[str]:
        names = ["psnr", "ssim"] if self.references else ["niqe"]
        if self.inputs:
            names.append("loe")
        return names

    def _metric_options(self, names: Sequence[str], vgg_weights: Path | None) -> MetricOptions:
        """Return the options of these metrics, and refuse one that needs a folder which was not given."""
        metrics = {}
        for name in names:
            options = dict(METRICS[name])
            traits = traits_of(options["type"])
            lacks_references = traits.needs_reference and not self.references
            lacks_inputs = traits.needs_input and not self.inputs
            if lacks_references or lacks_inputs:
                flag = "--input" if traits.needs_input else "--reference"
                raise CSDError(f"{name} needs {flag}.")
            if vgg_weights and "vgg_weights" in options:
                options["vgg_weights"] = str(vgg_weights)
            options["better"] = traits.better
            metrics[name] = options
        return metrics

    def _match_results(self) -> list[MatchedResult]:
        """Find each result's input and reference, by their names."""
        results, references, inputs = scored_images(self.results, self.references, self.inputs)
        if inputs:
            inputs = partners(results, inputs, "input")
        if references:
            # Only the inputs can show that several results of one reference are exposures, and not stray files.
            references = partners(inputs or results, references, "reference", may_share=bool(inputs))
        rows = zip_longest(results, references, inputs)  # None stands in for a folder that was not given
        return [MatchedResult(result, reference, dark) for result, reference, dark in rows]


def _score_all(matches: list[MatchedResult], metrics: MetricOptions) -> dict[str, ImageRecord]:
    """Return the record of every image, by its name."""
    has_learned_metric = any("vgg_weights" in options or "backbone" in options for options in metrics.values())
    if has_learned_metric:
        default_device()  # starts the GPU, if there is one, and the learned metrics then run there
    for options in metrics.values():
        traits_of(options["type"]).load(options)

    with patched("metrics", ssim), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # NIQE warns of flat blocks, which it then leaves out
        named_records = examine(lambda match: (match.name, _score_one(match, metrics)), matches, "Scoring")
    return dict(named_records)


def _score_one(match: MatchedResult, metrics: MetricOptions) -> ImageRecord:
    result, reference, dark = match
    images = {"img": to_bytes(result.pixels())}  # by the names of the arguments of BasicSR's metrics
    dark_pixels = to_bytes(dark.pixels()) if dark else None
    if reference:
        images["img2"] = to_bytes(reference.pixels())
        check_sizes(Pair(result, reference), images["img"].shape, images["img2"].shape)
    return ImageRecord(
        source=dark.path if dark else "",
        scores={name: measure(options, images, dark_pixels) for name, options in metrics.items()},
        picture=str(Path(result.path).absolute()) if isinstance(result, FileImage) else None,
        reference=reference.path if reference else None,
        source_checksum=checksum(dark_pixels),
        reference_checksum=checksum(images.get("img2")),
        picture_checksum=checksum(images["img"]),
    )
