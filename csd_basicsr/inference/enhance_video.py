"""Enhancing a clip frame by frame, while its other streams are copied."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tqdm import tqdm

from csd_basicsr.inference.claims import Claim
from csd_basicsr.inference.comparison import write_comparison
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.media.formats import VideoFormat
from csd_basicsr.media.video import VideoReader, opened
from csd_basicsr.media.video_writer import writing_video


def enhance_video(enhancer: Enhancer, claim: Claim, kind: VideoFormat) -> None:
    with opened(claim.source) as container:
        clip = VideoReader(container)
        frames, enhance = iter(clip), enhancer.for_video()
        first = next(frames)
        after = enhance(first.rgb, first.original.time)
        if claim.result:
            with (
                claim.result() as file,
                writing_video(file, kind, clip, first.original, after.shape) as writer,
                ThreadPoolExecutor(2) as codecs,
                tqdm(
                    total=clip.video.frames or None, initial=1, unit="frame", leave=False, delay=1, disable=None
                ) as bar,
            ):
                # While one frame is enhanced, the one after is read and the one before is written.
                coming, written = codecs.submit(next, frames, None), codecs.submit(writer.write, first, after)
                while frame := coming.result():
                    coming = codecs.submit(next, frames, None)
                    enhanced = enhance(frame.rgb, frame.original.time)
                    written.result()
                    written = codecs.submit(writer.write, frame, enhanced)
                    bar.update()
                written.result()
    if claim.comparison:
        turns = round(first.original.rotation / 90)
        write_comparison(np.rot90(first.rgb, turns), np.rot90(after, turns), claim.comparison)
