"""Scoring a folder of any method's pictures, as a run that `basicsr report` reads."""

import warnings
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.experiments.default_names import method_names, telling_name
from csd_basicsr.experiments.metric_names import METRICS
from csd_basicsr.experiments.scored_images import scored_images
from csd_basicsr.experiments.scored_run import owning_run
from csd_basicsr.host import ssim
from csd_basicsr.host.measuring import described, mean_of, measure
from csd_basicsr.host.metric_traits import traits_of
from csd_basicsr.host.patches import patched
from csd_basicsr.media.pixels import to_bytes
from csd_basicsr.runs.checksums import checksum
from csd_basicsr.runs.summaries import ImageRecord, Summary
from csd_basicsr.storage.affixes import partners
from csd_basicsr.storage.images import FileImage, StoredImage
from csd_basicsr.storage.names import NOT_INSIDE, stays_inside
from csd_basicsr.storage.pairs import Pair, check_sizes, examine
from csd_basicsr.tuning.devices import default_device

Sample = tuple[StoredImage, StoredImage | None, StoredImage | None]  # a result, its reference and its input


class Scoring(NamedTuple):
    name: str | None  # None takes one from the results' path
    data_set: str | None  # None takes one from the paths of the set
    results: Path
    references: Path | None
    inputs: Path | None

    def run(self, names: Sequence[str] | None, vgg_weights: Path | None = None) -> tuple[Summary, Path]:
        """Return all the scores that these pictures now have, and the folder of the run."""
        if not all(stays_inside(name) for name in (self.name, self.data_set) if name):
            raise CSDError(f"--name or --set {NOT_INSIDE}.")
        metrics, samples = self._metrics(names, vgg_weights), self._samples()
        given = {"dataroot_results": self.results, "dataroot_gt": self.references, "dataroot_lq": self.inputs}
        roots = {key: str(path.absolute()) for key, path in given.items() if path}
        with owning_run(self.name, method_names(self.results), roots) as run:
            entries = _score_all(samples, metrics)
            means = {metric: mean_of(metric, entries) for metric in metrics}
            summary = Summary(
                data_set=self.data_set or telling_name(self.references or self.inputs or self.results),
                inputs=roots.get("dataroot_lq"),
                references=roots.get("dataroot_gt"),
                parameters=None,
                metrics=described(metrics, means),
                images=entries,
            )
            return run.add(summary), run.folder

    def _metrics(self, names: Sequence[str] | None, vgg_weights: Path | None) -> dict[str, Any]:
        usual = [*(("psnr", "ssim") if self.references else ("niqe",)), *(("loe",) if self.inputs else ())]
        metrics = {}
        for name in names or usual:
            traits = traits_of((options := METRICS[name])["type"])
            if (traits.needs_reference and not self.references) or (traits.needs_input and not self.inputs):
                raise CSDError(f"{name} needs {'--input' if traits.needs_input else '--reference'}.")
            local = {"vgg_weights": vgg_weights and str(vgg_weights)} if "vgg_weights" in options else {}
            metrics[name] = options | local | {"better": traits.better}
        return metrics

    def _samples(self) -> list[Sample]:
        results, references, inputs = scored_images(self.results, self.references, self.inputs)
        inputs = inputs and partners(results, inputs, "input")
        # Only the inputs can show that several results of one reference are exposures, and not stray files.
        references = references and partners(inputs or results, references, "reference", may_share=bool(inputs))
        return list(zip_longest(results, references, inputs))


def _score_all(samples: list[Sample], metrics: dict[str, Any]) -> dict[str, ImageRecord]:
    if any("vgg_weights" in options or "backbone" in options for options in metrics.values()):
        default_device()  # they follow it to a GPU
    for options in metrics.values():
        traits_of(options["type"]).load(options)
    with patched("metrics", ssim), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # NIQE's, about flat blocks that it then leaves out
        scored = examine(lambda sample: _scored(sample, metrics), samples, "Scoring")
    return {(dark or reference or result).name: entry for (result, reference, dark), entry in scored}


def _scored(sample: Sample, metrics: dict[str, Any]) -> tuple[Sample, ImageRecord]:
    result, reference, dark = sample
    images, dark_pixels = {"img": to_bytes(result.pixels())}, to_bytes(dark.pixels()) if dark else None
    if reference:
        images["img2"] = to_bytes(reference.pixels())
        check_sizes(Pair(result, reference), images["img"].shape, images["img2"].shape)
    return sample, ImageRecord(
        source=dark.path if dark else "",
        scores={name: measure(options, images, dark_pixels) for name, options in metrics.items()},
        picture=str(Path(result.path).absolute()) if isinstance(result, FileImage) else None,
        reference=reference.path if reference else None,
        source_checksum=checksum(dark_pixels),
        reference_checksum=checksum(images.get("img2")),
        picture_checksum=checksum(images["img"]),
    )
