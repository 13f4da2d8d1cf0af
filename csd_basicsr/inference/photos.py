"""Enhancing one photo file."""

from itertools import accumulate
from pathlib import Path

from csd_basicsr.errors import CSDError
from csd_basicsr.files import writing
from csd_basicsr.inference.comparison import write_comparison
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.inference.formats import codec_of


def enhance_photo(enhancer: Enhancer, source: Path, result: Path | None, comparison: Path | None) -> None:
    codec = codec_of(source)
    try:
        photo = codec.read(source)
    except (CSDError, MemoryError):
        raise
    except Exception as error:  # damage surfaces as anything from SyntaxError to struct.error
        raise CSDError("it is cut off, damaged or not a picture") from error

    steady = enhancer.for_video()
    times = accumulate(frame.info.get("duration", 0) / 1000 for frame in photo.frames)
    for frame, seconds in zip(photo.frames, times, strict=True):
        enhanced = steady(frame.pixels, seconds) if "duration" in frame.info else enhancer(frame.pixels)
        if comparison and frame is photo.frames[0]:
            write_comparison(frame.pixels, enhanced, comparison, frame.info.get("icc_profile"))
        frame.pixels = enhanced
    if result:
        with writing(result) as file:
            codec.write(photo, file)
