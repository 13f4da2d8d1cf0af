"""The gallery shows only the pictures that were scored."""

from pathlib import Path

import pytest
from support import scene, write_image, write_pairs

CHANGED = "the picture was changed or removed after it was scored"


def report(basicsr, run):
    basicsr("report", run)
    return Path("report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "change", [lambda file: write_image(file, scene(5)), Path.unlink, lambda file: file.write_text("")]
)
def test_a_scored_picture_that_was_replaced_is_not_shown(change, basicsr):
    write_pairs(".", 2)
    basicsr("score", "low", "--reference", "high", "--name", "theirs")
    assert CHANGED not in report(basicsr, "results/theirs")
    change(Path("low/0.png"))
    page = report(basicsr, "results/theirs")
    assert page.count(CHANGED) == page.count('alt="Result"') == 1


def test_a_tests_pictures_and_data_that_were_replaced_are_not_shown(basicsr):
    write_pairs(".", 2)
    own_photos = "datasets:test={name: own, type: CSDPairedDataset, dataroot_lq: low, dataroot_gt: high}"
    basicsr.test(own_photos, "path:pretrain_network_g=lite-lol")
    page = report(basicsr, "results/run")
    assert [page.count(f'alt="{side}"') for side in ("Input", "Result", "Reference")] == [2, 2, 2]

    for file in ("low/0.png", "high/0.png", next(Path("results/run/visualization").rglob("1*.png"))):
        write_image(file, scene(5))
    page = report(basicsr, "results/run")
    assert [page.count(f'alt="{side}"') for side in ("Input", "Result", "Reference")] == [0, 1, 1]
    assert CHANGED in page and "the input is not at hand, or was changed" in page


def test_a_mean_that_omits_an_image_says_so(basicsr):
    write_pairs(".", 2)
    write_image("low/0.png", scene([0, 0]))
    basicsr("score", "low", "--reference", "high", "--name", "theirs", "--set", "own")
    assert "The psnr of theirs on own omits 1 of 2 images" in report(basicsr, "results/theirs")
