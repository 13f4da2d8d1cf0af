import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from basicsr.metrics import calculate_psnr, calculate_ssim
from support import read_scores, scene, write_image, write_pairs

pytestmark = pytest.mark.usefixtures("basicsr")


def write_results(folder, template, count=12, divisor=2):
    for number in range(count):
        write_image(Path(folder, template.format(number)), scene([0, number]) // divisor)


@pytest.mark.parametrize("template", ["{}.png", "{}_x4.bmp", "enhanced_{}_fake_B.TIF", "low{}-2.png", "{}out.png"])
def test_results_find_their_partners_and_get_basicsrs_scores(template, basicsr):
    write_pairs("LOL", 12, names=("low{}.png", "normal{}.png"))
    write_results("theirs/results", template)
    said = basicsr("score", "theirs/results", "--reference", "LOL/high", "--input", "LOL/low").out
    scores = read_scores("results/theirs/scores/LOL.csv")
    for number in range(12):
        pair = scene([0, number]) // 2, scene([0, number])
        assert scores[f"low{number}"]["psnr"] == pytest.approx(calculate_psnr(*pair, 0), abs=1e-4)
        assert scores[f"low{number}"]["ssim"] == pytest.approx(calculate_ssim(*pair, 0), abs=1e-4)
    assert f"{np.mean([row['psnr'] for row in scores.values()]):.4f}" in said and "loe" in said


def test_what_would_give_a_wrong_mean_is_refused(basicsr):
    write_pairs(".", 3)
    command = "score", "theirs", "--reference", "high"
    write_results("theirs", "{}_out.png", count=2)
    assert "high/2.png" in basicsr(*command, status=1).err
    write_image("theirs/2_out.png", scene(0, (36, 48)))
    assert "2_out.png is 48x36, but high/2.png is 48x40" in basicsr(*command, status=1).err
    write_results("theirs", "{}_out.png", count=3)
    assert "loe needs --input" in basicsr(*command, "--metrics", "loe", status=1).err
    write_results("theirs", "{}_in.png", count=3)  # the inputs, saved beside the results
    basicsr(*command, status=1)
    assert "names a folder" in basicsr(*command, "--name", "../out", status=1).err
    assert not list(Path("results").glob("*/*"))


def test_a_methods_sets_gather_in_one_run_and_other_pictures_move_it_aside(basicsr):
    write_pairs("A", 3)
    write_pairs("B", 3, seed=1, size=(100, 200))
    for folder, divisor in {"first": 2, "second": 3}.items():
        write_results(folder, "{}.png", 3, divisor)
    basicsr("score", "first", "--reference", "A/high", "--name", "m")
    for _ in range(2):
        assert "niqe" in basicsr("score", "B/high", "--input", "B/low", "--name", "m").out
    assert {file.name for file in Path("results").glob("*/scores/*.json")} == {"A.json", "B.json"}
    basicsr("score", "second", "--reference", "A/high", "--name", "m")
    assert len(list(Path("results").glob("m_archived_*/scores/*.json"))) == 2


def test_scoring_a_tests_pictures_repeats_its_scores_and_never_moves_them(basicsr, lol):
    basicsr.test("path:pretrain_network_g=lite-lol")
    command = "score", "results/run/visualization/LOL", "--reference", "datasets/lmdb/LOL/test/high.lmdb"
    assert "Give the run another name" in basicsr(*command, "--name", "run", status=1).err
    basicsr(*command, "--name", "again")
    assert read_scores("results/again/scores/LOL.csv") == read_scores("results/run/scores/LOL.csv")


def test_memory_does_not_grow_with_the_pictures(basicsr, monkeypatch):
    monkeypatch.setattr(cv2, "getNumThreads", lambda: 1)  # or the peak depends on how the threads overlap

    def peak(count):
        write_pairs(str(count), count, size=(120, 160))
        tracemalloc.start()
        basicsr("score", f"{count}/low", "--reference", f"{count}/high", "--metrics", "psnr")
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(1)
    assert (peak(100)[0] - peak(10)[0]) / 90 < 120 * 160 * 3 / 4


def test_several_exposures_are_scored_against_their_one_reference(basicsr):
    write_image("long/1_00_10s.png", scene(0))
    for name in ("1_00_0.1s", "1_01_0.04s"):
        write_image(f"short/{name}.png", scene(0) // 9)
        write_image(f"theirs/{name}_out.png", scene(0) - 1)
    basicsr("score", "theirs", "--reference", "long", "--input", "short")
    assert read_scores("results/theirs/scores/long.csv").keys() == {"1_00_0.1s", "1_01_0.04s"}
