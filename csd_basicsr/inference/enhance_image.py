"""Enhancing one image file, with all of its frames."""

import math
from itertools import accumulate

from csd_basicsr.inference.claims import FINE, PLAINLY_FINE, Claim
from csd_basicsr.inference.comparison import change_between, sample_of, side_by_side
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.inference.outcomes import Outcome
from csd_basicsr.media.conversion import converted
from csd_basicsr.media.formats import ImageFormat, codec_for, format_of, read_frames
from csd_basicsr.media.frames import Frame, names_places, turned_back


def enhance_image(enhancer: Enhancer, claim: Claim, pixel_limit: int) -> Outcome:
    job = claim.job
    with job.source.open("rb") as file:
        own, frames = format_of(file), list(read_frames(file, pixel_limit))
    target = job.format if isinstance(job.format, ImageFormat) else own
    may_stay = target is own or job.request.skip_fine
    if may_stay and (change := _sampled_change(enhancer, frames, claim)) < PLAINLY_FINE:
        return claim.as_it_is(change)
    change = max(_enhanced(enhancer, frames, claim))
    if (is_fine := change < FINE and enhancer.scale == 1) and may_stay:
        return claim.as_it_is(change)
    if not claim.needs_result:
        return claim.written(change, (), is_fine)

    frames = [turned_back(frame) if job.companions.sidecars or names_places(frame) else frame for frame in frames]
    frames = frames if target is own else [converted(frames, target)]
    if job.request.quality:
        frames[0].info["quality"] = job.request.quality
    with claim.result() as file:
        codec_for(target).write(frames, file)
    return claim.written(change, set().union(*(frame.left_out for frame in frames)), is_fine)


def _sampled_change(enhancer: Enhancer, frames: list[Frame], claim: Claim) -> float:
    """Infinite where a sample cannot tell."""
    if len(frames) > 1 or claim.needs_comparison or not enhancer.acts_on_light:
        return math.inf
    sample = sample_of(frames[0].pixels)
    return math.inf if sample is None else change_between(sample, enhancer(sample, profile=frames[0].profile))


def _enhanced(enhancer: Enhancer, frames: list[Frame], claim: Claim) -> list[float]:
    """Replace each frame's pixels, and return how much they changed."""
    steady, changes = enhancer.for_video(frames[0].profile), []
    times = accumulate(frame.info.get("duration", 0) / 1000 for frame in frames)
    for frame, seconds in zip(frames, times, strict=True):
        before = frame.pixels
        frame.pixels = steady(before, seconds) if "duration" in frame.info else enhancer(before, profile=frame.profile)
        changes.append(change_between(before, frame.pixels))
        if claim.needs_comparison and frame is frames[0]:
            claim.comparison = side_by_side(before, frame.pixels, frame.profile)
    return changes
