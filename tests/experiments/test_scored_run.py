"""`basicsr score` never loses a score, and never mixes two methods."""

import json
from pathlib import Path

import pytest
from support import read_scores, scene, write_image, write_pairs


@pytest.fixture(autouse=True)
def pictures(basicsr):
    write_pairs("LOL", 2, names=("low{}.png", "normal{}.png"))
    write_results("theirs", darker_by=1)


def write_results(folder, darker_by, seed=0):
    for number in range(2):
        write_image(f"{folder}/{number}.png", scene([seed, number]) - darker_by)


def score(basicsr, *flags):
    return basicsr("score", "theirs", "--reference", "LOL/high", *flags)


def archived():
    return [read_scores(file) for file in Path("results").glob("theirs_archived_*/scores/LOL.csv")]


@pytest.mark.parametrize("changed", ["theirs/0.png", "LOL/high/normal0.png"])
def test_scores_of_pictures_that_changed_move_aside(changed, basicsr):
    score(basicsr)
    first = read_scores("results/theirs/scores/LOL.csv")
    score(basicsr)
    assert archived() == []
    write_image(changed, scene([0, 0]) - 9)
    assert "Moved the earlier run" in score(basicsr, "--metrics", "psnr_gt_mean").out
    assert archived() == [first]
    assert read_scores("results/theirs/scores/LOL.csv")["normal0"].keys() == {"psnr_gt_mean"}


def test_further_metrics_are_added_in_any_order(basicsr):
    score(basicsr, "--metrics", "psnr")
    basicsr("score", "theirs", "--input", "LOL/low", "--metrics", "loe")
    said = score(basicsr, "--metrics", "ssim").out
    score(basicsr, "--input", "LOL/low", "--metrics", "psnr", "loe", "ssim", "--name", "at_once")
    assert read_scores("results/theirs/scores/LOL.csv") == read_scores("results/at_once/scores/LOL.csv")
    assert "psnr" in said and archived() == []


def test_scores_of_an_earlier_version_are_kept_aside(basicsr):
    score(basicsr)
    file = Path("results/theirs/scores/LOL.json")
    summary = json.loads(file.read_bytes()) | {"format": 2}
    for entry in summary["images"].values():
        entry.pop("picture_checksum", None)
    file.write_text(json.dumps(summary))
    score(basicsr, "--metrics", "ssim")
    assert [scores["normal0"].keys() for scores in archived()] == [{"psnr", "ssim"}]


@pytest.mark.parametrize(
    ("folders", "names"),
    [
        (["A/enhanced", "B/enhanced"], ["enhanced", "B_enhanced"]),
        (["work/results", "work/output"], ["work", "{project}_work"]),
    ],
)
def test_folders_of_one_name_are_two_methods(folders, names, basicsr):
    write_pairs("other", 2, seed=1)
    for _ in range(2):
        for seed, (folder, data_set) in enumerate(zip(folders, ["LOL", "other"], strict=True)):
            write_results(folder, darker_by=1, seed=seed)
            basicsr("score", folder, "--reference", f"{data_set}/high")
    found = {file.stem: file.parts[1] for file in Path("results").glob("*/scores/*.json")}
    assert found == {"LOL": names[0], "other": names[1].format(project=Path.cwd().name)}


def test_a_default_name_never_moves_anothers_folder(basicsr):
    write_image("results/theirs/figure.png", scene(0))
    assert "_theirs" in score(basicsr).out
    assert Path("results/theirs/figure.png").exists()


def test_side_by_sides_of_enhance_are_not_scored(basicsr):
    basicsr("enhance", "LOL/low", "-o", "ours", "--compare")
    basicsr("score", "ours", "--input", "LOL/low", "--metrics", "loe")
    assert "Scored 2 images" in basicsr("score", "ours").out
