"""The shipped weights."""

import hashlib
import json

import numpy as np
import pytest
from skimage import data
from support import PUBLIC_DATA, ROOT, needs_public_data, read_scores, script, unmet

from csd_basicsr import Enhancer, load_network
from csd_basicsr.weights import SHIPPED, locate

TEST_SETS = {
    "lol": (PUBLIC_DATA / "LOL/eval15/low", PUBLIC_DATA / "LOL/eval15/high"),
    "fivek": (PUBLIC_DATA / "FiveK/test/input", PUBLIC_DATA / "FiveK/test/target"),
    "night": (PUBLIC_DATA / "LIME",),
    "highlights": (PUBLIC_DATA / "LIME", PUBLIC_DATA / "NPE"),
}
every_name = pytest.mark.parametrize("name", SHIPPED)


def record(name):
    return json.loads(locate(name).with_suffix(".json").read_text())


@every_name
def test_the_record_is_that_of_the_file(name):
    content = locate(name).read_bytes()
    recorded = record(name)
    assert len(content) < 3e6 and hashlib.sha256(content).hexdigest() == recorded["sha256"]
    assert type(load_network(name)).__name__ == recorded["network"]
    assert all((ROOT / file).is_file() for file in recorded["option_files"])
    assert all(source["terms"] for source in recorded["data"]) and recorded["training_minutes"] > 0


@needs_public_data
@every_name
def test_the_recorded_scores_hold(name):
    recorded = record(name)["scores"]
    flags = [part for key in recorded.keys() & TEST_SETS.keys() for part in (f"--{key}", *TEST_SETS[key])]
    measured = json.loads(script("score_weights.py", name, *flags).stdout)
    assert measured.keys() == recorded.keys()
    for key, scores in recorded.items():
        assert measured[key] == pytest.approx(scores, rel=0.002, abs=0.003)


@pytest.mark.parametrize("name", ["lite-lol", "slite-lol"])
def test_the_light_weights_keep_a_lamp_lit(name):
    room = data.chelsea() // 8
    room[100:140, 200:260] = 235
    assert Enhancer(name)(room)[100:140, 200:260].mean(axis=2).min() >= 150


@every_name
@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (1, 1, 1), (30, 0, 0), (0, 0, 255), "noise"], ids=str)
def test_degenerate_pictures_give_finite_results(name, colour):
    picture = np.random.default_rng(0).random((70, 90, 3)) if colour == "noise" else np.full((70, 90, 3), colour) / 255
    assert np.isfinite(Enhancer(name)(picture)).all()


@pytest.mark.parametrize(
    ("colour", "levels"),
    [*(((grey,) * 3, 8) for grey in (0, 20, 128, 255)), ((0, 0, 255), 8), ((40, 0, 0), 15), unmet((40, 0, 0), 8)],
)
def test_photo_keeps_a_single_colour_flat_and_of_its_hue(colour, levels):
    result = Enhancer()(np.full((96, 128, 3), colour, np.uint8)).astype(int)
    middle = result[48, 64]
    assert np.abs(result - middle).max() <= levels
    assert np.abs(middle / max(middle.max(), 40) - np.divide(colour, max(*colour, 1))).max() < 0.2


@pytest.mark.parametrize("contrast", [0, 0.05, 0.15])
def test_photo_does_not_take_a_dark_wall_for_a_white_one(contrast):
    wall = 20 + contrast * (data.brick() - data.brick().mean())
    assert 20 <= Enhancer()(wall.astype(np.uint8)).mean() < 170


def test_photo_keeps_noise_as_bright_as_it_is():
    noise = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
    assert Enhancer()(noise).mean() == pytest.approx(noise.mean(), abs=10)


def test_photo_leaves_a_well_lit_photo_alone_and_restores_a_dark_one():
    photo = data.chelsea()
    assert np.abs(Enhancer()(photo).astype(int) - photo).mean() < 2
    assert 85 < Enhancer()(photo // 6).mean() < 165  # the range of well-exposed photos


@pytest.mark.usefixtures("lol")
def test_a_name_stands_for_a_checkpoint_in_an_option_file(basicsr):
    basicsr.test("path:pretrain_network_g=lite-lol")
    assert min(row["psnr"] for row in read_scores("results/run/scores/LOL.csv").values()) > 14
