"""Reading a clip with PyAV, as RGB frames with their times, and refusing one that is damaged."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, cast

import av
import av.filter
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Interpolation, VideoReformatter

from csd_basicsr.errors import CSDError
from csd_basicsr.media.colour_spaces import UNSPECIFIED
from csd_basicsr.media.frames import check_size
from csd_basicsr.media.hdr import HDR_TRANSFERS
from csd_basicsr.media.pixels import Pixels

OPEN_OPTIONS = {
    # A file may be a playlist in disguise, which would make FFmpeg open other files or the network.
    "format_whitelist": "mov,matroska,avi,mpegts",
    "export_xmp": "1",
}
MOST_STILLS = 10  # in a track beside the clip, such as a phone's best shots
COPIED_TRACKS = ("audio", "subtitle", "attachment")
# The other kinds of track, and the frames' side data, that a result cannot keep, each with its name for users.
LEFT_OUT_TRACKS = {"video": "still pictures", "data": "data tracks"}
LEFT_OUT_SIDE_DATA = {
    "DOVI_METADATA": "Dolby Vision",
    "DYNAMIC_HDR_PLUS": "HDR10+",
    "MASTERING_DISPLAY_METADATA": "mastering display",
    "SPHERICAL": "360-degree projection",
}
DEFAULT_FRAME_RATE = 25
MISSING_SECONDS = 0.5  # a header may overstate a whole clip's length by this much
# FFmpeg's fast conversion to RGB comes out a level too dark, which the gain would magnify.
EXACT_CONVERSION = Interpolation.BILINEAR | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND


class DecodedFrame(NamedTuple):
    """One frame of a clip."""

    original: av.VideoFrame  # with its time, colour tags and side data
    rgb: Pixels
    packets: list[av.Packet[Any]]  # of sound and subtitles, since the frame before

    @property
    def seconds(self) -> float:
        """The frame's time. `VideoReader` gives one to every frame that lacks it."""
        return cast(float, self.original.time)


@contextmanager
def open_clip(path: Path) -> Iterator[InputContainer]:
    """Open a clip for reading, in a way that lets FFmpeg open nothing else."""
    with _explaining_read_errors():
        container = av.open(f"file:{path}", options=OPEN_OPTIONS.copy())
    with container:
        yield container


def has_high_depth(frame: av.VideoFrame) -> bool:
    """Say whether a frame needs more than 8 bits: it has more, or it is HDR."""
    return frame.format.components[0].bits > 8 or frame.color_trc in HDR_TRANSFERS


def has_side_data(frame: av.VideoFrame, name: str) -> bool:
    """Say whether a frame carries the side data that FFmpeg calls by this name."""
    return frame.side_data.get(name) is not None


class VideoReader:
    """The frames of an open clip, to be iterated once.

    Attributes:
        video: The stream of pictures.
        copied_streams: The sound, subtitles and attachments, which a result takes over as they are.
        pending_packets: Those streams' packets that no frame has carried yet. Some are left after the last frame.
        left_out: The names of what the clip has, and a result cannot keep. It grows as frames are read.
    """

    def __init__(self, container: InputContainer) -> None:
        self.container = container
        self.video = _main_video_stream(container)
        other_streams = [stream for stream in container.streams if stream is not self.video]
        self.copied_streams = [stream for stream in other_streams if stream.type in COPIED_TRACKS]
        self.left_out = {LEFT_OUT_TRACKS[stream.type] for stream in other_streams if stream.type in LEFT_OUT_TRACKS}
        self.pending_packets: list[av.Packet[Any]] = []

        decoder = self.video.codec_context
        if decoder is None:
            raise CSDError("FFmpeg has no decoder for its video")
        check_size(decoder.width * decoder.height)
        if "matroska" in container.format.name:
            _check_matroska(Path(container.name.removeprefix("file:")))
        decoder.thread_type = "AUTO"
        self._first_size: tuple[int, int] | None = None
        self._reformatter = VideoReformatter()

    def __iter__(self) -> Iterator[DecodedFrame]:
        with _explaining_read_errors():
            for frame in self._progressive(self._decode()):
                packets = self.pending_packets
                self.pending_packets = []
                yield DecodedFrame(frame, self._to_rgb(frame), packets)

    def _progressive(self, frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        """Deinterlace from the first interlaced frame on. A network would mix its two fields, as would the encoder."""
        for frame in frames:
            if frame.interlaced_frame:
                self.left_out.add("interlacing")
                yield from _deinterlaced(frame, frames)
            else:
                yield frame

    def _decode(self) -> Iterator[av.VideoFrame]:
        """Yield the video's frames with rising times, and set the copied streams' packets aside."""
        time_base = self.video.time_base
        usual_duration = round(1 / (self.video.guessed_rate or DEFAULT_FRAME_RATE) / time_base)
        last_pts = -math.inf
        next_pts = None
        seconds_read: Fraction | int = 0
        video_packets = 0
        for packet in self.container.demux():
            if packet.is_corrupt:
                raise CSDError("it is cut off or damaged")
            seconds_read = max(seconds_read, _end_in_seconds(packet))
            if packet.stream is not self.video:
                if packet.size and packet.stream in self.copied_streams:
                    self.pending_packets.append(packet)
                continue
            if packet.size:
                video_packets += 1
            for frame in cast(list[av.VideoFrame], packet.decode()):
                self._check_frame(frame)
                if frame.pts is None or frame.pts <= last_pts:  # AVI stores no times, and guesses go wrong
                    frame.pts = next_pts or 0
                frame.time_base = time_base
                last_pts = frame.pts
                next_pts = frame.pts + (frame.duration or usual_duration)
                yield frame

        has_frames = next_pts is not None
        if not has_frames or self._promises_more(video_packets, seconds_read):
            raise CSDError("it is cut off")

    def _promises_more(self, video_packets: int, seconds_read: Fraction | int) -> bool:
        """Say whether the header or the index lists more than there was to read."""
        demuxer = self.container.format.name
        if "mp4" in demuxer and video_packets < len(self.video.index_entries):
            return True
        promised_seconds: Fraction | float
        if demuxer == "avi":  # FFmpeg scales its duration down to what is left of the file
            promised_seconds = self.video.frames * self.video.time_base
        else:
            promised_seconds = (self.container.duration or 0) / av.time_base
        return seconds_read < promised_seconds - MISSING_SECONDS

    def _check_frame(self, frame: av.VideoFrame) -> None:
        """Refuse a frame that cannot be enhanced, and note the side data that its result will lack."""
        if has_side_data(frame, "DOVI_METADATA") and frame.color_trc == UNSPECIFIED:
            raise CSDError("it is Dolby Vision without an HLG, PQ or SDR picture under it; convert it first")
        self.left_out |= {name for key, name in LEFT_OUT_SIDE_DATA.items() if has_side_data(frame, key)}
        if frame.is_corrupt:
            raise CSDError("it is damaged")
        size = (frame.width, frame.height)
        if self._first_size is None:
            self._first_size = size
        if size != self._first_size:
            first_width, first_height = self._first_size
            sizes = f"{first_width}x{first_height} to {frame.width}x{frame.height}"
            raise CSDError(f"its size changes from {sizes} at {frame.time or 0:.2f} s; split it there")

    def _to_rgb(self, frame: av.VideoFrame) -> Pixels:
        """Return a frame's pixels as uint8 or uint16 RGB.

        They go by way of planes, since FFmpeg's exact conversion to packed RGB is slower, and wrong at 16 bits.
        """
        if has_high_depth(frame):
            pixel_format, dtype = "gbrp16le", "<u2"
        else:
            pixel_format, dtype = "gbrp", "u1"
        planar = self._reformatter.reformat(
            frame, format=pixel_format, src_color_range=frame.color_range, interpolation=EXACT_CONVERSION
        )
        green, blue, red = (np.frombuffer(plane, dtype).reshape(planar.height, -1) for plane in planar.planes)
        return cv2.merge([red, green, blue])[:, : planar.width]  # FFmpeg pads each row


@contextmanager
def _explaining_read_errors() -> Iterator[None]:
    try:
        yield
    except (av.InvalidDataError, av.EOFError, av.ArgumentError) as error:
        raise CSDError("it is cut off, damaged or not a video") from error
    except av.FFmpegError as error:
        raise CSDError(f"FFmpeg cannot read it: {error.strerror}") from error


def _main_video_stream(container: InputContainer) -> av.VideoStream:
    """Return the only video stream that is neither cover art nor a track of stills."""
    cover_art = av.stream.Disposition.attached_pic
    videos = [stream for stream in container.streams.video if not stream.disposition & cover_art]
    most_frames = max((stream.frames for stream in videos), default=0)
    most_stills = min(MOST_STILLS, most_frames / 2)
    videos = [stream for stream in videos if not 0 < stream.frames <= most_stills]  # 0 means unknown
    if len(videos) != 1:
        raise CSDError(f"it has {len(videos)} video streams, and there must be one")
    return videos[0]


def _check_matroska(path: Path) -> None:
    """Refuse a Matroska file that lacks a part, which FFmpeg skips and only logs.

    This reads the whole file, but decodes nothing, so it takes moments.
    """
    level = av.logging.get_level()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as logs, open_clip(path) as container, _explaining_read_errors():
            for _packet in container.demux():
                pass
    finally:
        av.logging.set_level(level)
    complaints = (message for _level, component, message in logs if "matroska" in component)
    if first_complaint := next(complaints, None):
        raise CSDError(f"it is cut off or damaged ({first_complaint.strip()})")


def _end_in_seconds(packet: av.Packet[Any]) -> Fraction | int:
    """Return the time at which a packet ends, or 0 if it has no time."""
    start = packet.dts if packet.pts is None else packet.pts
    if start is None:
        return 0
    return (start + (packet.duration or 0)) * packet.time_base


def _deinterlaced(first: av.VideoFrame, others: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """Yield one progressive frame for each frame, with that frame's time and duration."""
    graph = av.filter.Graph()
    source = graph.add_buffer(width=first.width, height=first.height, format=first.format, time_base=first.time_base)
    deinterlacer = graph.add("bwdif", "mode=send_frame:deint=interlaced")
    sink = graph.add("buffersink")
    graph.link_nodes(source, deinterlacer, sink).configure()

    timings: deque[tuple[int | None, int]] = deque()  # of the frames that the filter still holds
    for frame in chain([first], others, [None]):  # None flushes the filter
        if frame is not None:
            timings.append((frame.pts, frame.duration))
        graph.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):  # it has nothing more to give for now
            while progressive := graph.vpull():
                progressive.pts, progressive.duration = timings.popleft()
                progressive.time_base = first.time_base
                yield progressive
