"""The worst images of a data set, with their pictures ready to embed."""

import base64
import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

import cv2

from csd_basicsr.errors import CSDError
from csd_basicsr.media.bit_depth import ALL_BITS, SENSOR_BITS, with_all_bits
from csd_basicsr.media.pixels import Pixels, shrunk, to_bytes
from csd_basicsr.report.grouping import DataSet, Method
from csd_basicsr.report.zoom import Region, most_detailed, strip
from csd_basicsr.runs.checksums import has_checksum
from csd_basicsr.runs.records import RunRecord
from csd_basicsr.runs.summaries import SELF_ENSEMBLE, ImageRecord, Summary
from csd_basicsr.storage.images import FileImage, LmdbImage, StoredImage, list_images_below

MOST_SHOWN, LONGEST_SIDE = 15, 640
Zooms = dict[str, tuple[int, ...]]  # by an image's name: left, top and side, in its pixels


class Result(NamedTuple):
    method: str
    scores: dict[str, float]
    picture: str | None
    is_lost: bool  # its file was replaced or removed after it was scored


class Scene(NamedTuple):
    name: str
    before: str | None
    reference: str | None
    results: list[Result]
    region: Region | None
    zoomed: str | None


class Entry(NamedTuple):
    method: str
    run: RunRecord
    summary: Summary
    image: ImageRecord


class Gallery:
    """Of a method's seeds it shows the first."""

    def __init__(self, data_set: DataSet, methods: list[Method], zooms: Zooms) -> None:
        self.name, self.zooms = data_set.name, zooms
        self.listings: dict[Path, dict[str, StoredImage]] = {}
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        self.names: dict[int | None, list[str]] = defaultdict(list)  # by the checksum of an input or a reference
        for title, (run, *_) in methods:
            for name, image in (summary.images if (summary := data_set.of(run)) else {}).items():
                assert summary
                self.entries[self._known_as(name, image, run)].append(Entry(title, run, summary, image))
        metric, details = next(iter(data_set.summaries[0][1].metrics.items()), ("", {"better": None}))
        self.ranked_by, self.sign = metric.removesuffix(SELF_ENSEMBLE), -1 if details["better"] == "lower" else 1

    def _known_as(self, name: str, image: ImageRecord, run: RunRecord) -> str:
        """Runs may call one image by different names, and several images may have one reference."""
        checksums = list(filter(None, (image.source_checksum, image.reference_checksum)))
        alike = next(filter(None, map(self.names.get, checksums)), [])
        free = [other for other in alike if all(entry.run is not run for entry in self.entries[other])]
        known = free[0] if free and name not in free else name
        for checksum in checksums:
            self.names[checksum].append(known)
        return known

    def scenes(self) -> list[Scene]:
        """Those with a chosen zoom, and then by the worst score that any method got."""
        ranked = sorted(
            self.entries, key=lambda name: (name not in self.zooms, min(map(self._merit, self.entries[name])))
        )
        return [self._scene(name) for name in ranked[: max(MOST_SHOWN, len(self.zooms.keys() & self.entries.keys()))]]

    def _merit(self, entry: Entry) -> float:
        """An undefined score is the worst of all."""
        scores = entry.image.scores
        score = self.sign * scores.get(self.ranked_by, scores.get(self.ranked_by + SELF_ENSEMBLE, self.sign * math.inf))
        return -math.inf if math.isnan(score) else score

    def _scene(self, name: str) -> Scene:
        entries = self.entries[name]
        before = _first_unchanged(map(self._input, entries))
        reference = _first_unchanged(map(self._reference, entries))
        results = [(each, _unchanged(_saved(each), each.image.picture_checksum)) for each in entries]
        captioned = [("Input", before), *((each.method, pixels) for each, pixels in results), ("Reference", reference)]
        present = [(caption, pixels) for caption, pixels in captioned if pixels is not None]
        region = zoomed = None
        if any(pixels is not None for _, pixels in results):
            chosen = self.zooms.get(name)
            region = Region.at(present[0][1], *chosen) if chosen else most_detailed(present[-1][1])
            zoomed = _address("png", strip([(caption, region.cut_from(pixels)) for caption, pixels in present]))
        shown = [_result(each, pixels) for each, pixels in results]
        return Scene(name, _embedded(before), _embedded(reference), shown, region, zoomed)

    def _input(self, entry: Entry) -> Pixels | None:
        stored = self._stored(entry.run, entry.summary.inputs, entry.image.source)
        return _unchanged(stored, entry.image.source_checksum)

    def _reference(self, entry: Entry) -> Pixels | None:
        stored = self._stored(entry.run, entry.summary.references, entry.image.reference)
        return _unchanged(stored, entry.image.reference_checksum)

    def _stored(self, run: RunRecord, root: str | None, path: str | None) -> StoredImage | None:
        """By its key in an LMDB, or by the end of its path. None if the data set is no longer at hand."""
        if not (root and path):
            return None
        if (folder := run.working_directory / root) not in self.listings:
            self.listings[folder] = _listing(folder)
        parts = PurePath(path).parts
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        return next(filter(None, map(self.listings[folder].get, endings)), None)


def _listing(folder: Path) -> dict[str, StoredImage]:
    try:
        images, _ = list_images_below(folder)
    except CSDError, OSError:
        return {}
    return {
        image.path if isinstance(image, LmdbImage) else Path(image.path).relative_to(folder).as_posix(): image
        for image in images
    }


def _saved(entry: Entry) -> StoredImage | None:
    file = entry.run.folder / (entry.image.picture or "")
    return FileImage(file.name, str(file), file) if file.is_file() else None


def _unchanged(image: StoredImage | None, recorded: int | None) -> Pixels | None:
    """Return the pixels that were scored, or None if they are gone. Earlier versions recorded no checksum."""
    try:
        pixels = image.pixels() if image else None
    except CSDError:
        return None
    if pixels is None:
        return None
    # Its set may have been scaled from fewer bits.
    readings = (to_bytes(with_all_bits(pixels, bits)) for bits in (ALL_BITS, *SENSOR_BITS))
    return next((each for each in readings if recorded is None or has_checksum(each, recorded)), None)


def _first_unchanged(pictures: Iterable[Pixels | None]) -> Pixels | None:
    return next((pixels for pixels in pictures if pixels is not None), None)


def _result(entry: Entry, pixels: Pixels | None) -> Result:
    is_lost = pixels is None and entry.image.picture is not None
    return Result(entry.method, entry.image.scores, _embedded(pixels), is_lost)


def _embedded(pixels: Pixels | None) -> str | None:
    if pixels is None:
        return None
    return _address(
        "jpeg", cv2.imencode(".jpg", shrunk(pixels, LONGEST_SIDE), (cv2.IMWRITE_JPEG_QUALITY, 88))[1].tobytes()
    )


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
