"""What must not fool the exposure."""

from functools import cache

import cv2
import imagecodecs
import numpy as np
import pytest
import torch
from clips import frames, write_clip
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data
from support import PUBLIC_DATA, needs_public_data, unmet, write_image

from csd_basicsr import CSDError, Enhancer
from csd_basicsr.geometry.borders import within_borders
from csd_basicsr.geometry.thumbnails import place_in, thumbnail
from csd_basicsr.geometry.thumbnails_torch import view_of

photo = cache(lambda: Enhancer(full_precision=True, device="cpu"))
LIT = cv2.resize(data.coffee(), (180, 120), interpolation=cv2.INTER_AREA)
DARK = (LIT / 8).round().astype(np.uint8)
SRGB = imagecodecs.cms_profile("srgb")
PROPHOTO = {"whitepoint": [0.3457, 0.3585, 1], "primaries": [0.7347, 0.2653, 1, 0.1596, 0.8404, 1, 0.0366, 0.0001, 1]}
SPACES = {
    "adobe": imagecodecs.cms_profile("adobergb"),
    "prophoto": imagecodecs.cms_profile("rgb", gamma=1.8, **PROPHOTO),
}


def framed(picture, rows, columns, colour):
    return np.pad(picture, (rows, columns, (0, 0)), constant_values=colour)


@given(st.tuples(*[st.integers(0, 9)] * 4), st.sampled_from([0, 200, 255]), st.integers(2, 70), st.integers(2, 70))
def test_arrays_and_tensors_find_the_same_borders(margins, colour, height, width):
    top, bottom, left, right = margins
    inside = np.random.default_rng(0).integers(1, 150, (height, width, 3), np.uint8)
    picture = framed(inside, (top, bottom), (left, right), colour)
    area, view = within_borders(picture), view_of(torch.from_numpy(picture).permute(2, 0, 1)[None] / 255)
    assert area[0] == (slice(top, top + height) if top and bottom else slice(0, len(picture)))
    np.testing.assert_allclose(view.thumbnail[0].permute(1, 2, 0), thumbnail(picture[area], 48), atol=2e-4)
    np.testing.assert_allclose(view.place[0], place_in(area, np.s_[0 : len(picture), 0 : picture.shape[1]]), atol=1e-5)


@pytest.mark.parametrize("picture", [DARK, LIT], ids=["dark", "lit"])
@pytest.mark.parametrize(("rows", "columns", "colour"), [(4, 4, 255), (20, 0, 0), (0, 194, 0)])
def test_a_border_changes_nothing_and_keeps_its_colour(picture, rows, columns, colour):
    result = photo()(framed(picture, (rows, rows), (columns, columns), colour)).astype(int)
    inside = np.s_[rows : rows + 120, columns : columns + 180]
    assert abs((result[inside] - photo()(picture))[12:-12, 12:-12].mean()) < 1
    result[inside] = colour
    assert np.abs(result - colour).mean() < 2


@pytest.mark.parametrize("levels", [4, unmet(2)])
def test_the_fringe_beside_a_white_margin_darkens_little(levels):
    inside = photo()(framed(DARK, (4, 4), (4, 4), 255))[4:-4, 4:-4]
    assert inside.mean() == pytest.approx(photo()(DARK).mean(), abs=levels)


def test_a_time_stamp_changes_little():
    stamped = cv2.putText(DARK.copy(), "2026-03-14 02:41", (4, 10), cv2.FONT_HERSHEY_SIMPLEX, 0.3, (255,) * 3)
    assert photo()(stamped)[24:].mean() == pytest.approx(photo()(DARK)[24:].mean(), abs=4)


def test_a_blinking_lamp_is_no_cut(basicsr):
    with_lamp = DARK.copy()
    with_lamp[10:25, 10:25] = 255
    write_clip("a.mp4", ([DARK] * 6 + [with_lamp] * 6) * 3)
    basicsr("enhance", "a.mp4", "-o", "out")
    means = [frame.to_ndarray(format="rgb24")[50:].mean() for frame in frames("out/a.mp4")]
    assert min(means) > 60 and np.ptp(means) <= 3


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("picture", [DARK, DARK[..., 1]], ids=["colour", "grey"])
def test_fewer_bits_in_sixteen_are_brightened(bits, picture, basicsr):
    stored = picture.astype(np.uint16) << (bits - 8)
    basicsr("enhance", write_image("a.png", stored), "-o", "out")
    assert min(cv2.imread("out/a.png", -1).mean(), photo()(stored).mean()) / 257 >= 40
    assert np.array_equal(photo()(stored, strength=0), stored)


def test_eight_dark_bits_in_sixteen_are_not_taken_for_fewer():
    faint = DARK // 3
    assert np.abs(photo()(faint * np.uint16(257)) / 257 - photo()(faint)).max() < 0.6


def converted(pixels, source, target):
    return imagecodecs.cms_transform(pixels, source, target, colorspace="rgb", outcolorspace="rgb")


@pytest.mark.parametrize("space", SPACES)
def test_a_colour_space_does_not_change_the_exposure(space, basicsr):
    dark = LIT // 5
    Image.fromarray(converted(dark, SRGB, SPACES[space])).save("a.png", icc_profile=SPACES[space])
    basicsr("enhance", "a.png", "-o", "out", "--full-precision", "--device", "cpu")
    with Image.open("out/a.png") as result, Image.open("a.png") as original:
        assert converted(np.array(result), SPACES[space], SRGB).mean() == pytest.approx(photo()(dark).mean(), abs=3)
        assert np.array_equal(photo()(original), result)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize(
    "profile", [*SPACES.values(), imagecodecs.cms_profile("gray", gamma=1.8), b"\0" * 16 + b"RGB "]
)
def test_a_profile_alone_changes_no_colour(profile, dtype, unchanging):
    white = 1 if dtype is np.float32 else np.iinfo(dtype).max
    picture = (np.random.default_rng(0).uniform(0.05, 1, (20, 30, 4)) * white).astype(dtype)
    result = Enhancer(unchanging, full_precision=True)(picture, profile=profile)
    assert result.dtype == dtype and np.abs(result.astype(float) - picture).max() <= white / 2000


@needs_public_data
def test_a_night_five_times_darker_comes_out_at_least_half_as_bright():
    for file in sorted((PUBLIC_DATA / "LIME").iterdir()):
        night = np.asarray(Image.open(file).convert("RGB"))
        assert photo()((night / 5).round().astype(np.uint8)).mean() >= photo()(night).mean() / 2, file.name


@pytest.mark.parametrize("picture", [DARK, LIT], ids=["dark", "lit"])
def test_more_strength_is_brighter_and_clips_nothing(picture):
    full, more, most = (photo()(picture / np.float32(255), strength) for strength in (1, 1.5, 2))
    assert full.mean() + 0.03 < more.mean() < most.mean() - 0.03
    assert most[full.max(axis=2) < 0.99].max() < 0.998
    assert np.abs(photo()(picture / np.float32(255), 1.001) - full).max() < 0.001


def test_a_model_without_such_a_light_refuses_more_strength():
    with pytest.raises(CSDError, match="no light to raise"):
        Enhancer("lite-lol", strength=1.2)
    assert Enhancer(["photo", "lite-lol"], strength=1.2)(DARK).shape == DARK.shape
