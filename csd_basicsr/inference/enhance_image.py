"""Enhancing one image file, with all of its frames."""

from itertools import accumulate

from csd_basicsr.inference.comparison import write_comparison
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.inference.jobs import Job
from csd_basicsr.media.formats import codec_of, read_frames
from csd_basicsr.storage.atomic import writing


def enhance_image(enhancer: Enhancer, job: Job, pixel_limit: int) -> None:
    with job.source.open("rb") as file:
        codec, frames = codec_of(file), list(read_frames(file, pixel_limit))
    steady = enhancer.for_video()
    times = accumulate(frame.info.get("duration", 0) / 1000 for frame in frames)
    for frame, seconds in zip(frames, times, strict=True):
        enhanced = steady(frame.pixels, seconds) if "duration" in frame.info else enhancer(frame.pixels)
        if job.comparison and frame is frames[0]:
            write_comparison(frame.pixels, enhanced, job.comparison, frame.info.get("icc_profile"))
        frame.pixels = enhanced
    if job.result:
        with writing(job.result) as file:
            codec.write(frames, file)
