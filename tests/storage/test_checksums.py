import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import AS_STOCK, scene, write_image, write_pairs

from csd_basicsr.errors import CSDError
from csd_basicsr.host.stock_data import build_checked_dataset, repair_stock_datasets
from csd_basicsr.storage.images import list_images

SET = Path("datasets/lmdb/paired/train")
LOW, HIGH = SET / "low.lmdb", SET / "high.lmdb"


@pytest.fixture(autouse=True)
def prepared_pairs(basicsr):
    write_pairs(".", 3, size=(100, 120))
    basicsr("prepare", "paired", "low", "high", "--val", "0")


def zero_a_part_of(name):
    file = HIGH / "data.mdb"
    content = bytearray(file.read_bytes())
    start = content.index(scene([0, name], (100, 120))[10].tobytes())
    content[start : start + 8192] = bytes(8192)
    file.write_bytes(content)


def roots(phase):
    return f"datasets:{phase}:dataroot_lq={LOW}", f"datasets:{phase}:dataroot_gt={HIGH}"


def test_a_damaged_picture_is_named_by_every_command(basicsr):
    zero_a_part_of(1)
    training = *roots("train"), *roots("val")
    testing = f"datasets={{test: {{name: a, type: CSDPairedDataset, dataroot_lq: {LOW}, dataroot_gt: {HIGH}}}}}"
    for refusal in (
        basicsr("score", "low", "--reference", HIGH, status=1),
        basicsr.train(*training, status=1),
        basicsr.train(*training, *AS_STOCK, status=1),
        basicsr.test(testing, "path:pretrain_network_g=lite-lol", status=1),
        basicsr("prepare", "paired", LOW, HIGH, "--name", "again", status=1),
    ):
        assert "high.lmdb/1 is unreadable: it is damaged" in refusal.err and "high.lmdb/0" not in refusal.err
    assert not list(Path().glob("*/*/scores/*"))


@pytest.mark.parametrize(
    "options",
    [
        {"type": "CSDUnpairedDataset"},
        {"type": "CSDMixedDataset", "sources": [{"kind": "keep", "dataroot_gt": str(HIGH)}]},
        {"type": "SingleImageDataset", "dataroot_lq": str(HIGH)},
        {"type": "RealESRGANPairedDataset"},
    ],
    ids=lambda options: options["type"],
)
def test_every_data_set_names_a_damaged_picture_when_it_is_built(options):
    zero_a_part_of(2)
    opt = {"name": "a", "phase": "train", "scale": 1, "gt_size": 8, "io_backend": {"type": "lmdb"}}
    if "sources" not in options:
        opt |= {"dataroot_lq": str(LOW), "dataroot_gt": str(HIGH)}
    with repair_stock_datasets(), pytest.raises(CSDError, match=r"high\.lmdb/2 is unreadable: it is damaged"):
        build_checked_dataset(opt | options)


def test_no_zeroed_page_changes_a_picture_unnoticed():
    whole = (HIGH / "data.mdb").read_bytes()
    expected = [image.pixels() for image in list_images(Path("high"))]
    for start in range(0, len(whole), 4096):
        copy = shutil.copytree(HIGH, Path(f"{start}.lmdb"))
        (copy / "data.mdb").write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
        try:
            assert np.array_equal([image.pixels() for image in list_images(copy)], expected)
        except CSDError as error:
            assert "damaged" in str(error)


@pytest.mark.parametrize("name", ["meta_info.txt", "csd_format.json"])
def test_a_file_beside_the_database_that_lost_its_end_is_named(name):
    lines = (HIGH / name).read_text().splitlines()
    (HIGH / name).write_text("\n".join(lines[:-1]))
    with pytest.raises(CSDError, match=f"{name} is damaged"):
        list_images(HIGH)


def test_the_same_pictures_have_one_fingerprint_however_they_are_stored(basicsr):
    from csd_basicsr.storage.fingerprints import fingerprint

    for number in range(3):
        pixels = scene([0, number], (100, 120))
        write_image(f"renamed/inner/photo{number}.bmp", pixels)
        write_image(f"deep/{number}.tif", pixels * np.uint16(257))
        write_image(f"reordered/{2 - number}.png", pixels)
    earlier = shutil.copytree(HIGH, Path("earlier.lmdb"))
    (earlier / "csd_format.json").write_text(json.dumps({"format": 1}))
    expected = fingerprint(Path("high"))
    assert {fingerprint(Path(place)) for place in (HIGH, earlier, "renamed", "deep")} == {expected}
    assert expected not in {fingerprint(Path(place)) for place in (LOW, "reordered")}
