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
        """Upright frames, once the header has passed `check_size`. Training takes only the first."""

    def write(self, frames: list[Frame], file: BinaryIO) -> None:
        """Encode frames that `read` or `converted` gave, with other pixels of the same type."""


class ImageFormat(NamedTuple):
    suffixes: str
    signature: bytes  # a pattern for the file's first bytes
    codec: str
    name: str = ""  # Pillow's, if other formats can be converted to this one
    holds: str = ""  # beside 8-bit colour, EXIF, XMP and a profile


class VideoFormat(NamedTuple):
    suffixes: str
    muxer: str
    encoder: str = "libx264"
    options: dict[str, str] = {"crf": "18", "preset": "veryfast"}  # noqa: RUF012


VP9_OPTIONS = {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"}
FORMATS = (
    ImageFormat(".jpg .jpeg .jpe .jfif .mpo", rb"\xff\xd8\xff", "jpeg", "JPEG", "grey iptc photoshop comment"),
    ImageFormat(".png .apng", rb"\x89PNG", "png", "PNG", "alpha grey grey_alpha deep"),
    ImageFormat(".tif .tiff", rb"II[*+]\0|MM\0[*+]", "tiff", "TIFF", "alpha grey grey_alpha deep iptc photoshop"),
    ImageFormat(".webp", rb"RIFF....WEBP", "pillow", "WEBP", "alpha"),
    ImageFormat(".gif", rb"GIF8", "pillow"),
    ImageFormat(".bmp", rb"BM", "pillow"),
    ImageFormat(".avif", rb"....ftyp(....)*?avi[fs]", "avif", "AVIF", "alpha grey"),
    ImageFormat(".heic .heif .hif", rb"....ftyp", "heif", "HEIF", "alpha grey deep"),
    ImageFormat(".pgm .ppm", rb"P[2356]\s", "pnm"),
    VideoFormat(".mp4 .m4v", "mp4"),
    VideoFormat(".3gp", "3gp"),
    VideoFormat(".mov", "mov"),
    VideoFormat(".mkv", "matroska"),
    VideoFormat(".mts .m2ts", "mpegts"),
    VideoFormat(".avi", "avi", "mpeg4", {"qmin": "2", "qmax": "2"}),
    VideoFormat(".webm", "webm", "libvpx-vp9", VP9_OPTIONS),
)
BY_SUFFIX = {suffix: each for each in FORMATS for suffix in each.suffixes.split()}
TARGETS = [suffix for suffix, each in BY_SUFFIX.items() if isinstance(each, VideoFormat) or each.name]

IS_RAW = "it is camera RAW; develop it into a TIFF or JPEG first"
RAW_SIGNATURE = rb"....ftypcrx |.{8}CR\x02"
RAW = ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .kdc .mrw .nef .nrw .orf .pef .raf .raw .rw2 .rwl .sr2 .srw .x3f"
UNREAD = ".exr .flv .hdr .jp2 .jxl .mpeg .mpg .psd .tga .wmv"
REFUSALS = dict.fromkeys(RAW.split(), IS_RAW)
REFUSALS |= dict.fromkeys(UNREAD.split(), "its format is not supported; convert it to PNG, TIFF, JPEG or MP4")


def format_named(name: str | PurePath) -> ImageFormat | VideoFormat | None:
    return BY_SUFFIX.get(PurePath(name).suffix.lower())


def codec_for(kind: ImageFormat) -> Codec:
    return cast(Codec, import_module(f"csd_basicsr.media.codecs.{kind.codec}"))


def format_of(file: BinaryIO) -> ImageFormat:
    """By the content: phones and browsers often save under another format's extension."""
    file.seek(0)
    head = file.read(32)
    file.seek(0)
    if re.match(RAW_SIGNATURE, head, re.DOTALL):
        raise CSDError(IS_RAW)
    for each in FORMATS:
        if isinstance(each, ImageFormat) and re.match(each.signature, head, re.DOTALL):
            return each
    raise CSDError("it is cut off, damaged or not a picture")


def read_frames(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    """The one reader of image files, for training and for enhancing."""
    codec = codec_for(format_of(file))
    try:
        yield from codec.read(file, pixel_limit)
    except CSDError, MemoryError:
        raise
    except Exception as error:  # damage surfaces as anything from SyntaxError to struct.error
        raise CSDError("it is cut off, damaged or not a picture") from error
