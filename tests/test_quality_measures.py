"""The measures of picture quality, on made-up pictures and enhancers whose figures can be worked out by hand."""

import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, scene, write_image, write_pairs

from csd_basicsr import CSDError


@pytest.fixture(autouse=True)
def scripts_can_be_imported(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def measures():
    return import_module("quality.measures")


@pytest.fixture
def public_sets():
    return import_module("quality.public_sets")


@pytest.fixture
def score_weights(monkeypatch, capsys):
    """Run the command in this process, and return its scores and its remarks."""

    def run(*flags):
        monkeypatch.setattr(sys, "argv", ["score_weights.py", "photo", *flags])
        import_module("score_weights").main()
        printed = capsys.readouterr()
        return json.loads(printed.out), printed.err

    return run


def flat(level, size=(60, 80)):
    return np.full((*size, 3), level, np.uint8)


def unchanged(photo):
    return photo


def adding(levels):
    return lambda photo: (photo.astype(int) + levels).clip(0, 255).astype(np.uint8)


def multiplying(gain):
    return lambda photo: (photo * float(gain)).clip(0, 255).round().astype(np.uint8)


def half_dark():
    """Return a striped picture that is dark on the left and lit on the right."""
    photo = flat(20, (200, 400))
    photo[:, 200:] = 160
    photo[np.arange(200) % 8 < 4] += 10
    return photo


def test_paired_averages_over_photos(measures):
    pairs = [(flat(100), flat(101)), (flat(100), flat(110))]
    assert measures.paired(unchanged, pairs)["psnr"] == pytest.approx(20 * np.log10(255) - 10)


def test_kept_caps_an_unchanged_photo(measures):
    assert measures.kept(unchanged, [scene(0)]) == {"psnr": 40, "percent_at_25": 100}
    assert measures.kept(adding(51), [flat(100)]) == pytest.approx({"psnr": 20 * np.log10(5), "percent_at_25": 0})


def test_noise_forgives_exposure_and_colour_but_not_grain(measures):
    clean = flat(120)
    grainy = (clean + np.random.default_rng(0).normal(0, 12, clean.shape)).astype(np.uint8)
    tinted = flat((120, 80, 60))
    assert measures.noise(multiplying(3), [(tinted, clean)])["psnr"] > 50
    assert 24 < measures.noise(multiplying(3), [(grainy, clean)])["psnr"] < 28


def test_night_counts_clipped_pixels_and_dimmed_lights(measures):
    photo = half_dark()
    photo[:10, :10] = 255
    doubled = measures.night(multiplying(2), [photo])
    assert (doubled["lift"], doubled["percent_clipped"], doubled["percent_of_lights_dimmed"]) == (2, 50, 0)
    assert measures.night(multiplying(0.5), [photo])["percent_of_lights_dimmed"] == 100


def test_highlights_are_counted_over_all_photos(measures):
    photos = [flat(210, (10, 30)), flat(250, (10, 10)), flat(100)]
    assert measures.highlights(adding(-70), photos) == {"percent_below_150": 75}


def test_deep_nights_tells_haze_from_light(measures):
    photo = flat(0)
    photo[:, 40:] = 10
    photos = [photo, flat(15)]  # the second is not dark enough to count
    assert measures.deep_nights(multiplying(5), photos) == {"level": 25, "haze": 0}
    assert measures.deep_nights(adding(20), photos) == {"level": 25, "haze": 20}


def test_regions_gives_a_grey_veil_no_credit(measures):
    photos = [half_dark(), flat(20)]  # the second has no lit region
    assert measures.regions(adding(40), photos) == pytest.approx({"dark_lift": 1, "lit_contrast": 1}, abs=0.001)
    gained = measures.regions(multiplying(1.5), photos)
    assert gained == pytest.approx({"dark_lift": 1.5, "lit_contrast": 1 / 1.5}, abs=0.001)


def test_framed_sees_only_an_enhancer_that_the_frame_misleads(measures):
    def to_a_mean_of_100(photo):
        return multiplying(100 / photo.mean())(photo)

    assert measures.framed(multiplying(2), [flat(20)]) == {"shift": 0}
    assert measures.framed(to_a_mean_of_100, [flat(20)])["shift"] > 50


def test_everyday_and_screens_count_the_pictures_of_their_kind(measures):
    pictures = [flat(10), flat(75), flat(200), flat(250), flat(255)]
    assert measures.everyday(adding(11), pictures) == {"percent_over_10": 50, "percent_changed": 75}
    assert measures.screens(multiplying(1.1), pictures) == {"percent_changed": 50}


def test_lit_subjects_takes_only_those_before_a_dark_background(measures):
    subject = np.zeros((60, 80), bool)
    subject[20:40, 20:60] = True
    flash = np.where(subject[..., None], flat(120), flat(9))
    scores = measures.lit_subjects(multiplying(2), [(flash, subject), (flat(100), subject)])
    assert scores == pytest.approx({"shift": 120, "worst_tenth": 120, "background": 1.9})


def test_the_splits_share_nothing_with_each_other_or_with_training(public_sets):
    trained_batches = [2, 5, 7, 9, 10, 12, 16, 18, 21, 23, 27, 29, 30, 32, 36, 38]
    batches, streets = public_sets.RENOIR_BATCHES, public_sets.DARK_FACE_STREETS
    assert sorted([*trained_batches, *batches["val"], *batches["test"]]) == list(range(1, 41))
    assert sorted([*range(3, 101, 4), *streets["val"], *streets["test"]]) == list(range(1, 101))


def test_a_hidden_file_does_not_move_the_splits(public_sets):
    for number in range(12):
        write_image(f"photos/{number:02}.png", flat(number))
    Path("photos/.DS_Store").touch()

    def numbers(read, split):
        return [photo[0, 0, 0] for photo in read(Path("photos"), split)]

    assert numbers(public_sets.backlit, "test") == [0, 2, 4, 6, 8, 10]
    assert numbers(public_sets.backlit, "val") == [1, 3, 5, 7, 9, 11]
    assert numbers(public_sets.screenshots, "test") == [0, 8]
    assert numbers(public_sets.screenshots, "val") == [1, 9]


def test_sice_gives_the_dark_frames_of_one_split_in_rgb(public_sets, monkeypatch):
    Path("scenes.csv").write_text("scene,split,frames\n1,val,0.png 1.png 2.png\n2,test,absent.png\n")
    monkeypatch.setattr(public_sets, "SICE_SCENES", Path("scenes.csv"))
    for number, bgr in enumerate([2, (10, 20, 30), 140]):
        write_image(f"{number}.png", flat(bgr))
    [pair] = public_sets.sice(Path(), "val")
    assert pair.photo[0, 0].tolist() == [30, 20, 10] and pair.reference.shape == pair.photo.shape
    with pytest.raises(CSDError, match=r"absent\.png is missing"):
        list(public_sets.sice(Path(), "test"))


def test_the_command_scores_the_data_that_it_is_given(score_weights):
    write_pairs("pairs", 2)
    write_image("duts/DUTS-TE/DUTS-TE-Image/a.jpg", flat(130))
    write_image("duts/DUTS-TE/DUTS-TE-Mask/a.png", flat(0))
    pairs = "pairs/low", "pairs/high"
    scores, remarks = score_weights("--lol", *pairs, "--fivek", *pairs, "--framed", "--duts", "duts")
    assert list(scores) == ["lol", "fivek", "kept", "framed", "everyday"]
    assert "Left out lit_subjects: no picture has a lit subject" in remarks


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--framed"], "needs --lol and --fivek"),
        (["--framed", "--split", "val"], "needs --sice"),
        (["--renoir", "."], "noisy.bmp is missing"),
        (["--duts", "."], "DUTS-TE-Image is missing"),
    ],
)
def test_the_command_names_what_is_missing(score_weights, flags, message):
    with pytest.raises(SystemExit, match=message):
        score_weights(*flags)
