"""A subject on a transparent or black canvas is judged by itself."""

import cv2
import numpy as np
import pytest
from clips import frames, write_clip
from skimage import data
from support import write_image

LIT = cv2.resize(data.chelsea()[..., ::-1], (48, 32), interpolation=cv2.INTER_AREA)


def on_canvas(subject, corners, size=(320, 480)):
    """Return a picture with alpha, of which each copy of the subject fills 1%."""
    canvas = np.zeros((*size, 4), np.uint8)
    for top, left in corners:
        canvas[top : top + 32, left : left + 48] = cv2.cvtColor(subject, cv2.COLOR_BGR2BGRA)
    return canvas


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("corners", [[(150, 200)], [(0, 0)], [(10, 10), (270, 420)]])
def test_a_dark_subject_is_enhanced_and_a_lit_one_is_fine(corners, channels, basicsr):
    for name, subject in {"dark": LIT // 6, "lit": LIT}.items():
        write_image(f"in/{name}.png", on_canvas(subject, corners)[..., :channels])
    assert "Enhanced 1 file into out\nAlready fine: 1 file" in basicsr("enhance", "in", "-o", "out").out
    is_subject = on_canvas(LIT, corners)[..., 3] > 0
    assert cv2.imread("out/dark.png")[is_subject].mean() > LIT.mean() / 2


def test_a_large_photos_sample_does_not_speak_for_a_small_subject(basicsr):
    write_image("a.png", on_canvas(LIT // 6, [(400, 500)], size=(1000, 1200)))
    assert "Enhanced 1 file" in basicsr("enhance", "a.png").out


def test_nor_is_a_clips_subject_lost_in_its_canvas(basicsr):
    write_clip("a.mp4", [on_canvas(LIT // 6, [(144, 192)])[..., :3].copy()] * 2)
    basicsr("enhance", "a.mp4", "-o", "out")
    assert frames("out/a.mp4")[0].to_ndarray(format="rgb24")[144:176, 192:240].mean() > LIT.mean() / 3


def test_stars_are_no_subject(basicsr):
    sky = np.zeros((320, 480, 3), np.uint8)
    sky[np.random.default_rng(0).random(sky.shape[:2]) < 0.001] = 150
    write_image("sky.png", sky)
    assert "Already fine" in basicsr("enhance", "sky.png").out
