"""Writing a clip with the timing, rotation, levels and sound of the one that was read."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.formats import VideoFormat
from csd_basicsr.media.frames import HDR_TRANSFERS
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.media.video import EXACT, VideoFrame, VideoReader, is_deep, opened

RGB_MATRIX, BT601_MATRIX, LIMITED_RANGE = 0, 6, 1
HEVC_OPTIONS = {"crf": "20", "preset": "superfast", "x265-params": "log-level=none"}
OF_THE_OLD_FILE = ("major_brand", "minor_version", "compatible_brands", "xmp")
XMP_BOX = b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac")  # by part 3 of Adobe's XMP specification
MPEG4_TICKS = 65535  # in a second, at most
BLU_RAY_CODECS = {"pcm_bluray", "pgssub", "truehd"}  # which a transport stream can only name in its M2TS form


@contextmanager
def writing_video(
    file: BinaryIO, kind: VideoFormat, clip: VideoReader, first: Any, shape: Sequence[int]
) -> Iterator[VideoWriter]:
    options = {"mpegts_m2ts_mode": "1"} if BLU_RAY_CODECS.intersection(_codecs(clip.others)) else {}
    if kind.muxer in ("mov", "mp4") and any("." in key or key in ("make", "model") for key in clip.container.metadata):
        options["movflags"] = "use_metadata_tags"  # without which only a music player's tags are written
    if kind.encoder == "libx264" and clip.video.codec_context.name == "hevc" and "libx265" in av.codecs_available:
        kind = kind._replace(encoder="libx265", options=HEVC_OPTIONS)
    if is_deep(first) and not _has_ten_bits(kind.encoder):
        if first.color_trc in HDR_TRANSFERS:
            container_name = kind.muxer.upper()
            raise CSDError(f"it is HDR, which {container_name} cannot hold in 8 bits; choose mp4, mov or mkv")
        clip.left_out.add("bits beyond 8")
    try:
        with av.open(file, "w", kind.muxer, container_options=options) as container:
            yield (writer := VideoWriter(container, kind, clip, first, shape))
            writer.finish()
    except av.FFmpegError as error:  # the reader has turned its own into a CSDError
        raise CSDError(f"FFmpeg cannot write its result as {kind.encoder} in {kind.muxer}: {error.strerror}") from error
    if xmp := clip.container.metadata.get("xmp", "").encode(errors="surrogateescape"):
        if kind.muxer in ("mov", "mp4", "3gp"):  # FFmpeg reads it, but writes none
            file.seek(0, os.SEEK_END)
            file.write((4 + len(XMP_BOX + xmp)).to_bytes(4, "big") + XMP_BOX + xmp)
        else:
            clip.left_out.add("XMP")
    file.flush()
    with opened(Path(file.name)) as written:  # a muxer may store what it does not know as nameless data
        if lost := set(_codecs(clip.container.streams.audio)) - set(_codecs(written.streams.audio)):
            raise CSDError(f"its {', '.join(lost)} sound cannot be stored in {kind.muxer}")


def _codecs(streams: Sequence[Any]) -> list[str]:
    return [stream.codec_context.name for stream in streams if stream.codec_context]


def _has_ten_bits(encoder: str) -> bool:
    """PyAV's own build of VP9 has only 8, and MPEG-4 always has."""
    layouts = av.Codec(encoder, "w").video_formats or []
    return any(layout.name == "yuv420p10le" for layout in layouts)


def _has_camcorder_data(frame: Any) -> bool:
    return "SEI_UNREGISTERED" in frame.side_data and b"MDPM" in bytes(frame.side_data["SEI_UNREGISTERED"])


def _inside(original: Any, frame: Any) -> Any:
    """The frame's pixels in the original, if they fit, since PyAV cannot give side data to a new one."""
    if (frame.format.name, frame.height, frame.width) != (original.format.name, original.height, original.width):
        return frame
    original.make_writable()
    for old, new in zip(original.planes, frame.planes, strict=True):
        there, here = (np.frombuffer(plane, np.uint8).reshape(plane.height, -1) for plane in (old, new))
        shared = min(old.line_size, new.line_size)
        there[:, :shared] = here[:, :shared]
    original.pict_type = 0  # for the encoder to choose
    return original


class VideoWriter:
    def __init__(self, container: Any, kind: VideoFormat, clip: VideoReader, first: Any, shape: Sequence[int]) -> None:
        self.container, self.clip, source = container, clip, clip.video
        self.muxer = kind.muxer
        container.metadata.update(
            {key: text for key, text in clip.container.metadata.items() if key not in OF_THE_OLD_FILE}
        )
        if kind.muxer == "avi" and "creation_time" in container.metadata:
            container.metadata.setdefault("date", container.metadata["creation_time"])  # the only one that it writes
        container.set_chapters(clip.container.chapters())
        # AVCHD has its date and its camera's settings in every frame, and nowhere else.
        self.keeps_frame_data = kind.encoder == "libx264" and _has_camcorder_data(first)
        options = kind.options | ({"udu_sei": "1"} if self.keeps_frame_data else {})
        stream = self.stream = container.add_stream(kind.encoder, source.guessed_rate, options=options)
        stream.metadata.update(source.metadata)
        context = stream.codec_context
        context.height, context.width = shape[:2]
        chroma = "444" if context.height % 2 or context.width % 2 else "420"
        context.pix_fmt = f"yuv{chroma}p10le" if is_deep(first) and _has_ten_bits(kind.encoder) else f"yuv{chroma}p"
        stream.time_base = context.time_base = source.time_base
        context.thread_type = "AUTO"
        context.color_range, context.color_primaries = first.color_range, first.color_primaries
        context.colorspace = BT601_MATRIX if first.colorspace == RGB_MATRIX else first.colorspace
        context.color_trc = first.color_trc
        if kind.encoder == "mpeg4":  # it has one pixel format, and no tags, so players assume these
            context.pix_fmt, context.color_range, context.colorspace = "yuv420p", LIMITED_RANGE, BT601_MATRIX
            tick = Fraction(source.time_base.numerator, source.time_base.denominator)
            context.time_base = tick.limit_denominator(MPEG4_TICKS)
        if kind.encoder == "libx265" and kind.muxer in ("mov", "mp4"):
            context.codec_tag = "hvc1"  # Apple's players take no other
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
        frame = _inside(original, frame) if self.keeps_frame_data else frame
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
