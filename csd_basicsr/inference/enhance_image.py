"""Enhancing one image file, with all of its frames."""

from collections.abc import Iterator

from csd_basicsr.inference.change import change_between, is_clearly_fine, is_fine, sample_of
from csd_basicsr.inference.claims import Claim
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.inference.outcomes import Outcome
from csd_basicsr.inference.side_by_side import side_by_side
from csd_basicsr.media.conversion import converted
from csd_basicsr.media.formats import ImageFormat, codec_for, detect_format, read_frames
from csd_basicsr.media.frames import Frame, has_coordinates, turned_back
from csd_basicsr.media.pixels import Pixels


def enhance_image(enhancer: Enhancer, claim: Claim, pixel_limit: int) -> Outcome:
    """Enhance a job's image and write its files. One that would hardly change is copied or left out instead."""
    job = claim.job
    with job.source.open("rb") as file:
        source_format = detect_format(file)
        frames = list(read_frames(file, pixel_limit))
    target = job.target_format if isinstance(job.target_format, ImageFormat) else source_format
    may_stay_unchanged = target is source_format or job.options.skip_fine

    if may_stay_unchanged and not claim.needs_comparison:
        change = fine_by_sample(enhancer, frames, job.options.min_change)
        if change is not None:
            return claim.finish_unchanged(change)

    changes = []
    for frame, result in enhanced_frames(enhancer, frames):
        changes.append(change_between(frame.pixels, result))
        if claim.needs_comparison and frame is frames[0]:
            claim.comparison = side_by_side(frame.pixels, result, frame.profile)
        frame.pixels = result
    change = max(changes)
    needs_nothing = is_fine(change, job.options.min_change, enhancer.scale)
    if needs_nothing and may_stay_unchanged:
        return claim.finish_unchanged(change)
    if not claim.needs_result:  # only its comparison was missing
        return claim.finish_written(change, needs_nothing)

    # Coordinates, in the metadata or in a sidecar, hold only for the pixels as they were stored.
    frames = [turned_back(frame) if job.companions.sidecars or has_coordinates(frame) else frame for frame in frames]
    if target is not source_format:
        frames = [converted(frames, target)]
    if job.options.quality:
        frames[0].info["quality"] = job.options.quality
    with claim.writing_result() as file:
        codec_for(target).write(frames, file)
    left_out = {name for frame in frames for name in frame.left_out}
    return claim.finish_written(change, needs_nothing, left_out)


def fine_by_sample(enhancer: Enhancer, frames: list[Frame], min_change: float) -> float | None:
    """Return how much the model changes a sample of the picture, if that shows the picture to be fine, or else None."""
    if len(frames) > 1 or not enhancer.acts_on_light:
        return None
    sample = sample_of(frames[0].pixels)
    if sample is None:
        return None
    change = change_between(sample, enhancer(sample, profile=frames[0].profile))
    return change if is_clearly_fine(change, min_change) else None


def enhanced_frames(enhancer: Enhancer, frames: list[Frame]) -> Iterator[tuple[Frame, Pixels]]:
    """Yield each frame with its result. Those of an animation get a steady exposure, and pages each their own."""
    enhance_steadily = enhancer.for_video(frames[0].profile)
    seconds = 0.0
    for frame in frames:
        if "duration" in frame.info:
            seconds += frame.info["duration"] / 1000
            yield frame, enhance_steadily(frame.pixels, seconds)
        else:
            yield frame, enhancer(frame.pixels, profile=frame.profile)
