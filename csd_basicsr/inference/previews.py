"""Finding out what `enhance` would do to each file, without writing a result."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from csd_basicsr.inference.batch import run_tasks
from csd_basicsr.inference.change import change_between, is_fine
from csd_basicsr.inference.enhance_image import enhanced_frames, fine_by_sample
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.inference.file_lists import line_for
from csd_basicsr.inference.outcomes import Outcome
from csd_basicsr.inference.side_by_side import opaque
from csd_basicsr.media.colour_spaces import colour_space_of
from csd_basicsr.media.formats import is_video, read_frames
from csd_basicsr.media.pixels import Pixels, shrunk, to_bytes, to_float, without_lone_channel

LONGEST_SIDE = 480
WEBP_QUALITY = 75
WEBP_EFFORT = 2  # of 6; more takes much longer, and saves little


class Candidate(NamedTuple):
    """A photo or clip, and the name that its result would have."""

    source: Path
    name: Path


class Preview(NamedTuple):
    """A file that would change, with small WebP pictures of before and after."""

    source: Path
    name: Path
    line: str | None  # for a list of files, unless its path cannot stand on one line
    change: float  # in grey levels, on average
    before: bytes
    after: bytes
    size: tuple[int, int]  # the width and the height of `before`


def preview_all(enhancer: Enhancer, pictures: dict[Path, Path], min_change: float) -> Iterator[Preview | Outcome]:
    """Yield a preview of each file that would change, and the outcome of each that is fine or cannot be read."""
    candidates = [Candidate(source, name) for source, name in pictures.items()]
    return run_tasks(partial(_preview, enhancer, min_change), candidates)


def _preview(enhancer: Enhancer, min_change: float, candidate: Candidate, pixel_limit: int) -> Preview | Outcome:
    if is_video(candidate.source):
        preview = _preview_clip(enhancer, min_change, candidate)
    else:
        preview = _preview_image(enhancer, min_change, candidate, pixel_limit)
    return preview or Outcome(candidate.source, "fine")


def _preview_image(enhancer: Enhancer, min_change: float, candidate: Candidate, pixel_limit: int) -> Preview | None:
    """Show the frame or page that changes most, since that decides whether the file is fine."""
    with candidate.source.open("rb") as file:
        frames = list(read_frames(file, pixel_limit))
    if fine_by_sample(enhancer, frames, min_change) is not None:
        return None
    preview = None
    for frame, result in enhanced_frames(enhancer, frames):
        change = change_between(frame.pixels, result)
        is_largest = preview is None or change > preview.change
        if is_largest and not is_fine(change, min_change, enhancer.scale):
            preview = _preview_of(candidate, change, frame.pixels, result, frame.profile)
    return preview


def _preview_clip(enhancer: Enhancer, min_change: float, candidate: Candidate) -> Preview | None:
    """Show the first frame that is not fine, which spares enhancing the rest."""
    from csd_basicsr.inference.enhance_video import as_played, enhancing_clip, fine_by_samples  # PyAV is slow to import

    if fine_by_samples(enhancer, candidate.source, min_change) is not None:
        return None
    with enhancing_clip(enhancer, candidate.source) as (_, frames):
        for frame, result in frames:
            change = change_between(frame.rgb, result)
            if not is_fine(change, min_change, enhancer.scale):
                return _preview_of(candidate, change, as_played(frame.rgb, frame), as_played(result, frame), None)
    return None


def _preview_of(candidate: Candidate, change: float, before: Pixels, after: Pixels, profile: bytes | None) -> Preview:
    small_before = _small_srgb(before, profile)
    small_after = _small_srgb(after, profile)
    return Preview(
        source=candidate.source,
        name=candidate.name,
        line=line_for(candidate.source, candidate.name),
        change=change,
        before=_as_webp(small_before),
        after=_as_webp(small_after),
        size=small_before.size,
    )


def _small_srgb(pixels: Pixels, profile: bytes | None) -> Image.Image:
    """Shrink a picture and convert it to sRGB, since its profile could take more room than its pixels."""
    floats = opaque(shrunk(np.atleast_3d(pixels), LONGEST_SIDE))
    if space := colour_space_of(profile):
        floats = space.with_srgb_primaries(to_float(space.with_srgb_curve(floats)))
    return Image.fromarray(without_lone_channel(to_bytes(floats)))


def _as_webp(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "WEBP", quality=WEBP_QUALITY, method=WEBP_EFFORT)
    return file.getvalue()
