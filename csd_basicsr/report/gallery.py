"""The worst images of a data set, with their pictures ready to embed."""

import base64
import math
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import cv2
import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.pixels import shrunk, to_float
from csd_basicsr.runs.records import RunRecord
from csd_basicsr.storage.images import FileImage, LmdbImage, StoredImage, list_images

MOST_SHOWN, LONGEST_SIDE = 15, 640


class Result(NamedTuple):
    run: str
    scores: dict[str, float]
    before: str | None
    after: str | None


class Gallery(NamedTuple):
    data_set: str
    ranked_by: str | None
    total: int
    images: dict[str, list[Result]]


def galleries(runs: list[RunRecord]) -> Iterator[Gallery]:
    for data_set in dict.fromkeys(name for run in runs for name in run.summaries):
        scored = [(run, run.summaries[data_set]) for run in runs if data_set in run.summaries]
        metric, details = next(iter(scored[0][1]["metrics"].items()), (None, {"better": None}))
        ranked = _worst_first([summary for _, summary in scored], metric, -1 if details["better"] == "lower" else 1)
        images: dict[str, list[Result]] = {name: [] for name in ranked[:MOST_SHOWN]}
        for run, summary in scored:
            inputs = _inputs(run, summary)
            for name in images.keys() & summary["images"].keys():
                entry = summary["images"][name]
                result = _file(run.folder / entry["picture"]) if entry["picture"] else None
                source = inputs.get(entry["source"]) or inputs.get(PurePath(entry["source"]).name)
                images[name].append(Result(run.name, entry["scores"], _embedded(source), _embedded(result)))
        yield Gallery(data_set, metric, len(ranked), images)


def _worst_first(summaries: list[dict[str, Any]], metric: str | None, sign: int) -> list[str]:
    """By the worst score that any run gave the image. An undefined score is the worst of all."""
    merit: dict[str, float] = {}
    for summary in summaries:
        for name, entry in summary["images"].items():
            score = sign * entry["scores"].get(metric, sign * math.inf)
            merit[name] = min(merit.get(name, math.inf), -math.inf if math.isnan(score) else score)
    return sorted(merit, key=merit.__getitem__)


def _inputs(run: RunRecord, summary: dict[str, Any]) -> dict[str, StoredImage]:
    """By LMDB key or file name. Empty if the data set is no longer at hand."""
    try:
        images = list_images(run.working_directory / summary["inputs"])
    except (CSDError, OSError):
        return {}
    return {image.path if isinstance(image, LmdbImage) else PurePath(image.path).name: image for image in images}


def _file(path: Path) -> StoredImage | None:
    return FileImage(path.name, str(path), path) if path.is_file() else None


def _embedded(image: StoredImage | None) -> str | None:
    if image is None:
        return None
    pixels = shrunk(to_float(image.pixels()), LONGEST_SIDE)
    jpeg = cv2.imencode(".jpg", (255 * pixels.clip(0, 1)).round().astype(np.uint8), (cv2.IMWRITE_JPEG_QUALITY, 88))[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
