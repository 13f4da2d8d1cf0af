"""The worst images of a data set, with their pictures ready to embed."""

import math
from collections import defaultdict
from pathlib import Path, PurePath
from typing import NamedTuple

import cv2

from csd_basicsr.errors import CSDError
from csd_basicsr.media.bit_depth import ALL_BITS, SENSOR_BITS, with_all_bits
from csd_basicsr.media.pixels import Pixels, shrunk, to_bytes
from csd_basicsr.report.grouping import DataSet, Method
from csd_basicsr.report.templates import data_url
from csd_basicsr.report.zoom import Region, contact_sheet, most_detailed
from csd_basicsr.runs.checksums import has_checksum
from csd_basicsr.runs.records import RunRecord
from csd_basicsr.runs.summaries import SELF_ENSEMBLE, ImageRecord, Summary
from csd_basicsr.storage.images import FileImage, LmdbImage, StoredImage, list_images_below

MAX_SHOWN = 15  # images of one data set, unless more have a chosen zoom
LONGEST_SIDE = 640  # of an embedded picture
JPEG_QUALITY = 88

type Zooms = dict[str, tuple[int, int, int]]  # by an image's name: left, top and side, in its pixels


class MethodImage(NamedTuple):
    """What one method recorded of one image."""

    method: str
    run: RunRecord
    summary: Summary
    image: ImageRecord


class ShownResult(NamedTuple):
    """One method's result as the page shows it."""

    method: str
    scores: dict[str, float]
    picture: str | None  # a data URL
    is_lost: bool  # its file was replaced or removed after it was scored


class GalleryRow(NamedTuple):
    """One image as the page shows it. Its pictures are data URLs, or None where they are not at hand."""

    name: str
    input: str | None
    reference: str | None
    results: list[ShownResult]
    region: Region | None
    zoomed: str | None  # the region in every picture, side by side


class Gallery:
    """The images of one data set, with every method's results. Of a method's seeds it shows the first.

    Attributes:
        images: What each method recorded, by the image's name in the gallery.
        ranked_by: The metric that orders the images. It is the first run's first metric, or "" if that has none.
    """

    def __init__(self, data_set: DataSet, methods: list[Method], zooms: Zooms) -> None:
        self.name = data_set.name
        self.zooms = zooms
        self.images: dict[str, list[MethodImage]] = defaultdict(list)
        self._names_by_checksum: dict[int, list[str]] = defaultdict(list)  # of an input or a reference
        self._listings: dict[Path, dict[str, StoredImage]] = {}  # of the folders that have been read

        for method in methods:
            run = method.runs[0]
            if summary := data_set.summary_of(run):
                for name, image in summary.images.items():
                    self._add(name, MethodImage(method.name, run, summary, image))

        _, first_summary = data_set.summaries[0]
        self.ranked_by = ""
        self._is_lower_better = False
        if first_summary.metrics:
            metric, details = next(iter(first_summary.metrics.items()))
            self.ranked_by = metric.removesuffix(SELF_ENSEMBLE)
            self._is_lower_better = details["better"] == "lower"

    def rows(self) -> list[GalleryRow]:
        """Return the images to show: first those with a chosen zoom, and then by the worst score of any method."""

        def rank(name: str) -> tuple[bool, float]:
            worst = min(self._quality(record.image) for record in self.images[name])
            return name not in self.zooms, worst

        ranked = sorted(self.images, key=rank)
        zoomed_names = self.zooms.keys() & self.images.keys()
        count = max(MAX_SHOWN, len(zoomed_names))
        return [self._row(name) for name in ranked[:count]]

    def _add(self, name: str, record: MethodImage) -> None:
        """File a record with the other runs' records of the same image, whatever those runs call it."""
        image = record.image
        checksums = [checksum for checksum in (image.source_checksum, image.reference_checksum) if checksum]
        # Several images may share one reference, so skip those that this run has filled already.
        candidates = [other for other in self._names_with(checksums) if not self._has_record(other, record.run)]
        if candidates and name not in candidates:
            name = candidates[0]

        self.images[name].append(record)
        for checksum in checksums:
            self._names_by_checksum[checksum].append(name)

    def _names_with(self, checksums: list[int]) -> list[str]:
        """Return the names of the images that have the first of these checksums that has been seen."""
        for checksum in checksums:
            if names := self._names_by_checksum.get(checksum):
                return names
        return []

    def _has_record(self, name: str, run: RunRecord) -> bool:
        return any(record.run is run for record in self.images[name])

    def _quality(self, image: ImageRecord) -> float:
        """Return the score to rank by, signed so that lower is worse. An undefined score is the worst of all."""
        for metric in (self.ranked_by, self.ranked_by + SELF_ENSEMBLE):
            if metric in image.scores:
                score = image.scores[metric]
                if math.isnan(score):
                    return -math.inf
                return -score if self._is_lower_better else score
        return math.inf  # a method without this metric has no say in the order

    def _row(self, name: str) -> GalleryRow:
        records = self.images[name]
        dark = self._find_input(records)
        reference = self._find_reference(records)

        results = []
        captioned = []
        for record in records:
            pixels = _scored_pixels(_result_file(record), record.image.picture_checksum)
            results.append(_shown_result(record, pixels))
            if pixels is not None:
                captioned.append((record.method, pixels))

        region = None
        zoomed = None
        if captioned:
            if dark is not None:
                captioned.insert(0, ("Input", dark))
            if reference is not None:
                captioned.append(("Reference", reference))
            region = self._zoom_region(name, [pixels for _, pixels in captioned])
            crops = [(caption, region.cut_from(pixels)) for caption, pixels in captioned]
            zoomed = data_url("png", contact_sheet(crops))
        return GalleryRow(name, _jpeg_url(dark), _jpeg_url(reference), results, region, zoomed)

    def _zoom_region(self, name: str, pictures: list[Pixels]) -> Region:
        """Return the region to enlarge. `pictures` start with the input and end with the reference, if at hand."""
        if name in self.zooms:
            left, top, side = self.zooms[name]
            return Region.from_pixels(pictures[0], left, top, side)
        return most_detailed(pictures[-1])

    def _find_input(self, records: list[MethodImage]) -> Pixels | None:
        """Return an image's input, from the first run whose data still has it unchanged."""
        for record in records:
            stored = self._find_stored(record.run, record.summary.inputs, record.image.source)
            pixels = _scored_pixels(stored, record.image.source_checksum)
            if pixels is not None:
                return pixels
        return None

    def _find_reference(self, records: list[MethodImage]) -> Pixels | None:
        """Return an image's reference, from the first run whose data still has it unchanged."""
        for record in records:
            stored = self._find_stored(record.run, record.summary.references, record.image.reference)
            pixels = _scored_pixels(stored, record.image.reference_checksum)
            if pixels is not None:
                return pixels
        return None

    def _find_stored(self, run: RunRecord, root: str | None, path: str | None) -> StoredImage | None:
        """Find an image by its key in an LMDB, or by the end of its path. Return None if it is no longer there."""
        if not root or not path:
            return None
        folder = run.working_directory / root
        if folder not in self._listings:
            self._listings[folder] = _images_by_path(folder)

        parts = PurePath(path).parts
        for start in range(len(parts)):  # the longest ending first
            ending = "/".join(parts[start:])
            if image := self._listings[folder].get(ending):
                return image
        return None


def _images_by_path(folder: Path) -> dict[str, StoredImage]:
    """Return a data set's images, by their LMDB keys or their paths inside the folder. One that is gone has none."""
    try:
        images, _ = list_images_below(folder)
    except CSDError, OSError:
        return {}
    by_path: dict[str, StoredImage] = {}
    for image in images:
        if isinstance(image, LmdbImage):
            by_path[image.path] = image
        else:
            by_path[Path(image.path).relative_to(folder).as_posix()] = image
    return by_path


def _result_file(record: MethodImage) -> StoredImage | None:
    """Return the picture that a run saved of its result, if that file is still there."""
    if not record.image.picture:
        return None
    file = record.run.folder / record.image.picture
    return FileImage(file.name, str(file), file) if file.is_file() else None


def _scored_pixels(image: StoredImage | None, checksum: int | None) -> Pixels | None:
    """Return the pixels that were scored, or None if they are gone. Earlier versions recorded no checksum."""
    if not image:
        return None
    try:
        stored_pixels = image.pixels()
    except CSDError:
        return None
    for bits in (ALL_BITS, *SENSOR_BITS):  # its set may have been scaled from fewer bits
        pixels = to_bytes(with_all_bits(stored_pixels, bits))
        if checksum is None or has_checksum(pixels, checksum):
            return pixels
    return None


def _shown_result(record: MethodImage, pixels: Pixels | None) -> ShownResult:
    is_lost = pixels is None and record.image.picture is not None
    return ShownResult(record.method, record.image.scores, _jpeg_url(pixels), is_lost)


def _jpeg_url(pixels: Pixels | None) -> str | None:
    """Return a picture as a small JPEG in a data URL, or None for no picture."""
    if pixels is None:
        return None
    small = shrunk(pixels, LONGEST_SIDE)
    _, jpeg = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))
    return data_url("jpeg", jpeg.tobytes())
