"""Enhancing a clip frame by frame, while its other streams are copied."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from statistics import fmean

import numpy as np
from tqdm import tqdm

from csd_basicsr.inference.change import change_between, is_clearly_fine, is_fine, sample_of
from csd_basicsr.inference.claims import Claim
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.inference.outcomes import Outcome
from csd_basicsr.inference.side_by_side import side_by_side
from csd_basicsr.media.formats import VideoFormat
from csd_basicsr.media.hdr import HDR_TRANSFERS, enhance_hdr
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.media.video import DecodedFrame, VideoReader, open_clip
from csd_basicsr.media.video_writer import writing_video

type EnhancedFrames = Iterator[tuple[DecodedFrame, Pixels]]  # each frame, with its result


def enhance_video(enhancer: Enhancer, claim: Claim, source_format: VideoFormat) -> Outcome:
    """Enhance a job's clip and write its files. One that would hardly change is copied or left out instead.

    Up to three passes read the clip: one over samples, one over whole frames, and one that encodes. The first two end
    at the first frame that is not fine, so a dark clip spends little time in them.
    """
    job = claim.job
    target = job.target_format if isinstance(job.target_format, VideoFormat) else source_format
    may_stay_unchanged = target is source_format or job.options.skip_fine

    if may_stay_unchanged and not claim.needs_comparison:
        change = fine_by_samples(enhancer, job.source, job.options.min_change)
        if change is not None:
            return claim.finish_unchanged(change)

    changes = _changes_while_fine(enhancer, claim)
    needs_nothing = is_fine(changes[-1], job.options.min_change, enhancer.scale)
    if needs_nothing and may_stay_unchanged:
        return claim.finish_unchanged(_mean_change(changes))
    if not claim.needs_result:  # only its comparison was missing
        return claim.finish_written(changes[-1], needs_nothing)

    change, left_out = _write_result(enhancer, claim, target)
    return claim.finish_written(change, needs_nothing, left_out)


def fine_by_samples(enhancer: Enhancer, clip: Path, min_change: float) -> float | None:
    """Return the mean change of a sample of each frame, or None as soon as samples cannot show that all are fine."""
    if not enhancer.acts_on_light:
        return None
    enhance_steadily = enhancer.for_video()
    changes = []
    with _reading(clip) as (_, frames):
        for frame in frames:
            sample = sample_of(frame.rgb)
            if sample is None:
                return None
            change = change_between(sample, _enhance_frame(enhance_steadily, frame._replace(rgb=sample)))
            if not is_clearly_fine(change, min_change):
                return None
            changes.append(change)
    return _mean_change(changes)


def _changes_while_fine(enhancer: Enhancer, claim: Claim) -> list[float]:
    """Return each frame's change, up to and including the first that is not fine.

    If the claim needs a comparison, it gets one of the clip's first frame.
    """
    changes = []
    with enhancing_clip(enhancer, claim.job.source) as (_, frames):
        first, first_result = next(frames)
        for frame, result in chain([(first, first_result)], frames):
            changes.append(change_between(frame.rgb, result))
            if not is_fine(changes[-1], claim.job.options.min_change, enhancer.scale):
                break
    if claim.needs_comparison:
        claim.comparison = side_by_side(as_played(first.rgb, first), as_played(first_result, first))
    return changes


def _write_result(enhancer: Enhancer, claim: Claim, target: VideoFormat) -> tuple[float, set[str]]:
    """Enhance and encode every frame. Return the mean change, and the names of what the result lacks."""
    with enhancing_clip(enhancer, claim.job.source) as (clip, frames), claim.writing_result() as file:
        first, first_result = next(frames)
        with (
            writing_video(file, target, clip, first.original, first_result.shape) as writer,
            ThreadPoolExecutor(1) as encoder,
        ):
            # Each frame is encoded while the next one is enhanced.
            encoding = encoder.submit(writer.write, first, first_result)
            changes = [change_between(first.rgb, first_result)]
            for frame, result in frames:
                changes.append(change_between(frame.rgb, result))
                encoding.result()
                encoding = encoder.submit(writer.write, frame, result)
            encoding.result()
    return _mean_change(changes), clip.left_out


def as_played(pixels: Pixels, frame: DecodedFrame) -> Pixels:
    """Turn a frame's pixels, or its result, as a player would."""
    return np.rot90(pixels, round(frame.original.rotation / 90))


def _mean_change(changes: list[float]) -> float:
    return round(fmean(changes), 2)


@contextmanager
def enhancing_clip(enhancer: Enhancer, path: Path) -> Iterator[tuple[VideoReader, EnhancedFrames]]:
    """Open a clip, and yield it with its frames, which are enhanced as they are asked for."""
    with _reading(path) as (clip, frames):
        enhance_steadily = enhancer.for_video()
        yield clip, ((frame, _enhance_frame(enhance_steadily, frame)) for frame in frames)


@contextmanager
def _reading(path: Path) -> Iterator[tuple[VideoReader, Iterable[DecodedFrame]]]:
    """Open a clip, and yield it with its frames, which another thread decodes and a progress bar counts."""
    with open_clip(path) as container, ThreadPoolExecutor(1) as decoder:
        clip = VideoReader(container)
        frames = _read_ahead(iter(clip), decoder)
        total = clip.video.frames or None  # not every container says
        with tqdm(frames, total=total, unit="frame", leave=False, delay=1, disable=None) as counted_frames:
            yield clip, counted_frames


def _read_ahead(frames: Iterator[DecodedFrame], decoder: ThreadPoolExecutor) -> Iterable[DecodedFrame]:
    """Yield each frame while the next one is being decoded."""
    next_frame = decoder.submit(next, frames, None)
    while frame := next_frame.result():
        next_frame = decoder.submit(next, frames, None)
        yield frame


def _enhance_frame(enhance_steadily: Callable[[Pixels, float], Pixels], frame: DecodedFrame) -> Pixels:
    def enhance(pixels: Pixels) -> Pixels:
        return enhance_steadily(pixels, frame.seconds)

    transfer = frame.original.color_trc
    if transfer in HDR_TRANSFERS:
        return enhance_hdr(enhance, frame.rgb, transfer)
    return enhance(frame.rgb)
