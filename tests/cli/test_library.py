"""`basicsr enhance` over a whole library: what is copied, what is said, and what form results take."""

import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import frames, write_clip
from PIL import Image
from skimage import data
from spandrel.architectures.Compact import Compact
from support import night, saved, write_image

from csd_basicsr import Enhancer
from csd_basicsr.inference import enhancer
from csd_basicsr.inference.change import sample_of

LIT = cv2.resize(data.chelsea(), (96, 64), interpolation=cv2.INTER_AREA)
LARGE = 1200, 900


@pytest.fixture
def library(basicsr):
    write_image("in/dark.jpg", night(0))
    Image.fromarray(LIT).save("in/fine.jpg")
    with Path("in/fine.jpg").open("ab") as file:
        file.write(b"a motion clip")


def listed(folder="out"):
    return {file.name for file in Path(folder).iterdir() if not file.name.startswith(".")}


def is_copy(name):
    return Path("out", name).read_bytes() == Path("in", name).read_bytes()


def test_a_fine_file_is_copied_and_each_outcome_is_counted_and_logged(library, basicsr):
    Path("in/bad.jpg").write_text("text")
    told = basicsr("enhance", "in", "-o", "out", "--log", "log.jsonl", status=1)
    assert is_copy("fine.jpg") and not is_copy("dark.jpg")
    assert "Enhanced 1 file into out\nAlready fine: 1 file." in told.out and "1 file could not" in told.err
    basicsr("enhance", "in/fine.jpg", "-o", "out", "--log", "log.jsonl")
    bad, dark, fine, again = map(json.loads, Path("log.jsonl").read_text().splitlines())
    assert [line["status"] for line in (bad, dark, fine, again)] == ["failed", "brightened", "fine", "done"]
    assert fine["change"] < 1.5 < dark["change"] and dark["result"] == "out/dark.jpg" and "damaged" in bad["problem"]


def test_a_log_never_goes_into_another_file(library, basicsr):
    before = Path("in/dark.jpg").read_bytes()
    assert "not a log of ours" in basicsr("enhance", "in", "--log", "in/dark.jpg", status=1).err
    assert Path("in/dark.jpg").read_bytes() == before


def test_fine_files_can_be_left_out_with_their_sidecars(library, basicsr):
    Path("in/fine.xmp").write_text("<x/>")
    assert "Already fine: 1 file, left out." in basicsr("enhance", "in", "-o", "out", "--skip-fine").out
    assert listed() == {"dark.jpg"}


def test_a_fine_file_is_still_enlarged_or_converted(library, basicsr):
    basicsr("enhance", "in/fine.jpg", "-o", "large", "--model", saved(Compact(num_feat=4, num_conv=1, upscale=2)))
    basicsr("enhance", "in", "-o", "out", "--format", "png")
    assert Image.open("large/fine.jpg").size == (192, 128) and Image.open("out/fine.png").format == "PNG"
    basicsr("enhance", "in", "-o", "out", "--format", "JPEG")
    assert is_copy("fine.jpg")


@pytest.fixture
def sizes_run(monkeypatch):
    def noting(runner, pixels, *others, real=enhancer.run_in_tiles):
        sizes.append(pixels.shape[:2])
        return real(runner, pixels, *others)

    sizes = []
    monkeypatch.setattr(enhancer, "run_in_tiles", noting)
    return sizes


def test_a_sample_shows_that_a_large_photo_is_fine_but_never_that_it_is_not(basicsr, sizes_run):
    write_image("in/fine.png", cv2.resize(LIT[..., ::-1], LARGE))
    basicsr("enhance", "in", "-o", "out")
    assert is_copy("fine.png") and sizes_run == [(300, 400)]
    write_image("in/dark.png", dark := cv2.resize(LIT, LARGE) // 6)
    basicsr("enhance", "in", "-o", "out")
    assert np.abs(cv2.imread("out/dark.png")[..., ::-1].astype(int) - Enhancer()(dark[..., ::-1])).max() <= 1


def test_another_network_is_judged_on_the_whole_photo(basicsr, sizes_run, unchanging):
    write_image("in/fine.png", cv2.resize(LIT, LARGE))
    basicsr("enhance", "in", "-o", "out", "--model", unchanging)
    assert is_copy("fine.png") and sizes_run == [LARGE[::-1]]


@pytest.mark.parametrize("period", [2, 3, 4, 6])
def test_no_pattern_hides_from_a_sample(period):
    stripes = np.zeros(LARGE[::-1], np.uint8)
    stripes[::period, ::period] = 255
    assert sample_of(stripes).mean() == pytest.approx(stripes.mean(), rel=0.4)


def test_a_large_clip_is_judged_by_samples_of_every_frame(basicsr, sizes_run):
    Path("in").mkdir()
    write_clip("in/fine.mp4", [lit := cv2.resize(LIT, LARGE)] * 3)
    basicsr("enhance", "in", "-o", "out")
    assert is_copy("fine.mp4") and sizes_run == [(300, 400)] * 3
    write_clip("in/dusk.mp4", [lit, lit, lit // 6])
    basicsr("enhance", "in", "-o", "out")
    assert frames("out/dusk.mp4")[-1].to_ndarray(format="rgb24").mean() > 2 * (lit // 6).mean()


def test_a_clip_is_copied_only_if_all_of_it_is_fine(basicsr):
    Path("in").mkdir()
    write_clip("in/fine.mp4", [LIT] * 6)
    write_clip("in/dusk.mp4", [LIT] * 5 + [LIT // 6])
    basicsr("enhance", "in", "-o", "out", "--compare")
    assert is_copy("fine.mp4") and len(frames("out/dusk.mp4")) == 6 and len(listed()) == 4
    assert frames("out/dusk.mp4")[-1].to_ndarray(format="rgb24").mean() > LIT.mean() / 2


def test_results_have_their_inputs_dates(library, basicsr):
    for name in listed("in"):
        os.utime(Path("in", name), (0, 1_000_000_000))
    basicsr("enhance", "in", "-o", "out")
    assert {Path("out", name).stat().st_mtime for name in listed()} == {1_000_000_000}


def test_sidecars_follow_their_photos_names_and_replace_nothing(basicsr):
    for number, name in enumerate(("x/a.png", "x/a.bmp", "y/a.tif")):
        write_image(name, night(number))
    for name in ("x/a.xmp", "x/a.png.XMP", "y/a.xmp"):
        Path(name).write_text(name)
    assert "Skipped" not in basicsr("enhance", "x", "-o", "one", "--format", "jpg").out
    sidecars = {name: Path("one", name).read_text() for name in listed("one") if not name.endswith("jpg")}
    assert sidecars == {"a.xmp": "x/a.xmp", "a-2.xmp": "x/a.xmp", "a-2.jpg.XMP": "x/a.png.XMP"}
    basicsr("enhance", "x/a.bmp", "y/a.tif", "-o", "out")
    assert [Path("out", name).read_text() for name in ("a.xmp", "a.tif.xmp")] == ["x/a.xmp", "y/a.xmp"]
    Path("out/a.xmp").write_text("edited")
    assert "never replaced" in basicsr("enhance", "x/a.bmp", "-o", "out", "--overwrite", status=1).err
    assert Path("out/a.xmp").read_text() == "edited"


def test_one_input_can_name_its_file(library, basicsr):
    basicsr("enhance", "in/dark.jpg", "-o", "new/bright.png", "--tile", "32")
    assert np.abs(np.asarray(Image.open("new/bright.png"), int) - Enhancer()("in/dark.jpg")).max() <= 1
    assert "overwrite an input" in basicsr("enhance", "in/dark.jpg", "-o", "in/dark.jpg", "--overwrite", status=1).err
    assert "never replaced" in basicsr("enhance", "in/dark.jpg", "-o", "in/fine.jpg", "--overwrite", status=1).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in -o a.png", "more than one input"),
        ("in/*.jpg -o a.png", "more than one input"),
        ("in/dark.jpg -o a.png --format jpg", "disagree"),
        ("in/dark.jpg -o a.mp4", "cannot be converted to .mp4"),
        ("in/dark.jpg -o a.gif", "cannot be converted to .gif"),
    ],
)
def test_an_impossible_output_is_explained(arguments, cause, library, basicsr):
    assert cause in basicsr("enhance", *arguments.split(), status=1).err and listed(".") == {"in"}


def test_a_converted_file_does_not_take_anothers_name(basicsr):
    write_image("in/a.bmp", night(0))
    write_image("in/a.jpg", night(1, (20, 30)))
    write_clip("in/a.mp4", [night(2)] * 2)
    basicsr("enhance", "in", "-o", "out", "--format", "jpg")
    assert listed() == {"a.jpg", "a-2.jpg", "a.mp4"} and Image.open("out/a.jpg").size == (30, 20)
    basicsr("enhance", "in/a.mp4", "-o", "a.mkv")
    assert len(frames("a.mkv")) == 2


@pytest.mark.parametrize("suffix", ["jpg", "webp", "heic", "avif"])
def test_the_quality_sets_the_size(suffix, basicsr):
    write_image("a.png", data.chelsea()[:128, :128] // 5)
    for quality in (20, 90):
        basicsr("enhance", "a.png", "-o", f"{quality}.{suffix}", "--quality", quality)
    assert Path(f"20.{suffix}").stat().st_size < Path(f"90.{suffix}").stat().st_size / 2
    assert "other settings" in basicsr("enhance", "a.png", "-o", f"20.{suffix}", status=1).err


def test_a_pattern_is_expanded_unless_it_is_a_name(basicsr):
    for seed, name in enumerate(("in/a.png", "in/deep/b.png", "in/c.bmp", "in/[a].png")):
        write_image(name, night(seed))
    basicsr("enhance", "in/**/?.png", "-o", "out")
    basicsr("enhance", "in/[a].png", "-o", "one")
    assert listed() == {"a.png", "b.png"} and listed("one") == {"[a].png"}
    assert "no such file" in basicsr("enhance", "in/*.heic", status=1).err


def test_ten_times_as_many_files_take_no_more_memory(basicsr):
    for number in range(110):
        write_image(f"{'few' if number < 10 else 'many'}/{number}.jpg", night(number, (300, 400)))
    program = """
import pathlib, csd_basicsr.cli
for folder in ("few", "many"):
    assert csd_basicsr.cli.main(["enhance", folder, "--device", "cpu"]) == 0
    print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    few, many = map(int, done.stdout.splitlines()[1::2])
    assert many - few < 20_000  # in kB; their pixels are 36,000
