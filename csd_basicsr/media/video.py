"""Reading a clip with PyAV, as RGB frames with their times, and refusing one that is damaged."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
import av.filter
import cv2
import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.frames import HDR_TRANSFERS, check_size
from csd_basicsr.media.pixels import Pixels

# A file may be a playlist in disguise, which would make FFmpeg open other files or the network.
ONLY_CLIPS = {"format_whitelist": "mov,matroska,avi,mpegts"}
MOST_STILLS = 10  # in a track beside the clip, such as a phone's best shots
LEFT_OUT_TRACKS = {"video": "still pictures", "data": "data tracks"}
LEFT_OUT_DATA = {
    "DOVI_METADATA": "Dolby Vision",
    "DYNAMIC_HDR_PLUS": "HDR10+",
    "MASTERING_DISPLAY_METADATA": "mastering display",
    "SPHERICAL": "360-degree projection",
}
UNSPECIFIED = 2
MISSING_SECONDS = 0.5  # a header may overstate a whole clip's length by this much
# FFmpeg's fast conversion to RGB comes out a level too dark, which the gain would magnify.
Interpolation = av.video.reformatter.Interpolation
EXACT = Interpolation.BILINEAR | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND


class VideoFrame(NamedTuple):
    original: Any
    rgb: Pixels
    packets: list[Any]  # of sound and subtitles, since the frame before


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (av.InvalidDataError, av.EOFError, av.ArgumentError) as error:
        raise CSDError("it is cut off, damaged or not a video") from error
    except av.FFmpegError as error:
        raise CSDError(f"FFmpeg cannot read it: {error.strerror}") from error


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    with _as_damage():
        container = av.open(f"file:{path}", options=ONLY_CLIPS | {"export_xmp": "1"})
    with container:
        yield container


def _check_container(path: Path) -> None:
    """Matroska's reader skips what is missing, and only logs it. Nothing is decoded, so that takes moments."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as logs, opened(path) as container, _as_damage():
            deque(container.demux(), maxlen=0)
    finally:
        av.logging.set_level(level)
    if complaint := next((message for _, name, message in logs if "matroska" in name), None):
        raise CSDError(f"it is cut off or damaged ({complaint.strip()})")


class VideoReader:
    """Yields frames, after which `packets` has what follows the last."""

    def __init__(self, container: Any) -> None:
        streams, cover = container.streams, av.stream.Disposition.attached_pic
        videos = [stream for stream in streams.video if not stream.disposition & cover]
        longest = max((stream.frames for stream in videos), default=0)
        videos = [stream for stream in videos if not 0 < stream.frames <= min(MOST_STILLS, longest / 2)]
        if len(videos) != 1:
            raise CSDError(f"it has {len(videos)} video streams, and there must be one")
        self.container, self.video = container, videos[0]
        unkept = (stream for stream in streams if stream is not self.video)
        self.left_out = {LEFT_OUT_TRACKS[stream.type] for stream in unkept if stream.type in LEFT_OUT_TRACKS}
        self.others = [stream for stream in streams if stream.type in ("audio", "subtitle", "attachment")]
        decoder = self.video.codec_context
        if decoder is None:
            raise CSDError("FFmpeg has no decoder for its video")
        check_size(decoder.width * decoder.height)
        if "matroska" in container.format.name:
            _check_container(Path(container.name.removeprefix("file:")))
        self.size: tuple[int, int] | None = None
        decoder.thread_type = "AUTO"
        self.convert = partial(av.video.reformatter.VideoReformatter().reformat, interpolation=EXACT)
        self.packets: list[Any] = []

    def __iter__(self) -> Iterator[VideoFrame]:
        with _as_damage():
            for frame in self._progressive(self._frames()):
                before, self.packets = self.packets, []
                yield VideoFrame(frame, self._rgb(frame), before)

    def _progressive(self, frames: Iterator[Any]) -> Iterator[Any]:
        """A network would mix the two fields of an interlaced frame, and so would a progressive encoder."""
        for frame in frames:
            if frame.interlaced_frame:
                self.left_out.add("interlacing")
                yield from _deinterlaced(frame, frames)
            else:
                yield frame

    def _frames(self) -> Iterator[Any]:
        next_pts, last_pts, end, packets = None, -math.inf, 0, 0
        usual_duration = round(1 / (self.video.guessed_rate or 25) / self.video.time_base)
        for packet in self.container.demux():
            if packet.is_corrupt:
                raise CSDError("it is cut off or damaged")
            if (start := packet.dts if packet.pts is None else packet.pts) is not None:
                end = max(end, (start + (packet.duration or 0)) * packet.time_base)
            if packet.stream is self.video:
                packets += packet.size > 0
                for frame in packet.decode():
                    self._check(frame)
                    if frame.pts is None or frame.pts <= last_pts:  # AVI stores no times, and guesses go wrong
                        frame.pts = next_pts or 0
                    last_pts = frame.pts
                    frame.time_base, next_pts = self.video.time_base, frame.pts + (frame.duration or usual_duration)
                    yield frame
            elif packet.size and packet.stream in self.others:
                self.packets.append(packet)
        promised = (self.container.duration or 0) / av.time_base
        if self.container.format.name == "avi":  # FFmpeg scales its duration down to what is left of the file
            promised = self.video.frames * self.video.time_base
        indexed = len(self.video.index_entries) if "mp4" in self.container.format.name else 0
        if next_pts is None or packets < indexed or end < promised - MISSING_SECONDS:
            raise CSDError("it is cut off")

    def _check(self, frame: Any) -> None:
        if "DOVI_METADATA" in frame.side_data and frame.color_trc == UNSPECIFIED:
            raise CSDError("it is Dolby Vision without an HLG, PQ or SDR picture under it; convert it first")
        self.left_out |= {name for key, name in LEFT_OUT_DATA.items() if key in frame.side_data}
        if frame.is_corrupt:
            raise CSDError("it is damaged")
        self.size = self.size or (frame.width, frame.height)
        if (frame.width, frame.height) != self.size:
            sizes = "{}x{} to {}x{}".format(*self.size, frame.width, frame.height)
            raise CSDError(f"its size changes from {sizes} at {frame.time or 0:.2f} s; split it there")

    def _rgb(self, frame: Any) -> Pixels:
        """By way of planes: FFmpeg's exact conversion to packed RGB is slower, and wrong at 16 bits."""
        layout, dtype = ("gbrp16le", "<u2") if is_deep(frame) else ("gbrp", "u1")
        frame = self.convert(frame, format=layout, src_color_range=frame.color_range)
        green, blue, red = (np.frombuffer(plane, dtype).reshape(frame.height, -1) for plane in frame.planes)
        return cv2.merge([red, green, blue])[:, : frame.width]


def _deinterlaced(first: Any, others: Iterator[Any]) -> Iterator[Any]:
    """One frame for each, at its time."""
    graph, waiting = av.filter.Graph(), deque[tuple[int, int]]()
    source = graph.add_buffer(width=first.width, height=first.height, format=first.format, time_base=first.time_base)
    graph.link_nodes(
        source, graph.add("bwdif", "mode=send_frame:deint=interlaced"), graph.add("buffersink")
    ).configure()
    for frame in chain([first], others, [None]):
        waiting += [(frame.pts, frame.duration)] if frame else []
        graph.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while whole := graph.pull():
                (whole.pts, whole.duration), whole.time_base = waiting.popleft(), first.time_base
                yield whole


def is_deep(frame: Any) -> bool:
    return frame.format.components[0].bits > 8 or frame.color_trc in HDR_TRANSFERS
