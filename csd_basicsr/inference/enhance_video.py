"""Enhancing a clip frame by frame, while its other streams are copied."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from statistics import fmean

import numpy as np
from tqdm import tqdm

from csd_basicsr.inference.claims import FINE, PLAINLY_FINE, Claim
from csd_basicsr.inference.comparison import change_between, sample_of, side_by_side
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.inference.outcomes import Outcome
from csd_basicsr.media.formats import VideoFormat, format_named
from csd_basicsr.media.frames import HDR_TRANSFERS
from csd_basicsr.media.hdr import within_hdr
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.media.video import VideoFrame, VideoReader, opened
from csd_basicsr.media.video_writer import writing_video

Enhanced = Iterator[tuple[VideoFrame, Pixels]]


def enhance_video(enhancer: Enhancer, claim: Claim, own: VideoFormat) -> Outcome:
    """A first pass, which encodes nothing, ends at the first frame that needs help."""
    job, changes = claim.job, []
    target = job.format if isinstance(job.format, VideoFormat) else own
    may_stay = target is format_named(job.source) or job.request.skip_fine
    if may_stay and (change := _sampled_change(enhancer, claim)) < PLAINLY_FINE:
        return claim.as_it_is(change)
    with _enhancing(enhancer, claim) as (_, frames):
        first, after = next(frames)
        for frame, enhanced in chain([(first, after)], frames):
            changes.append(change_between(frame.rgb, enhanced))
            if not (is_fine := changes[-1] < FINE and enhancer.scale == 1):
                break
    if claim.needs_comparison:
        turns = round(first.original.rotation / 90)
        claim.comparison = side_by_side(np.rot90(first.rgb, turns), np.rot90(after, turns))
    if is_fine and may_stay:
        return claim.as_it_is(round(fmean(changes), 2))
    if claim.needs_result:
        return claim.written(*_write(enhancer, claim, target), is_fine)
    return claim.written(changes[-1], (), is_fine)


def _sampled_change(enhancer: Enhancer, claim: Claim) -> float:
    """The mean over all frames. Infinite as soon as one may need help, and where samples cannot tell."""
    if claim.needs_comparison or not enhancer.acts_on_light:
        return math.inf
    steady, changes = enhancer.for_video(), []
    with _reading(claim) as (_, frames):
        for frame in frames:
            if (sample := sample_of(frame.rgb)) is None:
                return math.inf
            changes.append(change_between(sample, _enhanced(steady, frame._replace(rgb=sample))))
            if changes[-1] >= PLAINLY_FINE:
                return math.inf
    return round(fmean(changes), 2)


def _write(enhancer: Enhancer, claim: Claim, kind: VideoFormat) -> tuple[float, set[str]]:
    with _enhancing(enhancer, claim) as (clip, frames), claim.result() as file:
        first, after = next(frames)
        with writing_video(file, kind, clip, first.original, after.shape) as writer, ThreadPoolExecutor(1) as encoder:
            written, changes = encoder.submit(writer.write, first, after), [change_between(first.rgb, after)]
            for frame, enhanced in frames:  # meanwhile, the one before is written
                changes.append(change_between(frame.rgb, enhanced))
                written.result()
                written = encoder.submit(writer.write, frame, enhanced)
            written.result()
    return round(fmean(changes), 2), clip.left_out


@contextmanager
def _enhancing(enhancer: Enhancer, claim: Claim) -> Iterator[tuple[VideoReader, Enhanced]]:
    with _reading(claim) as (clip, frames):
        steady = enhancer.for_video()
        yield clip, ((frame, _enhanced(steady, frame)) for frame in frames)


@contextmanager
def _reading(claim: Claim) -> Iterator[tuple[VideoReader, Iterable[VideoFrame]]]:
    with opened(claim.job.source) as container, ThreadPoolExecutor(1) as decoder:
        clip = VideoReader(container)
        frames, total = _read_ahead(iter(clip), decoder), clip.video.frames or None
        with tqdm(frames, total=total, unit="frame", leave=False, delay=1, disable=None) as counted:
            yield clip, counted


def _read_ahead(frames: Iterator[VideoFrame], decoder: ThreadPoolExecutor) -> Iterable[VideoFrame]:
    coming = decoder.submit(next, frames, None)
    while frame := coming.result():
        coming = decoder.submit(next, frames, None)
        yield frame


def _enhanced(steady: Callable[[Pixels, float], Pixels], frame: VideoFrame) -> Pixels:
    if (transfer := frame.original.color_trc) in HDR_TRANSFERS:
        return within_hdr(lambda sdr: steady(sdr, frame.original.time), frame.rgb, transfer)
    return steady(frame.rgb, frame.original.time)
