"""Writing a clip with the timing, rotation, levels and sound of the one that was read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.formats import VideoFormat
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.media.video import ANY_TEXT, EXACT, VideoFrame, VideoReader, av, is_deep, opened

RGB_MATRIX, BT601_MATRIX, LIMITED_RANGE = 0, 6, 1
MPEG4_TICKS = 65535  # in a second, at most
BLU_RAY_CODECS = {"pcm_bluray", "pgssub", "truehd"}  # which a transport stream can only name in its M2TS form


@contextmanager
def writing_video(
    file: BinaryIO, kind: VideoFormat, clip: VideoReader, first: Any, shape: Sequence[int]
) -> Iterator["VideoWriter"]:
    options = {"mpegts_m2ts_mode": "1"} if BLU_RAY_CODECS.intersection(_codecs(clip.others)) else {}
    try:
        with av.open(file, "w", kind.muxer, container_options=options, **ANY_TEXT) as container:
            yield (writer := VideoWriter(container, kind, clip, first, shape))
            writer.finish()
    except av.FFmpegError as error:  # the reader has turned its own into a CSDError
        raise CSDError(f"FFmpeg cannot write its result as {kind.encoder} in {kind.muxer}: {error.strerror}") from error
    file.flush()
    with opened(Path(file.name)) as written:  # a muxer may store what it does not know as nameless data
        if lost := set(_codecs(clip.container.streams.audio)) - set(_codecs(written.streams.audio)):
            raise CSDError(f"its {', '.join(lost)} sound cannot be stored in {kind.muxer}")


def _codecs(streams: Sequence[Any]) -> list[str]:
    return [stream.codec_context.name for stream in streams if stream.codec_context]


class VideoWriter:
    def __init__(self, container: Any, kind: VideoFormat, clip: VideoReader, first: Any, shape: Sequence[int]) -> None:
        self.container, self.clip, source = container, clip, clip.video
        self.muxer = kind.muxer
        container.metadata.update(clip.container.metadata)
        stream = self.stream = container.add_stream(kind.encoder, source.guessed_rate, options=kind.options)
        stream.height, stream.width = shape[:2]
        chroma = "444" if stream.height % 2 or stream.width % 2 else "420"
        stream.pix_fmt = f"yuv{chroma}p10le" if is_deep(first) else f"yuv{chroma}p"
        stream.time_base = stream.codec_context.time_base = source.time_base
        stream.thread_type = "AUTO"
        stream.metadata.update(source.metadata)
        context = stream.codec_context
        context.color_range, context.color_primaries = first.color_range, first.color_primaries
        context.colorspace = BT601_MATRIX if first.colorspace == RGB_MATRIX else first.colorspace
        context.color_trc = first.color_trc
        if kind.encoder == "mpeg4":  # it has one pixel format, and no tags, so players assume these
            stream.pix_fmt, context.color_range, context.colorspace = "yuv420p", LIMITED_RANGE, BT601_MATRIX
            tick = Fraction(source.time_base.numerator, source.time_base.denominator)
            context.time_base = tick.limit_denominator(MPEG4_TICKS)
        if source.sample_aspect_ratio:
            context.sample_aspect_ratio = source.sample_aspect_ratio
        if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
            stream.set_display_matrix(np.frombuffer(matrix, np.int32).tolist())
        self.copies = {other.index: self._copy_of(other) for other in clip.others}
        self.convert = partial(av.video.reformatter.VideoReformatter().reformat, interpolation=EXACT)
        self.durations: dict[int, int] = {}  # of the frames that the encoder still holds

    def _copy_of(self, source: Any) -> Any:
        try:
            copy = self.container.add_stream_from_template(source, opaque=True)
        except ValueError as error:
            what = f"{''.join(_codecs([source])) or 'unknown'} {source.type}"
            raise CSDError(f"its {what} cannot be stored in {self.muxer}; rename it to .mov or .mkv") from error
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
        frame.pts, frame.time_base = original.pts, context.time_base  # the encoder only counts ticks
        self.durations[original.pts] = original.duration
        self._mux(self.stream.encode(frame))

    def finish(self) -> None:
        self._copy(self.clip.packets)
        self._mux(self.stream.encode())

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration, packet.time_base = self.durations.pop(packet.pts, 0), self.clip.video.time_base
            self.container.mux(packet)
