"""Files as people have them, through `basicsr enhance`."""

import struct
import sys
import zlib
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageSequence
from support import night

from csd_basicsr import Enhancer
from csd_basicsr.media.exif import reoriented
from csd_basicsr.media.formats import BY_SUFFIX, ImageFormat
from csd_basicsr.media.pixels import to_float
from csd_basicsr.storage.images import list_images

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
DARK = night(0)
Tag = ExifTags.Base
pillow_heif.register_heif_opener()


@pytest.fixture
def enhanced(basicsr, monkeypatch):
    monkeypatch.setattr("csd_basicsr.cli.enhance.DEFAULT_MIN_CHANGE", 0)  # so that every file meets its encoder

    def enhance(name):
        basicsr("enhance", name, "-o", "out", "--full-precision")
        return Path("out", name)

    return enhance


@pytest.fixture
def refusal(basicsr):
    def refuse(name):
        error = basicsr("enhance", name, "-o", "out", status=1).err
        assert name in error and not list(Path("out").glob("*"))
        return error

    return refuse


def expected(pixels):
    return Enhancer(full_precision=True)(np.asarray(pixels))


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Tag.Make: "Lumen", Tag.Orientation: orientation})
    exif[ExifTags.IFD.Exif] = {Tag.DateTimeOriginal: "2020:01:02 03:04:05"}
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    return exif.tobytes()


def assert_has_metadata(path):
    with Image.open(path) as image:
        exif = image.getexif()
        assert exif[Tag.Make] == "Lumen" and exif.get(Tag.Orientation, 1) == 1
        assert exif.get_ifd(ExifTags.IFD.Exif)[Tag.DateTimeOriginal] == "2020:01:02 03:04:05"
        assert exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] == "N"
        assert image.info["icc_profile"] == PROFILE


@pytest.mark.parametrize("name", ["a.JPG", "ночь 夜.png", "a.tiff", "a.webp", "a.HEIC"])
def test_a_photo_keeps_its_format_and_metadata_and_stands_upright(name, enhanced):
    Image.fromarray(DARK).save(name, exif=camera_exif(orientation=6), icc_profile=PROFILE)
    original, result = Image.open(name), Image.open(enhanced(name))
    assert result.format == original.format and result.size == DARK.shape[:2]
    assert cv2.PSNR(np.asarray(result), expected(ImageOps.exif_transpose(original))) > 33
    assert_has_metadata(Path("out", name))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("name", "mode"), [("a.png", "RGB"), ("a.tif", "RGB"), ("a.tif", "P")])
def test_every_orientation(orientation, name, mode, enhanced):
    image = Image.fromarray(DARK).convert(mode)
    image.save(name, exif=camera_exif(orientation))
    image.info["exif"] = camera_exif(orientation)
    assert np.array_equal(Image.open(enhanced(name)), expected(ImageOps.exif_transpose(image).convert("RGB")))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_lossless_files_keep_their_depth_and_channels(name, dtype, channels, enhanced):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max // 6, (20, 31, channels), dtype).squeeze()
    if name == "a.png":
        imagecodecs.imwrite(name, pixels)
    else:
        kind = {"photometric": "rgb" if channels > 2 else "minisblack", "extrasamples": [2] * (1 - channels % 2)}
        tifffile.imwrite(name, pixels, compression="lzw", byteorder=">", **kind)
    result = imagecodecs.imread(enhanced(name))
    assert result.dtype == dtype and np.array_equal(result, expected(pixels))


def test_exif_keeps_its_bytes_but_for_the_turn_and_the_preview(enhanced):
    def exif(orientation, width, height, preview):
        entry = struct.Struct(">HHII").pack
        outer = entry(Tag.Orientation, 3, 1, orientation << 16) + entry(ExifTags.IFD.Exif, 4, 1, 38)
        inner = entry(Tag.ExifImageWidth, 4, 1, width) + entry(Tag.ExifImageHeight, 4, 1, height)
        return b"Exif\0\0MM\0*\0\0\0\x08\0\2" + outer + bytes([0, 0, 0, preview, 0, 2]) + inner + b"a maker note"

    Image.fromarray(DARK).save("a.jpg", exif=exif(6, 48, 40, preview=38))
    assert Image.open(enhanced("a.jpg")).info["exif"] == exif(1, 40, 48, preview=0)


@given(st.integers(8, 150), st.binary(max_size=6))
def test_damaged_exif_is_no_error(length, noise):
    damaged = camera_exif(6)[:length] + noise
    assert len(reoriented(damaged)[0]) == len(damaged)


def test_a_16_bit_png_keeps_its_metadata(enhanced):
    Image.fromarray(DARK[..., 0].astype(np.uint16) * 257).save("a.png", exif=camera_exif(8), icc_profile=PROFILE)
    assert_has_metadata(enhanced("a.png"))
    assert imagecodecs.imread("out/a.png").shape == DARK.shape[1::-1]


def test_planar_float_and_big_tiffs(enhanced):
    pixels = DARK / np.float32(255)
    tifffile.imwrite("a.tif", pixels.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", bigtiff=True)
    assert np.array_equal(tifffile.imread(enhanced("a.tif")), expected(pixels))


def test_a_10_bit_heic_stays_deep(enhanced):
    pillow_heif.from_bytes("RGB;16", DARK.shape[1::-1], (DARK.astype(np.uint16) * 257).tobytes()).save("a.heic")
    before, after = (pillow_heif.open_heif(file, convert_hdr_to_8bit=False) for file in ("a.heic", enhanced("a.heic")))
    assert after.info["bit_depth"] == 10 and np.mean(after) == pytest.approx(expected(before).mean(), rel=0.02)


@pytest.mark.parametrize("name", ["a.bmp", "a.webp"])
def test_alpha_survives(name, enhanced):
    pixels = np.dstack([DARK, 255 - DARK[..., 0]])
    cv2.imwrite(name, cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGRA))
    assert np.array_equal(Image.open(enhanced(name)), expected(pixels))


def test_a_palette_and_its_transparent_colour(enhanced):
    Image.fromarray(DARK).quantize(16).save("a.png", transparency=3)
    assert np.array_equal(Image.open(enhanced("a.png")), expected(Image.open("a.png").convert("RGBA")))


def test_jpeg_is_written_at_high_quality_and_grey_stays_grey(enhanced):
    Image.fromarray(DARK).convert("L").save("a.jpg", quality=50)
    result = Image.open(enhanced("a.jpg"))
    assert result.mode == "L" and cv2.PSNR(np.asarray(result), expected(Image.open("a.jpg"))) > 42


def ink_profile():
    """The least CMYK profile: lightness falls with black, and the other inks do nothing."""
    ramp, corners = bytes(range(256)), bytes([255, 128, 128, 0, 128, 128] * 8)
    identity = struct.pack(">9i", *(65536 * np.eye(3, dtype=int)).flat)
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + identity + ramp * 4 + corners + ramp * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 0x02100000, b"prtrCMYKLab ", b"acsp")
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_a_cmyk_profile_is_applied_and_then_dropped(name, enhanced):
    Image.new("CMYK", (32, 32), (255, 0, 0, 100)).save(name, icc_profile=ink_profile())
    result = Image.open(enhanced(name))
    assert result.mode == "RGB" and not result.info.get("icc_profile")
    assert np.ptp(np.asarray(result).mean(axis=(0, 1))) < 25  # without the profile, it would be cyan


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp", "a.gif", "a.heic"])
def test_no_frame_is_dropped(name, enhanced):
    first, *others = (Image.fromarray(night(seed)) for seed in range(3))
    first.save(name, save_all=True, append_images=others, duration=[50, 100, 200], loop=2)
    for pair in zip(*(ImageSequence.all_frames(Image.open(file)) for file in (name, enhanced(name))), strict=True):
        before, after = (np.asarray(frame.convert("RGB")) for frame in pair)
        assert cv2.PSNR(after, expected(before)) > 20
        assert all(pair[0].info.get(key) == pair[1].info.get(key) for key in ("duration", "loop"))


def with_second_image(name, xmp=b""):
    Image.fromarray(DARK).save(name, "MPO", save_all=True, append_images=[Image.new("L", (8, 8))], xmp=xmp)


def test_a_jpeg_with_a_gain_map_is_one_photo(enhanced):
    with_second_image("a.jpg", xmp=b'<x xmlns:hdrgm="urn:x" hdrgm:Version="1.0"/>')
    result = Image.open(enhanced("a.jpg"))
    assert (result.format, result.size) == ("JPEG", DARK.shape[1::-1]) and b"Version" not in result.info["xmp"]


def test_a_stereo_jpeg_is_refused(refusal):
    with_second_image("a.mpo")
    content = Path("a.mpo").read_bytes()
    size = struct.pack("<I", Image.open("a.mpo").mpinfo[0xB002][0]["Size"])
    Path("a.mpo").write_bytes(content.replace(struct.pack("<I", 0x030000) + size, struct.pack("<I", 0x020002) + size))
    assert "stereo" in refusal("a.mpo")


def test_the_content_counts_and_not_the_extension(enhanced):
    Image.fromarray(DARK).save("a.jpg", "PNG")
    assert np.array_equal(Image.open(enhanced("a.jpg")), expected(DARK))


@pytest.mark.parametrize("name", ["a.NEF", "a.dng", "renamed.tif"])
def test_camera_raw_is_never_read_as_its_thumbnail(name, refusal):
    tifffile.imwrite(name, DARK, extratags=[(Tag.DNGVersion, "B", 4, (1, 4, 0, 0))])
    assert "camera RAW" in refusal(name)


@pytest.mark.parametrize("kept", [0, 0.3, 0.7, 0.9])
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.bmp", "a.gif", "a.heic"])
def test_a_cut_off_file_is_refused(name, kept, refusal):
    frames = [Image.fromarray(night(seed, (100, 100))) for seed in range(3)]
    frames[0].save(name, **{} if name in ("a.jpg", "a.bmp") else {"save_all": True, "append_images": frames[1:]})
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: int(kept * len(content))])
    assert "cut off" in refusal(name)


def test_a_huge_picture_is_refused_from_its_header(refusal):
    Image.new("RGB", (1, 1)).save("a.png")
    content = bytearray(Path("a.png").read_bytes())
    content[16:24] = struct.pack(">II", 20000, 20000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("a.png").write_bytes(content)
    assert "400 megapixels" in refusal("a.png")


def test_a_missing_library_is_named_with_its_command(refusal, monkeypatch):
    Image.fromarray(DARK).save("a.heic")
    monkeypatch.delitem(sys.modules, "csd_basicsr.media.codecs.heif", raising=False)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert "pip install pillow-heif" in refusal("a.heic")


@pytest.mark.parametrize("suffix", [suffix for suffix, kind in BY_SUFFIX.items() if isinstance(kind, ImageFormat)])
def test_training_and_enhancing_take_the_same_formats_and_see_the_same_pixels(suffix, basicsr):
    Path("in").mkdir()
    Image.fromarray(DARK).save(f"in/a{suffix}", Image.registered_extensions()[suffix])
    basicsr("prepare", "photos", "in")
    [in_folder], [in_lmdb] = map(list_images, (Path("in"), Path("datasets/lmdb/in/test/low.lmdb")))
    assert np.array_equal(in_folder.pixels(), in_lmdb.pixels()) and cv2.PSNR(in_folder.pixels(), DARK[..., ::-1]) > 38
    basicsr("enhance", "in", "-o", "out")
    assert cv2.PSNR(list_images(Path("out"))[0].pixels()[..., ::-1], expected(in_folder.pixels()[..., ::-1])) > 25


@pytest.mark.parametrize("white", [100, 255, 1023, 65535])
@pytest.mark.parametrize(("name", "magic", "shape"), [("a.pgm", 5, (9, 7)), ("a.ppm", 6, (9, 7, 3))])
def test_a_pnm_is_scaled_by_its_own_white(name, magic, shape, white, basicsr):
    values = np.random.default_rng(0).integers(0, white + 1, shape)
    Path(name).write_bytes(f"P{magic} 7 9 {white}\n".encode() + values.astype(">u2" if white > 255 else "u1").tobytes())
    basicsr("enhance", name, "-o", "b.png", "--strength", "0")
    result = to_float(cv2.imread("b.png", cv2.IMREAD_UNCHANGED))
    np.testing.assert_allclose(result[..., ::-1] if magic == 6 else result, values / white, atol=0.51 / max(white, 255))


@pytest.mark.parametrize(("photometric", "extras"), [("rgb", [0]), ("rgb", [2, 0, 0]), ("minisblack", [0, 0, 0])])
def test_bands_that_are_not_colour_or_alpha_stay_as_they_are(photometric, extras, enhanced):
    picture = (DARK if photometric == "rgb" else DARK[..., :1]).astype(np.uint16) * 257
    bands = np.random.default_rng(0).integers(0, 2, (*DARK.shape[:2], len(extras)), np.uint16) * 65535
    tifffile.imwrite("a.tif", np.dstack([picture, bands]), photometric=photometric, extrasamples=extras)
    with tifffile.TiffFile(enhanced("a.tif")) as tiff:
        assert list(tiff.pages[0].extrasamples) == extras
        shown = expected(np.dstack([picture, bands[..., : extras.count(2)]]))[..., : picture.shape[2]]
        assert np.array_equal(tiff.asarray(), np.dstack([shown, bands]))


def with_cicp(name, dtype, code):
    content, chunk = imagecodecs.png_encode(DARK.astype(dtype)), b"cICP" + bytes(code)
    Path(name).write_bytes(content[:33] + struct.pack(">I8sI", 4, chunk, zlib.crc32(chunk)) + content[33:])
    return chunk


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_png_keeps_its_cicp_and_is_refused_if_that_says_hdr(dtype, enhanced, refusal):
    with_cicp("pq.png", dtype, [9, 16, 0, 1])
    assert "it is HDR" in refusal("pq.png")
    assert with_cicp("p3.png", dtype, [12, 13, 0, 1]) in enhanced("p3.png").read_bytes()


def test_a_profile_that_says_hdr_is_refused(refusal):
    Image.fromarray(DARK).save("a.jpg", icc_profile=PROFILE + b"cicp" + bytes([0, 0, 0, 0, 9, 18, 0, 1]))
    assert "it is HDR" in refusal("a.jpg")
