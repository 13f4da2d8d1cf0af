"""Enhancing a clip frame by frame, while its other streams are copied."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.files import writing
from csd_basicsr.inference.clips import ClipReader, ClipWriter, av
from csd_basicsr.inference.comparison import write_comparison
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.inference.jobs import CONTAINERS

# A file may be a playlist in disguise, which would make FFmpeg open other files or the network.
ONLY_CLIPS = {"format_whitelist": "mov,matroska,avi,mpegts"}


def enhance_video(
    enhancer: Enhancer, source: Path, result: Path | None, comparison: Path | None, progress: Callable[[int], object]
) -> None:
    """`progress` is told the number of frames, or 0 if that is unknown, after each of them."""
    try:
        with av.open(f"file:{source}", options=ONLY_CLIPS, metadata_errors="replace") as container:
            clip = ClipReader(container)
            items, head = iter(clip), list[Any]()
            while not (head and isinstance(head[-1], av.VideoFrame)):
                head.append(next(items))
            first, enhance = head[-1], enhancer.for_video()
            before = clip.rgb(first)
            after = enhancer(before)
            if result:
                with writing(result) as target, av.open(target, "w", CONTAINERS[source.suffix.lower()]) as output:
                    writer = ClipWriter(output, clip, first, after.shape)
                    for item in chain(head, items):
                        if isinstance(item, av.VideoFrame):
                            writer.encode(enhance(clip.rgb(item), item.time), item)
                            progress(clip.video.frames)
                        else:
                            writer.copy(item)
                    writer.finish()
    except (av.InvalidDataError, av.EOFError, av.ArgumentError) as error:
        raise CSDError("it is cut off, damaged or not a video") from error
    except av.FFmpegError as error:
        raise CSDError(f"FFmpeg says: {error.strerror}") from error
    if comparison:
        turns = round(first.rotation / 90)
        write_comparison(np.rot90(before, turns), np.rot90(after, turns), comparison)
