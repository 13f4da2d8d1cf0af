"""Every format that we read and write, in one table. Importing it loads no codec."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Protocol, cast

from csd_basicsr.errors import CSDError

if TYPE_CHECKING:
    from csd_basicsr.media.frames import Frame


class Codec(Protocol):
    """What a module under `codecs/` provides."""

    def read(self, file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
        """Yield upright frames, once the header has passed `check_size`. Training takes only the first."""

    def write(self, frames: list[Frame], file: BinaryIO) -> None:
        """Encode frames that `read` or `converted` gave, with other pixels of the same type."""


class ImageFormat(NamedTuple):
    """A format of photos: how to recognise it, which module codes it, and what it can hold."""

    suffixes: str  # with spaces between them
    signature: bytes  # a pattern for the file's first bytes
    codec: str  # a module under `codecs/`
    name: str = ""  # Pillow's, if other formats can be converted to this one
    holds: tuple[str, ...] = ()  # what `conversion.py` may keep, beside 8-bit colour, EXIF, XMP and a profile


class VideoFormat(NamedTuple):
    """A format of clips, and how FFmpeg is to write it."""

    suffixes: str  # with spaces between them
    muxer: str
    encoder: str = "libx264"
    options: dict[str, str] = {"crf": "18", "preset": "veryfast"}  # noqa: RUF012


VP9_OPTIONS = {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"}
FORMATS = (
    ImageFormat(
        ".jpg .jpeg .jpe .jfif .mpo",
        signature=rb"\xff\xd8\xff",
        codec="jpeg",
        name="JPEG",
        holds=("grey", "iptc", "photoshop", "comment"),
    ),
    ImageFormat(
        ".png .apng",
        signature=rb"\x89PNG",
        codec="png",
        name="PNG",
        holds=("alpha", "grey", "grey_alpha", "high_depth"),
    ),
    ImageFormat(
        ".tif .tiff",
        signature=rb"II[*+]\0|MM\0[*+]",
        codec="tiff",
        name="TIFF",
        holds=("alpha", "grey", "grey_alpha", "high_depth", "iptc", "photoshop"),
    ),
    ImageFormat(".webp", signature=rb"RIFF....WEBP", codec="pillow", name="WEBP", holds=("alpha",)),
    ImageFormat(".gif", signature=rb"GIF8", codec="pillow"),
    ImageFormat(".bmp", signature=rb"BM", codec="pillow"),
    ImageFormat(".avif", signature=rb"....ftyp(....)*?avi[fs]", codec="avif", name="AVIF", holds=("alpha", "grey")),
    ImageFormat(
        ".heic .heif .hif",
        signature=rb"....ftyp",  # AVIF's starts the same, and so comes first
        codec="heif",
        name="HEIF",
        holds=("alpha", "grey", "high_depth"),
    ),
    ImageFormat(".pgm .ppm", signature=rb"P[2356]\s", codec="pnm"),
    VideoFormat(".mp4 .m4v", muxer="mp4"),
    VideoFormat(".3gp", muxer="3gp"),
    VideoFormat(".mov", muxer="mov"),
    VideoFormat(".mkv", muxer="matroska"),
    VideoFormat(".mts .m2ts", muxer="mpegts"),
    VideoFormat(".avi", muxer="avi", encoder="mpeg4", options={"qmin": "2", "qmax": "2"}),
    VideoFormat(".webm", muxer="webm", encoder="libvpx-vp9", options=VP9_OPTIONS),
)
BY_SUFFIX = {suffix: each for each in FORMATS for suffix in each.suffixes.split()}
# The formats that others can be converted to.
TARGET_SUFFIXES = [suffix for suffix, each in BY_SUFFIX.items() if isinstance(each, VideoFormat) or each.name]
SIGNATURE_BYTES = 32
LONGEST_JPEG_SEGMENT = 65000  # in bytes of metadata, which leaves room for the segment's own header

RAW_SIGNATURE = rb"....ftypcrx |.{8}CR\x02"  # Canon's, which would pass for HEIC and TIFF
RAW_SUFFIXES = (
    ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .kdc .mrw .nef .nrw .orf .pef .raf .raw .rw2 .rwl .sr2 .srw .x3f"
)
RAW_REFUSAL = "it is camera RAW; develop it into a TIFF or JPEG first"
UNSUPPORTED_SUFFIXES = ".exr .flv .hdr .jp2 .jxl .mpeg .mpg .psd .tga .wmv"
UNSUPPORTED_REFUSAL = "its format is not supported; convert it to PNG, TIFF, JPEG or MP4"
REFUSAL_BY_SUFFIX = {
    **dict.fromkeys(RAW_SUFFIXES.split(), RAW_REFUSAL),
    **dict.fromkeys(UNSUPPORTED_SUFFIXES.split(), UNSUPPORTED_REFUSAL),
}


def format_named(name: str | PurePath) -> ImageFormat | VideoFormat | None:
    """Return the format that a file's extension names, if it is one of ours."""
    return BY_SUFFIX.get(PurePath(name).suffix.lower())


def is_video(name: str | PurePath) -> bool:
    """Say whether a file's extension names a format of clips."""
    return isinstance(format_named(name), VideoFormat)


def codec_for(image_format: ImageFormat) -> Codec:
    """Import and return the module that reads and writes this format."""
    return cast(Codec, import_module(f"csd_basicsr.media.codecs.{image_format.codec}"))


def detect_format(file: BinaryIO) -> ImageFormat:
    """Return an image's format by its first bytes. Phones and browsers often save under another format's extension."""
    file.seek(0)
    head = file.read(SIGNATURE_BYTES)
    file.seek(0)
    if re.match(RAW_SIGNATURE, head, re.DOTALL):
        raise CSDError(RAW_REFUSAL)
    for candidate in FORMATS:
        if isinstance(candidate, ImageFormat) and re.match(candidate.signature, head, re.DOTALL):
            return candidate
    raise CSDError("it is cut off, damaged or not a picture")


def read_frames(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    """Yield an image file's upright frames. Training and enhancing both read through this."""
    codec = codec_for(detect_format(file))
    try:
        yield from codec.read(file, pixel_limit)
    except CSDError, MemoryError:
        raise
    except Exception as error:  # damage surfaces as anything from SyntaxError to struct.error
        raise CSDError("it is cut off, damaged or not a picture") from error
