"""A result looks the same in a viewer, however its input named its colour space, or it is refused."""

import io
from pathlib import Path

import av
import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, PngImagePlugin
from support import night

from csd_basicsr.media.codecs.coded_colours import colour_tags

LINEAR, PQ, LOGARITHMIC = 8, 16, 9
LINEAR_GREY = imagecodecs.cms_profile("gray", gamma=1.0)
FLAT = np.full((32, 32, 3), 55, np.uint8)  # which in linear light looks as sRGB's 128 does
pillow_heif.register_heif_opener()


def as_seen(path):
    """Return the mean level in sRGB. This fails if the profile does not fit the pixels."""
    image = Image.open(path)
    profile = io.BytesIO(image.info["icc_profile"])
    opaque = image.convert(image.mode.removesuffix("A"))
    return np.mean(ImageCms.profileToProfile(opaque, profile, ImageCms.createProfile("sRGB"), outputMode="RGB"))


def without_colr(content):
    return content.replace(b"colrnclx", b"freenclx")


@pytest.mark.parametrize("mode", ["L", "LA"])
@pytest.mark.parametrize("suffix", ["webp", "avif", "heic", "jpg", "tif"])
def test_a_grey_photo_gets_a_profile_that_fits_its_new_format(suffix, mode, basicsr):
    Image.fromarray(FLAT).convert(mode).save("a.png", icc_profile=LINEAR_GREY)
    basicsr("enhance", "a.png", "-o", f"b.{suffix}", "--strength", "0")
    assert as_seen(f"b.{suffix}") == pytest.approx(128, abs=2)


def write_linear(name, pixels):
    if name.endswith(".avif"):
        content = imagecodecs.avif_encode(pixels, 95, primaries=1, transfer=LINEAR, matrix=6)
        Path(name).write_bytes(without_colr(content) if name == "bare.avif" else content)
    elif name.endswith(".heic"):
        Image.fromarray(pixels).save(name, color_primaries=1, transfer_characteristics=LINEAR, quality=95)
    else:
        chunks = PngImagePlugin.PngInfo()
        chunks.add(
            *{"cicp.png": (b"cICP", bytes([1, LINEAR, 0, 1])), "gamma.png": (b"gAMA", (10**5).to_bytes(4))}[name]
        )
        Image.fromarray(pixels).save(name, pnginfo=chunks)


@pytest.mark.parametrize("is_grey", [False, True])
@pytest.mark.parametrize("name", ["a.avif", "bare.avif", "a.heic", "cicp.png", "gamma.png"])
def test_linear_light_is_not_relabelled_as_srgb(name, is_grey, basicsr):
    write_linear(name, FLAT[..., 0].copy() if is_grey else FLAT)
    basicsr("enhance", name, "-o", "b.jpg", "--strength", "0")
    assert as_seen("b.jpg") == pytest.approx(128, abs=2)


def test_a_linear_avif_is_enhanced_as_it_looks(basicsr):
    dark = night(0) + np.uint8(30)
    Image.fromarray(dark).save("srgb.png")
    write_linear("linear.avif", (255 * ((dark / 255 + 0.055) / 1.055) ** 2.4).round().astype(np.uint8))
    basicsr("enhance", "srgb.png", "linear.avif", "-o", "out")
    assert as_seen("out/linear.avif") == pytest.approx(np.mean(Image.open("out/srgb.png")), abs=10)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize(("transfer", "words"), [(PQ, "HDR"), (LINEAR, "linear light"), (LOGARITHMIC, "logarithmic")])
def test_a_deep_avif_that_cannot_be_kept_is_refused_even_without_colr(transfer, words, channels, basicsr):
    pixels = np.full((32, 32, channels), 100, np.uint16)
    content = imagecodecs.avif_encode(pixels, 90, bitspersample=10, primaries=9, transfer=transfer, matrix=9)
    Path("a.avif").write_bytes(without_colr(content))
    assert words in basicsr("enhance", "a.avif", status=1).err


def test_a_linear_heic_stays_linear_even_without_colr(basicsr):
    write_linear("a.heic", FLAT)  # libheif puts no tags inside a grey picture
    Path("a.heic").write_bytes(without_colr(Path("a.heic").read_bytes()))
    basicsr("enhance", "a.heic", "-o", "b.heic", "--strength", "0")
    basicsr("enhance", "b.heic", "-o", "c.jpg", "--strength", "0")
    assert as_seen("c.jpg") == pytest.approx(128, abs=2)


def test_an_hdr_heic_is_refused_even_without_colr(basicsr):
    Image.fromarray(FLAT).save(file := io.BytesIO(), "HEIF", color_primaries=9, transfer_characteristics=PQ)
    Path("a.heic").write_bytes(without_colr(file.getvalue()))
    assert "HDR" in basicsr("enhance", "a.heic", status=1).err


def test_the_tags_of_an_animation_are_found_in_its_longer_header():
    with av.open(file := io.BytesIO(), "w", "avif") as container:
        stream = container.add_stream("libsvtav1", 10)
        context = stream.codec_context
        context.width, context.height, context.color_primaries, context.color_trc = 64, 64, 9, PQ
        for seed in range(2):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(night(seed, (64, 64)))))
        container.mux(stream.encode())
    assert colour_tags(file.getvalue()) == (9, PQ)
