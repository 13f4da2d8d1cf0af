"""Writing a clip with the timing, rotation, levels and sound of the one that was read."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import OutputContainer
from av.stream import Stream
from av.video.reformatter import VideoReformatter

from csd_basicsr.errors import CSDError
from csd_basicsr.media.formats import VideoFormat
from csd_basicsr.media.hdr import HDR_TRANSFERS
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.media.video import EXACT_CONVERSION, DecodedFrame, VideoReader, has_high_depth, open_clip

# FFmpeg's numbers for colour matrices and ranges.
RGB_MATRIX = 0
BT601_MATRIX = 6
LIMITED_RANGE = 1

HEVC_OPTIONS = {"crf": "20", "preset": "superfast", "x265-params": "log-level=none"}
UNCOPIED_TAGS = ("major_brand", "minor_version", "compatible_brands", "xmp")  # XMP gets a box of its own
XMP_BOX = b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac")  # by part 3 of Adobe's XMP specification
BOX_LENGTH_BYTES = 4
MPEG4_TICKS = 65535  # in a second, at most
BLU_RAY_CODECS = {"pcm_bluray", "pgssub", "truehd"}  # which a transport stream can only name in its M2TS form


@contextmanager
def writing_video(
    file: BinaryIO, target: VideoFormat, clip: VideoReader, first: av.VideoFrame, shape: Sequence[int]
) -> Iterator[VideoWriter]:
    """Yield a writer for a clip's enhanced frames, and afterwards finish and check the file.

    `first` is the clip's first frame, for its colour tags and rotation. `shape` is that of an enhanced frame.
    """
    options = _muxer_options(target, clip)
    target = _keeping_hevc(target, clip)
    _check_depth(target, clip, first)
    try:
        with av.open(file, "w", target.muxer, container_options=options) as container:
            writer = VideoWriter(container, target, clip, first, shape)
            yield writer
            writer.finish()
    except av.FFmpegError as error:  # the reader has turned its own into a CSDError
        problem = f"FFmpeg cannot write its result as {target.encoder} in {target.muxer}: {error.strerror}"
        raise CSDError(problem) from error
    _append_xmp(file, target, clip)
    file.flush()
    _check_sound(Path(file.name), target, clip)


class VideoWriter:
    """Encodes enhanced frames into a container, and copies the clip's other streams between them."""

    def __init__(
        self,
        container: OutputContainer,
        target: VideoFormat,
        clip: VideoReader,
        first: av.VideoFrame,
        shape: Sequence[int],
    ) -> None:
        self._container = container
        self._target = target
        self._clip = clip
        # AVCHD has its date and its camera's settings in every frame, and nowhere else.
        self._keeps_side_data = target.encoder == "libx264" and _has_camcorder_data(first)
        self._copy_tags_and_chapters()
        self._video = self._add_video_stream(first, shape)
        self._copies = {stream.index: self._add_copy_of(stream) for stream in clip.copied_streams}
        self._reformatter = VideoReformatter()
        self._durations: dict[int | None, int] = {}  # of the frames that the encoder still holds, by their pts

    def write(self, source: DecodedFrame, rgb: Pixels) -> None:
        """Encode `rgb` in the place of a frame, after the sound and subtitles that came before that."""
        self._mux_copies(source.packets)
        frame = self._in_encoder_format(rgb)
        if self._keeps_side_data:
            frame = _with_side_data_of(source.original, frame)
        frame.pts = source.original.pts
        frame.time_base = self._video.codec_context.time_base  # the encoder only counts ticks
        self._durations[source.original.pts] = source.original.duration
        self._mux_video(self._video.encode(frame))

    def finish(self) -> None:
        """Write the packets that follow the last frame, and the frames that the encoder still holds."""
        self._mux_copies(self._clip.pending_packets)
        self._mux_video(self._video.encode())

    def _copy_tags_and_chapters(self) -> None:
        source = self._clip.container
        tags = self._container.metadata
        tags.update({key: text for key, text in source.metadata.items() if key not in UNCOPIED_TAGS})
        if self._target.muxer == "avi" and "creation_time" in tags:
            tags.setdefault("date", tags["creation_time"])  # AVI's muxer writes no other date
        self._container.set_chapters(source.chapters())

    def _add_video_stream(self, first: av.VideoFrame, shape: Sequence[int]) -> av.VideoStream:
        source = self._clip.video
        options = self._target.options.copy()
        if self._keeps_side_data:
            options["udu_sei"] = "1"
        stream = self._container.add_stream(self._target.encoder, source.guessed_rate, options=options)
        assert isinstance(stream, av.VideoStream)
        stream.metadata.update(source.metadata)
        stream.time_base = source.time_base
        self._configure_encoder(stream.codec_context, first, shape)
        rotation = first.side_data.get("DISPLAYMATRIX")
        if rotation is not None:
            stream.set_display_matrix(np.frombuffer(rotation, np.int32).tolist())
        return stream

    def _configure_encoder(self, encoder: av.VideoCodecContext, first: av.VideoFrame, shape: Sequence[int]) -> None:
        source = self._clip.video
        encoder.height, encoder.width = shape[:2]
        encoder.time_base = source.time_base
        encoder.thread_type = "AUTO"
        if source.sample_aspect_ratio:
            encoder.sample_aspect_ratio = source.sample_aspect_ratio

        has_odd_side = encoder.height % 2 or encoder.width % 2
        chroma = "444" if has_odd_side else "420"
        depth = "10le" if has_high_depth(first) and _has_ten_bits(self._target.encoder) else ""
        encoder.pix_fmt = f"yuv{chroma}p{depth}"
        encoder.color_range = first.color_range
        encoder.color_primaries = first.color_primaries
        encoder.colorspace = BT601_MATRIX if first.colorspace == RGB_MATRIX else first.colorspace
        encoder.color_trc = first.color_trc

        if self._target.encoder == "mpeg4":  # it has one pixel format, and no tags, so players assume these
            encoder.pix_fmt = "yuv420p"
            encoder.color_range = LIMITED_RANGE
            encoder.colorspace = BT601_MATRIX
            tick = Fraction(source.time_base.numerator, source.time_base.denominator)
            encoder.time_base = tick.limit_denominator(MPEG4_TICKS)
        if self._target.encoder == "libx265" and self._target.muxer in ("mov", "mp4"):
            encoder.codec_tag = "hvc1"  # Apple's players take no other

    def _add_copy_of(self, source: Stream) -> Stream:
        try:
            copy = self._container.add_stream_from_template(source, opaque=True)
        except ValueError as error:
            codec = source.codec_context.name if source.codec_context else "unknown"
            raise CSDError(
                f"its {codec} {source.type} cannot be stored in {self._target.muxer}; rename it to .mov or .mkv"
            ) from error
        copy.metadata.update(source.metadata)
        copy.disposition = source.disposition
        return copy

    def _in_encoder_format(self, rgb: Pixels) -> av.VideoFrame:
        encoder = self._video.codec_context
        pixel_format = "rgb24" if rgb.dtype == np.uint8 else "rgb48le"
        frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(rgb), pixel_format)
        frame.colorspace = encoder.colorspace
        return self._reformatter.reformat(
            frame, format=encoder.pix_fmt, dst_color_range=encoder.color_range, interpolation=EXACT_CONVERSION
        )

    def _mux_copies(self, packets: list[av.Packet[Any]]) -> None:
        for packet in packets:
            assert packet.stream is not None
            packet.stream = self._copies[packet.stream.index]
            self._container.mux(packet)

    def _mux_video(self, packets: list[av.Packet[Any]]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
            packet.time_base = self._clip.video.time_base
            self._container.mux(packet)


def _muxer_options(target: VideoFormat, clip: VideoReader) -> dict[str, str]:
    options = {}
    if BLU_RAY_CODECS.intersection(_codec_names(clip.copied_streams)):
        options["mpegts_m2ts_mode"] = "1"
    has_camera_tags = any("." in key or key in ("make", "model") for key in clip.container.metadata)
    if has_camera_tags and target.muxer in ("mov", "mp4"):
        options["movflags"] = "use_metadata_tags"  # without which only a music player's tags are written
    return options


def _keeping_hevc(target: VideoFormat, clip: VideoReader) -> VideoFormat:
    """Return the format with HEVC in the place of H.264, if the clip is HEVC and FFmpeg can encode that."""
    is_hevc = clip.video.codec_context.name == "hevc"
    if is_hevc and target.encoder == "libx264" and "libx265" in av.codecs_available:
        return target._replace(encoder="libx265", options=HEVC_OPTIONS)
    return target


def _check_depth(target: VideoFormat, clip: VideoReader, first: av.VideoFrame) -> None:
    """Where the encoder has only 8 bits, refuse HDR, and note the loss for other clips that have more."""
    if not has_high_depth(first) or _has_ten_bits(target.encoder):
        return
    if first.color_trc in HDR_TRANSFERS:
        raise CSDError(f"it is HDR, which {target.muxer.upper()} cannot hold in 8 bits; choose mp4, mov or mkv")
    clip.left_out.add("bits beyond 8")


def _append_xmp(file: BinaryIO, target: VideoFormat, clip: VideoReader) -> None:
    """Add the clip's XMP to the finished file, or note its loss. FFmpeg reads XMP, but writes none."""
    packet = clip.container.metadata.get("xmp", "").encode(errors="surrogateescape")
    if not packet:
        return
    if target.muxer not in ("mov", "mp4", "3gp"):
        clip.left_out.add("XMP")
        return
    box = XMP_BOX + packet
    length = BOX_LENGTH_BYTES + len(box)
    file.seek(0, os.SEEK_END)
    file.write(length.to_bytes(BOX_LENGTH_BYTES, "big") + box)


def _check_sound(path: Path, target: VideoFormat, clip: VideoReader) -> None:
    """Refuse a result that has lost its sound. A muxer may store a codec that it does not know as nameless data."""
    with open_clip(path) as written:
        lost = set(_codec_names(clip.container.streams.audio)) - set(_codec_names(written.streams.audio))
    if lost:
        raise CSDError(f"its {', '.join(lost)} sound cannot be stored in {target.muxer}")


def _codec_names(streams: Sequence[Stream]) -> list[str]:
    return [stream.codec_context.name for stream in streams if stream.codec_context]


def _has_ten_bits(encoder: str) -> bool:
    """Say whether an encoder takes 10 bits. MPEG-4 never does, and nor does PyAV's own build of VP9."""
    pixel_formats = av.Codec(encoder, "w").video_formats or []
    return any(pixel_format.name == "yuv420p10le" for pixel_format in pixel_formats)


def _has_camcorder_data(frame: av.VideoFrame) -> bool:
    """Say whether the frame carries AVCHD's record of the date and the camera's settings."""
    user_data = frame.side_data.get("SEI_UNREGISTERED")
    return user_data is not None and b"MDPM" in bytes(user_data)


def _with_side_data_of(original: av.VideoFrame, frame: av.VideoFrame) -> av.VideoFrame:
    """Copy a frame's pixels into the original, and return that, since PyAV cannot give side data to a new frame.

    If they differ in size or pixel format, return the frame as it is.
    """
    if (frame.format.name, frame.height, frame.width) != (original.format.name, original.height, original.width):
        return frame
    original.make_writable()
    for old_plane, new_plane in zip(original.planes, frame.planes, strict=True):
        old_rows = np.frombuffer(old_plane, np.uint8).reshape(old_plane.height, -1)
        new_rows = np.frombuffer(new_plane, np.uint8).reshape(new_plane.height, -1)
        row_bytes = min(old_plane.line_size, new_plane.line_size)  # their padding may differ
        old_rows[:, :row_bytes] = new_rows[:, :row_bytes]
    original.pict_type = 0  # for the encoder to choose
    return original
