"""Enhancing a clip frame by frame, while its other streams are copied."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tqdm import tqdm

from csd_basicsr.errors import CSDError
from csd_basicsr.inference.comparison import write_comparison
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.inference.jobs import Job
from csd_basicsr.media.formats import VideoFormat
from csd_basicsr.media.video import ANY_TEXT, VideoReader, VideoWriter, av
from csd_basicsr.storage.atomic import writing

# A file may be a playlist in disguise, which would make FFmpeg open other files or the network.
ONLY_CLIPS = {"format_whitelist": "mov,matroska,avi,mpegts"}


def enhance_video(enhancer: Enhancer, job: Job, kind: VideoFormat) -> None:
    try:
        with av.open(f"file:{job.source}", options=ONLY_CLIPS, **ANY_TEXT) as container:
            clip = VideoReader(container)
            frames, enhance = iter(clip), enhancer.for_video()
            first = next(frames)
            after = enhance(first.rgb, first.original.time)
            if job.result:
                with (
                    writing(job.result) as target,
                    av.open(target, "w", kind.muxer, **ANY_TEXT) as output,
                    ThreadPoolExecutor(2) as codecs,
                    tqdm(total=clip.video.frames or None, initial=1, unit="frame", leave=False, delay=1) as bar,
                ):
                    writer = VideoWriter(output, kind, clip, first.original, after.shape)
                    # While one frame is enhanced, the one after is read and the one before is written.
                    coming, written = codecs.submit(next, frames, None), codecs.submit(writer.write, first, after)
                    while frame := coming.result():
                        coming = codecs.submit(next, frames, None)
                        enhanced = enhance(frame.rgb, frame.original.time)
                        written.result()
                        written = codecs.submit(writer.write, frame, enhanced)
                        bar.update()
                    written.result()
                    writer.finish()
    except (av.InvalidDataError, av.EOFError, av.ArgumentError) as error:
        raise CSDError("it is cut off, damaged or not a video") from error
    except av.FFmpegError as error:
        raise CSDError(f"FFmpeg says: {error.strerror}") from error
    if job.comparison:
        turns = round(first.original.rotation / 90)
        write_comparison(np.rot90(first.rgb, turns), np.rot90(after, turns), job.comparison)
