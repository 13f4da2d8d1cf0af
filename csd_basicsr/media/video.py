"""Reading and writing clips with PyAV, keeping their timing, rotation and colour."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.extras import require
from csd_basicsr.media.formats import VideoFormat
from csd_basicsr.media.frames import HDR_TRANSFERS, check_size
from csd_basicsr.media.pixels import Pixels

av = require("av", "Video", "av")

RGB_MATRIX, BT601_MATRIX = 0, 6
MISSING_SECONDS = 0.5  # a header may overstate a whole clip's length by this much
# FFmpeg's fast conversion to RGB comes out a level too dark, which the gain would magnify.
_SCALING = av.video.reformatter.Interpolation
EXACT = _SCALING.BILINEAR | _SCALING.ACCURATE_RND | _SCALING.FULL_CHR_H_INT
# Tags that are not UTF-8 pass through as they are. PyAV 19 does so unasked, and refuses the keyword.
ANY_TEXT = {"metadata_errors": "surrogateescape"} if hasattr(av.container.Container, "metadata_errors") else {}


class VideoFrame(NamedTuple):
    original: Any
    rgb: Pixels
    packets: list[Any]  # of sound and subtitles, since the frame before


class VideoReader:
    """Yields frames, after which `packets` has what follows the last."""

    def __init__(self, container: Any) -> None:
        streams, cover = container.streams, av.stream.Disposition.attached_pic
        videos = [stream for stream in streams.video if not stream.disposition & cover]
        if len(videos) != 1:
            raise CSDError(f"it has {len(videos)} video streams, and there must be one")
        self.container, self.video = container, videos[0]
        self.others = [stream for stream in streams if stream.type in ("audio", "subtitle", "attachment")]
        if self.video.codec_context is None:
            raise CSDError("FFmpeg has no decoder for its video")
        check_size(self.video.width * self.video.height)
        self.size = self.video.width, self.video.height
        self.video.thread_type = "AUTO"
        self.convert = partial(av.video.reformatter.VideoReformatter().reformat, interpolation=EXACT)
        self.packets: list[Any] = []

    def __iter__(self) -> Iterator[VideoFrame]:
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
                    if frame.color_trc in HDR_TRANSFERS or "DOVI_METADATA" in frame.side_data:
                        raise CSDError("it is HDR video (PQ, HLG or Dolby Vision); convert it to SDR first")
                    if frame.is_corrupt:
                        raise CSDError("it is damaged")
                    if frame.pts is None or frame.pts <= last_pts:  # AVI stores no times, and guesses go wrong
                        frame.pts = next_pts or 0
                    last_pts = frame.pts
                    frame.time_base, next_pts = self.video.time_base, frame.pts + (frame.duration or usual_duration)
                    before, self.packets = self.packets, []
                    yield VideoFrame(frame, self._rgb(frame), before)
            elif packet.size and packet.stream in self.others:
                self.packets.append(packet)
        promised = (self.container.duration or 0) / av.time_base
        if self.container.format.name == "avi":  # FFmpeg scales its duration down to what is left of the file
            promised = self.video.frames * self.video.time_base
        indexed = len(self.video.index_entries) if "mp4" in self.container.format.name else 0
        if next_pts is None or packets < indexed or end < promised - MISSING_SECONDS:
            raise CSDError("it is cut off")

    def _rgb(self, frame: Any) -> Pixels:
        """By way of planes: FFmpeg's exact conversion to packed RGB is slower, and wrong at 16 bits."""
        layout, dtype = ("gbrp16le", "<u2") if _is_deep(frame) else ("gbrp", "u1")
        frame = self.convert(frame, *self.size, layout, src_color_range=frame.color_range)
        green, blue, red = (np.frombuffer(plane, dtype).reshape(frame.height, -1) for plane in frame.planes)
        return cv2.merge([red, green, blue])[:, : frame.width]


class VideoWriter:
    def __init__(self, container: Any, kind: VideoFormat, clip: VideoReader, first: Any, shape: Sequence[int]) -> None:
        self.container, self.clip, source = container, clip, clip.video
        container.metadata.update(clip.container.metadata)
        stream = self.stream = container.add_stream(kind.encoder, source.guessed_rate, options=kind.options)
        stream.height, stream.width = shape[:2]
        chroma = "444" if stream.height % 2 or stream.width % 2 else "420"
        stream.pix_fmt = f"yuv{chroma}p10le" if _is_deep(first) else f"yuv{chroma}p"
        if kind.encoder == "mpeg4":
            stream.pix_fmt = "yuv420p"  # the only one it has
        stream.time_base = stream.codec_context.time_base = source.time_base
        stream.thread_type = "AUTO"
        stream.metadata.update(source.metadata)
        context = stream.codec_context
        context.color_range, context.color_primaries = first.color_range, first.color_primaries
        context.colorspace = BT601_MATRIX if first.colorspace == RGB_MATRIX else first.colorspace
        context.color_trc = first.color_trc
        if source.sample_aspect_ratio:
            context.sample_aspect_ratio = source.sample_aspect_ratio
        if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
            stream.set_display_matrix(np.frombuffer(matrix, np.int32).tolist())
        self.copies = {other.index: self._copy_of(other) for other in clip.others}
        self.convert = partial(av.video.reformatter.VideoReformatter().reformat, interpolation=EXACT)
        self.durations: dict[int, int] = {}  # of the frames that the encoder still holds

    def _copy_of(self, source: Any) -> Any:
        copy = self.container.add_stream_from_template(source, opaque=True)
        copy.metadata.update(source.metadata)
        copy.disposition = source.disposition
        return copy

    def _copy(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.stream = self.copies[packet.stream.index]
            self.container.mux(packet)

    def write(self, source: VideoFrame, rgb: Pixels) -> None:
        self._copy(source.packets)
        context, original = self.stream.codec_context, source.original
        layout = "rgb24" if rgb.dtype == np.uint8 else "rgb48le"
        frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(rgb), layout)
        frame.colorspace = context.colorspace
        frame = self.convert(frame, format=context.pix_fmt, dst_color_range=context.color_range)
        frame.pts, frame.time_base = original.pts, original.time_base
        self.durations[original.pts] = original.duration
        self._mux(self.stream.encode(frame))

    def finish(self) -> None:
        self._copy(self.clip.packets)
        self._mux(self.stream.encode())

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = self.durations.pop(packet.pts, 0)
            self.container.mux(packet)


def _is_deep(frame: Any) -> bool:
    return frame.format.components[0].bits > 8
