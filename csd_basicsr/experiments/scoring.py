"""Scoring a folder of any method's pictures, as a run that `basicsr report` reads."""

import warnings
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from csd_basicsr.errors import CSDError
from csd_basicsr.experiments.metric_names import METRICS
from csd_basicsr.experiments.scored_images import scored_images
from csd_basicsr.host import ssim
from csd_basicsr.host.logs import record_run
from csd_basicsr.host.measuring import checksum, described, mean_of, measure
from csd_basicsr.host.metric_traits import traits_of
from csd_basicsr.host.patches import patched
from csd_basicsr.media.pixels import to_bytes
from csd_basicsr.runs.folders import check_folder, open_folder, run_paths
from csd_basicsr.runs.scores import write_scores
from csd_basicsr.runs.summaries import ImageRecord, Summary
from csd_basicsr.storage.affixes import partners
from csd_basicsr.storage.images import FileImage, StoredImage
from csd_basicsr.storage.locks import owning
from csd_basicsr.storage.names import NOT_INSIDE, stays_inside
from csd_basicsr.storage.pairs import Pair, check_sizes, examine
from csd_basicsr.tuning.devices import default_device

Sample = tuple[StoredImage, StoredImage | None, StoredImage | None]  # a result, its reference and its input


class Scoring(NamedTuple):
    name: str
    data_set: str
    results: Path
    references: Path | None
    inputs: Path | None

    def run(self, names: Sequence[str] | None, vgg_weights: Path | None = None) -> Summary:
        if not (stays_inside(self.name) and stays_inside(self.data_set)):
            raise CSDError(f"--name or --set {NOT_INSIDE}.")
        metrics, samples = self._metrics(names, vgg_weights), self._samples()
        opt = self._as_run()
        with owning(folder := Path(opt["path"]["log"])):
            check_folder(opt)
            if any("vgg_weights" in options or "backbone" in options for options in metrics.values()):
                default_device()  # they follow it to a GPU
            for options in metrics.values():
                traits_of(options["type"]).load(options)
            with patched("metrics", ssim), warnings.catch_warnings():
                warnings.simplefilter("ignore", RuntimeWarning)  # NIQE's, about flat blocks that it then leaves out
                scored = examine(lambda sample: _scored(sample, metrics), samples, "Scoring")
            entries = {(dark or reference or result).name: entry for (result, reference, dark), entry in scored}
            means = {metric: mean_of(metric, entries) for metric in metrics}
            inputs, references = (str(path.absolute()) if path else None for path in (self.inputs, self.references))
            summary = Summary(self.data_set, inputs, None, described(metrics, means), entries, references)
            self._write(summary, folder, opt)
        return summary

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

    def _as_run(self) -> dict[str, Any]:
        """What the code for runs' folders and records looks for in a test's options."""
        roots = {"dataroot_results": self.results, "dataroot_gt": self.references, "dataroot_lq": self.inputs}
        data = {key: str(path.absolute()) for key, path in roots.items() if path}
        place = {"name": self.name, "root_path": str(Path.cwd()), "path": run_paths(Path.cwd(), self.name, False)}
        return place | {"data": data, "is_train": False, "manual_seed": None, "world_size": 1, "num_gpu": 0}

    def _write(self, summary: Summary, folder: Path, opt: dict[str, Any]) -> None:
        """A method's sets gather in one run. Any other run of its name, or other pictures for the set, move aside."""
        file, this = folder / "options.yml", opt["data"]
        scored = yaml.safe_load(file.read_bytes()).get("scored") if file.exists() else None
        if scored is None or scored.get(self.data_set, this)["dataroot_results"] != this["dataroot_results"]:
            open_folder(opt, done=0)
            scored = {}
        record_run({"name": self.name, "scored": scored | {self.data_set: this}}, opt)
        scores = {name: entry.scores for name, entry in summary.images.items()}
        write_scores(folder / "scores" / f"{self.data_set}.csv", scores)
        summary.write(folder)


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
    )
