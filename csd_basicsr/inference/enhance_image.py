"""Enhancing one image file, with all of its frames."""

from csd_basicsr.inference.change import FINE_CHANGE, FINE_SAMPLE_CHANGE, change_between, sample_of
from csd_basicsr.inference.claims import Claim
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.inference.outcomes import Outcome
from csd_basicsr.inference.side_by_side import side_by_side
from csd_basicsr.media.conversion import converted
from csd_basicsr.media.formats import ImageFormat, codec_for, detect_format, read_frames
from csd_basicsr.media.frames import Frame, has_coordinates, turned_back


def enhance_image(enhancer: Enhancer, claim: Claim, pixel_limit: int) -> Outcome:
    """Enhance a job's image and write its files. One that would hardly change is copied or left out instead."""
    job = claim.job
    with job.source.open("rb") as file:
        source_format = detect_format(file)
        frames = list(read_frames(file, pixel_limit))
    target = job.target_format if isinstance(job.target_format, ImageFormat) else source_format
    may_stay_unchanged = target is source_format or job.options.skip_fine

    if may_stay_unchanged:
        change = _change_of_sample(enhancer, frames, claim)
        if change is not None and change < FINE_SAMPLE_CHANGE:
            return claim.finish_unchanged(change)

    change = _enhance_in_place(enhancer, frames, claim)
    is_fine = change < FINE_CHANGE and enhancer.scale == 1
    if is_fine and may_stay_unchanged:
        return claim.finish_unchanged(change)
    if not claim.needs_result:  # only its comparison was missing
        return claim.finish_written(change, is_fine)

    # Coordinates, in the metadata or in a sidecar, hold only for the pixels as they were stored.
    frames = [turned_back(frame) if job.companions.sidecars or has_coordinates(frame) else frame for frame in frames]
    if target is not source_format:
        frames = [converted(frames, target)]
    if job.options.quality:
        frames[0].info["quality"] = job.options.quality
    with claim.writing_result() as file:
        codec_for(target).write(frames, file)
    left_out = {name for frame in frames for name in frame.left_out}
    return claim.finish_written(change, is_fine, left_out)


def _change_of_sample(enhancer: Enhancer, frames: list[Frame], claim: Claim) -> float | None:
    """Return how much the model changes a sample of the picture, or None where a sample cannot stand in for it."""
    if len(frames) > 1 or claim.needs_comparison or not enhancer.acts_on_light:
        return None
    sample = sample_of(frames[0].pixels)
    if sample is None:
        return None
    return change_between(sample, enhancer(sample, profile=frames[0].profile))


def _enhance_in_place(enhancer: Enhancer, frames: list[Frame], claim: Claim) -> float:
    """Replace each frame's pixels, give the claim its comparison if it needs one, and return the largest change."""
    enhance_steadily = enhancer.for_video(frames[0].profile)
    seconds = 0.0
    changes = []
    for frame in frames:
        before = frame.pixels
        if "duration" in frame.info:  # it is part of an animation, and not a page
            seconds += frame.info["duration"] / 1000
            frame.pixels = enhance_steadily(before, seconds)
        else:
            frame.pixels = enhancer(before, profile=frame.profile)
        changes.append(change_between(before, frame.pixels))
        if claim.needs_comparison and frame is frames[0]:
            claim.comparison = side_by_side(before, frame.pixels, frame.profile)
    return max(changes)
