"""Pictures with 10, 12 or 14 bits in 16 mean the same in every command."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import read_scores, scene, write_brackets, write_image

from csd_basicsr.errors import CSDError
from csd_basicsr.host.stock_data import build_checked_dataset, repair_stock_datasets
from csd_basicsr.media.bit_depth import with_all_bits
from csd_basicsr.storage.depths import depth_of
from csd_basicsr.storage.images import list_images

pytestmark = pytest.mark.usefixtures("basicsr")
PREPARED = "datasets/lmdb/paired/train/low.lmdb", "datasets/lmdb/paired/train/high.lmdb"
LIT = [scene(number) for number in range(3)]
DARK = [picture // 20 for picture in LIT]  # with 12 bits or with 16, these fit fewer by themselves


def in_bits(picture, bits):
    return picture.astype(np.uint16) << (bits - 8)


def write_set(bits):
    for number in range(3):
        write_image(f"low/{number}.png", in_bits(DARK[number], bits))
        write_image(f"high/{number}.tif", in_bits(LIT[number], bits))


def built(kind, low="low", high="high", **options):
    backend = {"type": "lmdb" if high.endswith(".lmdb") else "disk"}
    opt = {"name": "set", "type": kind, "phase": "val", "scale": 1, "gt_size": 40, "io_backend": backend}
    roots = {"dataroot_lq": low, "dataroot_gt": high}
    opt |= {"sources": [{"kind": "pairs"} | roots]} if kind == "CSDMixedDataset" else roots
    with repair_stock_datasets():
        return build_checked_dataset(opt | options)


def first_sample(*arguments, **options):
    with repair_stock_datasets():
        return built(*arguments, **options)[0]


def assert_shows(tensor, picture):
    np.testing.assert_allclose(255 * tensor.permute(1, 2, 0).flip(2), picture, rtol=0.005)


def psnr_of(basicsr, *arguments):
    basicsr("score", *arguments, "--name", "m", "--set", "s", "--metrics", "psnr")
    return [row["psnr"] for row in read_scores("results/m/scores/s.csv").values()]


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("results_fill_all", [False, True])
def test_score_gives_what_eight_bits_give(bits, results_fill_all, basicsr):
    write_set(bits)
    for number in range(3):
        write_image(f"theirs/{number}.png", in_bits(LIT[number] // 2, 16 if results_fill_all else bits))
    basicsr("prepare", "paired", "low", "high", "--val", "0")
    for references in ("high", PREPARED[1]):
        halved = psnr_of(basicsr, "theirs", "--reference", references)
        assert halved == pytest.approx([cv2.PSNR(lit // 2, lit) for lit in LIT], abs=0.1)
    for dark, references in (("low", "high"), (PREPARED[0], "high"), ("low", PREPARED[1])):
        unchanged = psnr_of(basicsr, dark, "--reference", references)
        assert unchanged == pytest.approx(list(map(cv2.PSNR, DARK, LIT, strict=True)), abs=0.1)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("kind", ["CSDPairedDataset", "PairedImageDataset", "RealESRGANPairedDataset"])
def test_data_sets_scale_both_sides_alike_from_folders_and_lmdbs(kind, bits, basicsr):
    write_set(bits)
    basicsr("prepare", "paired", "low", "high", "--val", "0")
    for roots in (("low", "high"), PREPARED):
        sample = first_sample(kind, *roots)
        assert_shows(sample["lq"], DARK[0])
        assert_shows(sample["gt"], LIT[0])


@pytest.mark.parametrize("kind", ["CSDUnpairedDataset", "CSDMixedDataset"])
def test_data_sets_that_draw_at_random_scale_both_sides_alike(kind):
    write_set(12)
    sample = first_sample(kind, phase="train")
    assert 0.015 < sample["lq"].mean() < 0.035 and sample["gt"].mean() > 0.4


@pytest.mark.parametrize("kind", ["CSDPairedDataset", "PairedImageDataset"])
def test_an_earlier_lmdb_follows_the_rule_when_it_is_read(kind, basicsr, monkeypatch):
    write_set(12)
    with monkeypatch.context() as earlier:
        earlier.setattr("csd_basicsr.preparation.prepare.depth_of_pairs", lambda _: None, raising=False)
        basicsr("prepare", "paired", "low", "high", "--val", "0")
    for database in PREPARED:
        Path(database, "csd_format.json").write_text(json.dumps({"format": 1}))
    assert_shows(first_sample(kind, *PREPARED)["lq"], DARK[0])


@pytest.mark.parametrize("bits", [12, 16])
def test_a_prepared_dark_side_is_not_judged_again_by_itself(bits, basicsr):
    write_set(bits)
    basicsr("prepare", "paired", "low", "high", "--val", "0")
    assert_shows(first_sample("SingleImageDataset", PREPARED[0], PREPARED[0])["lq"], DARK[0])


def test_prepare_scales_brackets_and_shrunk_pairs(basicsr):
    write_brackets("shallow", 1)
    for file in Path("shallow/0").iterdir():
        write_image(f"deep/0/{file.name}", in_bits(cv2.imread(str(file)), 12))
    for name in ("shallow", "deep"):
        basicsr("prepare", "brackets", name, "--name", name, "--val", "0", "--downscale", "2")
    for side in ("low", "high"):
        shallow, deep = (
            list_images(Path(f"datasets/lmdb/{name}-x2/train/{side}.lmdb")) for name in ("shallow", "deep")
        )
        np.testing.assert_allclose(deep[0].pixels() / 257, shallow[0].pixels(), atol=2)


def test_a_stock_video_set_that_reads_only_eight_bits_is_refused():
    for side, pictures in (("low", DARK), ("high", LIT)):
        write_image(f"{side}/clip/0.png", in_bits(pictures[0], 12))
    with pytest.raises(CSDError, match="use 12 of their 16 bits"):
        first_sample("VideoTestDataset", name="REDS4", cache_data=False, num_frame=1, padding="replicate")


@pytest.mark.parametrize("hot", [4096, 65535])
def test_hot_pixels_do_not_keep_a_picture_black(hot, basicsr):
    clean = in_bits(scene(0, (120, 180))[..., 0] // 8, 12)
    faulty = clean.copy()
    faulty[0, 0] = faulty[50, 60] = faulty[50, 61] = hot
    for name, pixels in (("clean", clean), ("faulty", faulty)):
        basicsr("enhance", write_image(f"{name}.png", pixels), "-o", "out")
    expected, result = (cv2.imread(f"out/{name}.png", cv2.IMREAD_UNCHANGED) / 257 for name in ("clean", "faulty"))
    assert expected.mean() > 60 and np.abs(result - expected).mean() < 0.5


def test_a_small_lamp_in_a_dark_picture_of_sixteen_bits_is_no_hot_pixel():
    picture = in_bits(scene(0, (120, 180)) // 20, 16)
    picture[50:53, 60:63] = 60000
    assert np.array_equal(with_all_bits(picture), picture)


def test_a_dark_picture_that_fits_fourteen_bits_keeps_its_sixteen(basicsr):
    dim = in_bits(LIT[0] // 5, 16)
    assert np.array_equal(with_all_bits(dim), dim)
    write_image("dim/0.png", dim)
    assert_shows(first_sample("SingleImageDataset", "dim", "", dataroot_gt=None)["lq"], LIT[0] // 5)


def test_the_only_deep_picture_of_a_large_set_counts():
    write_image("set/shallow.png", DARK[0])
    write_image("set/deep.png", in_bits(LIT[0], 12))
    deep, shallow = list_images(Path("set"))
    assert depth_of([shallow, deep, *[shallow] * 10_000]) == 12
