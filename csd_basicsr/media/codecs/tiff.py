"""TIFF. tifffile reads what Pillow would cut to 8 bits; Pillow's directories hold the EXIF that tifffile's cannot."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, BinaryIO, NamedTuple, cast

import imagecodecs
import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PREDICTOR, SAMPLEFORMAT, TiffFile, TiffPage

from csd_basicsr.errors import CSDError
from csd_basicsr.media.exif import ENTRY_COUNT_SIZE, ENTRY_SIZE
from csd_basicsr.media.formats import RAW_REFUSAL
from csd_basicsr.media.frames import Frame, check_size, upright_frame
from csd_basicsr.media.pil_modes import from_pil, plain_mode
from csd_basicsr.media.pixels import UINT16_WHITE, Pixels, colours_of, resized, white_of

Tag = ExifTags.Base
# These describe the photo, and not how a file stores it, so a result keeps them.
DESCRIPTIVE_TAGS = {
    *(Tag.Artist, Tag.Copyright, Tag.DateTime, Tag.DocumentName, Tag.Make, Tag.Model, Tag.Software),
    *(Tag.ImageDescription, Tag.Orientation, Tag.ResolutionUnit, Tag.XResolution, Tag.YResolution),
    *(Tag.HostComputer, Tag.PageName, Tag.PageNumber, Tag.Rating, Tag.RatingPercent, Tag.WhitePoint),
    *(Tag.PrimaryChromaticities, Tag.XPTitle, Tag.XPComment, Tag.XPAuthor, Tag.XPKeywords, Tag.XPSubject),
    *(ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo),
}
GEO_TAGS = {33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113, 50844}  # GeoTIFF's, GDAL's and a camera model
BINARY_TAGS = {"iptc": Tag.IPTCNAA, "photoshop": Tag.ImageResources}  # copied byte for byte, by their keys in `info`
PHOTOSHOP_LAYERS_TAG = 37724

LITTLE_ENDIAN_SIGNATURE = b"II*\0"
POINTER_BYTES = 4
NULL_POINTER = bytes(POINTER_BYTES)  # it follows the last page
SAMPLES_PER_COUNTED_PIXEL = 4


class Georeference(NamedTuple):
    """The tags that place a page on a map, and how many pixels the page had that they were measured for."""

    tags: dict[int, Any]
    pixel_count: int


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    """Yield a frame for each page that is neither a preview nor a mask."""
    with TiffFile(file) as tiff:
        pages = _picture_pages(tiff)
        check_size(sum(map(_counted_pixels, pages)), pixel_limit)
        for page in pages:
            data_end = max(np.add(page.dataoffsets, page.databytecounts))
            if data_end > tiff.filehandle.size:
                raise CSDError("it is cut off")
            yield _frame_of(file, page)


def _picture_pages(tiff: TiffFile) -> list[TiffPage]:
    """Return the pages to enhance. Refuse camera RAW, and a file whose chain of pages is broken."""
    pages = cast(list[TiffPage], list(tiff.pages))
    sub_pages = cast(list[TiffPage], [sub_page for page in pages for sub_page in page.pages or ()])
    has_sensor_data = any(page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW) for page in pages + sub_pages)
    if tiff.is_dng or has_sensor_data:
        raise CSDError(RAW_REFUSAL)

    # tifffile only logs a pointer that leads out of the file.
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if not pages or tiff.filehandle.read(POINTER_BYTES) != NULL_POINTER:
        raise CSDError("it is cut off or damaged")

    pictures = [page for page in pages if not (page.is_reduced or page.is_mask)]
    if not pictures:
        raise CSDError("it holds only a preview, as camera RAW does")
    return pictures


def _counted_pixels(page: TiffPage) -> int:
    """Return how much a page counts towards the limit on pixels. Many bands, or huge tiles, count for more."""
    samples = page.size
    if page.is_tiled:  # decoding makes whole tiles, however far they overhang
        samples = max(samples, math.prod(page.chunks) * math.prod(page.chunked))
    return max(page.imagewidth * page.imagelength, samples // SAMPLES_PER_COUNTED_PIXEL)


def _frame_of(file: BinaryIO, page: TiffPage) -> Frame:
    all_tags = Image.Exif()
    all_tags.bigtiff = page.parent.is_bigtiff
    all_tags.endian = page.parent.byteorder
    all_tags.load_from_fp(file, page.offset)
    exif = Image.Exif()
    exif.update(_tag_values(all_tags, DESCRIPTIVE_TAGS))

    info = {"exif": exif.tobytes(), "icc_profile": page.iccprofile, "xmp": page.tags.valueof(Tag.XMLPacket)}
    frame = _decode(file, page, info)
    for key, code in BINARY_TAGS.items():
        if tag := page.tags.get(code):
            file.seek(tag.valueoffset)
            frame.info[key] = file.read(tag.valuebytecount)
    if geo_tags := _tag_values(all_tags, GEO_TAGS):
        frame.info["geo"] = Georeference(geo_tags, page.imagewidth * page.imagelength)
    if PHOTOSHOP_LAYERS_TAG in page.tags:
        frame.left_out.add("layers")
    return frame


def _decode(file: BinaryIO, page: TiffPage, info: dict[str, Any]) -> Frame:
    """Decode plain grey and RGB with tifffile, and leave palettes, inks and the rest to Pillow."""
    if page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and page.bitspersample >= 8:
        return _with_bands_apart(upright_frame(_samples_of(page), info), page)
    if page.photometric == PHOTOMETRIC.MINISWHITE and page.bitspersample == 16 and not page.extrasamples:
        return upright_frame(np.invert(_samples_of(page)), info)
    with Image.open(file, formats=["TIFF"]) as image:
        image.seek(page.index)
        image.load()
        plain = plain_mode(image)
        return upright_frame(from_pil(plain), info | {"icc_profile": plain.info.get("icc_profile")}, is_turned=True)


def _tag_values(exif: Image.Exif, wanted: Collection[int]) -> dict[int, Any]:
    """Return the values of the wanted tags. That of a tag that points to a directory is a dict of its tags."""
    directory_tags = set(ExifTags.IFD)
    values: dict[int, Any] = {}
    for tag in exif:
        if tag in wanted:
            values[tag] = exif.get_ifd(tag) if tag in directory_tags else exif[tag]
    if ExifTags.IFD.Exif in values:
        values[ExifTags.IFD.Exif].pop(ExifTags.IFD.Interop, None)  # an offset into the old file
    return _with_text_as_stored(values)


def _with_text_as_stored(value: Any) -> Any:
    """Turn text that is not ASCII back into its bytes. Pillow reads it as Latin-1, and would write it as ASCII."""
    if isinstance(value, dict):
        return {tag: _with_text_as_stored(inner) for tag, inner in value.items()}
    if isinstance(value, str) and not value.isascii():
        return value.encode("latin-1")
    return value


def _samples_of(page: TiffPage) -> Pixels:
    """Return a page's samples with the channels last, and with 9 to 15 bits scaled to 16."""
    pixels = page.asarray()
    is_planar = page.axes[0] == "S"
    if is_planar:
        pixels = np.moveaxis(pixels, 0, -1)
    if pixels.dtype == np.uint16 and page.bitspersample < 16:
        stored_white = 2**page.bitspersample - 1
        return (pixels * np.float32(UINT16_WHITE / stored_white)).round().astype(np.uint16)
    return pixels


def _with_bands_apart(frame: Frame, page: TiffPage) -> Frame:
    """Move the samples that are neither colour nor alpha, such as infrared, from the frame's pixels to its `info`."""
    if frame.pixels.ndim == 2:
        return frame
    # Older writers leave a lone alpha channel undeclared.
    first_extra = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNASSALPHA
    channels = 3 if page.photometric == PHOTOMETRIC.RGB else 1
    if first_extra != EXTRASAMPLE.UNSPECIFIED:
        channels += 1  # for the alpha, if there is a further sample at all
    pixels, bands = np.split(frame.pixels, [channels], axis=2)
    if first_extra == EXTRASAMPLE.ASSOCALPHA:
        _undo_premultiplication(pixels)
    info = frame.info.copy()
    if bands.size:
        info["bands"] = bands
    return replace(frame, pixels=pixels, info=info)


def _undo_premultiplication(pixels: Pixels) -> None:
    """Divide the colours by the alpha, in place."""
    white = white_of(pixels)
    opacity = np.maximum(pixels[..., -1:] / np.float32(white), 1e-6)
    pixels[..., :-1] = np.minimum(pixels[..., :-1] / opacity, white)


def write(frames: list[Frame], file: BinaryIO) -> None:
    """Write each frame as a page: its directory, and then one deflated strip."""
    file.write(LITTLE_ENDIAN_SIGNATURE)
    pointer_at = file.tell()  # where the pointer to the next page belongs
    file.write(NULL_POINTER)
    for frame in frames:
        samples = _samples_to_store(frame)
        strip = _deflated(samples)
        directory = _directory_for(frame, samples, len(strip))
        page_start = file.tell()
        file.seek(pointer_at)
        file.write(page_start.to_bytes(POINTER_BYTES, "little"))
        file.seek(page_start)
        padding = bytes(len(strip) % 2)  # a directory starts at an even offset
        file.writelines([directory.tobytes(page_start), strip, padding])
        pointer_at = page_start + ENTRY_COUNT_SIZE + ENTRY_SIZE * len(directory)


def _samples_to_store(frame: Frame) -> Pixels:
    """Return the frame's pixels and its further bands as one little-endian (H, W, C) array."""
    samples = np.atleast_3d(frame.pixels)
    bands = frame.info.get("bands")
    if bands is not None:
        height, width = samples.shape[:2]
        samples = np.dstack([samples, resized(bands, height, width)])  # a model may have enlarged the picture
    return samples.astype(frame.pixels.dtype.newbyteorder("<"), order="C", copy=False)


def _deflated(samples: Pixels) -> bytes | bytearray | memoryview:
    """Compress the samples. Integers are stored as differences along each row, which makes them smaller."""
    if samples.dtype.kind != "f":
        samples = imagecodecs.delta_encode(samples, axis=1)
    return imagecodecs.deflate_encode(cast(bytes, samples), level=1)  # it takes any buffer


def _directory_for(frame: Frame, samples: Pixels, strip_size: int) -> ImageFileDirectory_v2:
    """Return a page's tags: how its samples are stored, and the frame's metadata."""
    exif = Image.Exif()
    exif.load(frame.info.get("exif", b""))
    tags = _tag_values(exif, DESCRIPTIVE_TAGS) | _storage_tags(frame, samples, strip_size)
    tags[Tag.InterColorProfile] = frame.info.get("icc_profile")
    tags[Tag.XMLPacket] = frame.info.get("xmp")
    for key, code in BINARY_TAGS.items():
        tags[code] = frame.info.get(key)
    if georeference := frame.info.get("geo"):
        if georeference.pixel_count == math.prod(samples.shape[:2]):
            tags |= georeference.tags
        else:
            frame.left_out.add("map coordinates")  # which a model that enlarges has made wrong
    directory = ImageFileDirectory_v2()
    directory.update({int(tag): value for tag, value in tags.items() if value not in (None, {})})
    return directory


def _storage_tags(frame: Frame, samples: Pixels, strip_size: int) -> dict[int, Any]:
    """Return the tags that a reader needs to decode the strip. Those that do not apply are None."""
    height, width, channels = samples.shape
    is_float = samples.dtype.kind == "f"
    sample_format = SAMPLEFORMAT.IEEEFP if is_float else SAMPLEFORMAT.UINT
    picture = np.atleast_3d(frame.pixels)
    colours = colours_of(picture)
    alphas = picture.shape[2] - colours
    bands = channels - picture.shape[2]
    extra_samples = (int(EXTRASAMPLE.UNASSALPHA),) * alphas + (int(EXTRASAMPLE.UNSPECIFIED),) * bands
    return {
        Tag.ImageWidth: width,
        Tag.ImageLength: height,
        Tag.BitsPerSample: (8 * samples.itemsize,) * channels,
        Tag.SampleFormat: (int(sample_format),) * channels,
        Tag.SamplesPerPixel: channels,
        Tag.PhotometricInterpretation: int(PHOTOMETRIC.RGB if colours == 3 else PHOTOMETRIC.MINISBLACK),
        Tag.ExtraSamples: extra_samples or None,
        Tag.Compression: int(COMPRESSION.ADOBE_DEFLATE),
        Tag.Predictor: None if is_float else int(PREDICTOR.HORIZONTAL),
        Tag.RowsPerStrip: height,
        Tag.StripOffsets: 0,  # Pillow counts it from the directory's end
        Tag.StripByteCounts: strip_size,
    }
