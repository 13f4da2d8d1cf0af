import os
import shutil
import signal
import zipfile
from pathlib import Path

import numpy as np
import pytest
from basicsr.data import build_dataset
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pillow_heif import from_pillow
from support import PUBLIC_DATA, needs_public_data, scene, script, write_image, write_pairs

from csd_basicsr.preparation.splits import hold_out, rank_descriptor
from csd_basicsr.storage import lmdb_writer
from csd_basicsr.storage.images import decode, list_images


def counts(name):
    root = Path("datasets/lmdb", name)
    return {
        database.relative_to(root).with_suffix("").as_posix(): len(
            (database / "meta_info.txt").read_text().splitlines()
        )
        for database in root.glob("*/*.lmdb")
    }


def paired(**splits):
    return {f"{split}/{side}": count for split, count in splits.items() for side in ("low", "high")}


def snapshot(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file() and file.name != "lock.mdb"}


@pytest.fixture
def download(basicsr, prepared):
    """The miniature LOL, with what macOS leaves in the real one."""
    shutil.copytree(prepared / "LOLdataset", "download/LOLdataset")
    for junk in ("LOLdataset/our485/low/.DS_Store", "__MACOSX/LOLdataset/our485/low/._0.png"):
        Path("download", junk).parent.mkdir(parents=True, exist_ok=True)
        Path("download", junk).write_text("junk")
    shutil.make_archive("LOL", "zip", "download")


@pytest.mark.parametrize("source", ["LOL.zip", "download", "download/LOLdataset"])
def test_lol_as_people_have_it_gives_lmdbs_that_plain_basicsr_reads(source, download, basicsr):
    before = snapshot("download")
    assert "has 12 pairs, not 485" in basicsr("prepare", "lol", source).out
    assert counts("LOL") == paired(train=11, val=1, test=3) and snapshot("download") == before
    roots = {"dataroot_lq": "datasets/lmdb/LOL/test/low.lmdb", "dataroot_gt": "datasets/lmdb/LOL/test/high.lmdb"}
    opt = {"name": "LOL", "type": "PairedImageDataset", "io_backend": {"type": "lmdb"}, "scale": 1, "phase": "test"}
    sample = build_dataset(opt | roots)[2]
    for key, side in (("lq", "low"), ("gt", "high")):
        original = decode(Path(f"download/LOLdataset/eval15/{side}/2.png").read_bytes())
        np.testing.assert_array_equal((255 * sample[key]).round().permute(1, 2, 0).flip(2), original)


def test_a_partial_copy_gets_remarks(download, basicsr):
    shutil.rmtree("download/LOLdataset/our485")
    Path("download/LOLdataset/eval15/high/1.png").unlink()
    remarks = basicsr("prepare", "lol", "download").out
    assert "(our485) is absent" in remarks and "low/1.png" in remarks and counts("LOL") == paired(test=2)


def test_a_wrong_source_is_named(download, basicsr):
    Path("cut.zip").write_bytes(Path("LOL.zip").read_bytes()[:5000])
    Path("empty").mkdir()
    Path("download/LOLdataset/our485/low/3.png").write_text("not a picture")
    for source, words in {
        "nowhere": "not exist",
        "cut.zip": "cut off",
        "empty": "our485/low",
        "download": "3.png",
    }.items():
        message = basicsr("prepare", "lol", source, status=1).err
        assert source in message and words in message
    assert not snapshot("datasets")


def test_lol_v2(basicsr):
    for split in ("Train", "Test"):
        write_pairs(f"v2/Real_captured/{split}", 3, sides=("Low", "Normal"), names=("low{:05}.png", "normal{:05}.png"))
        write_pairs(f"v2/Synthetic/{split.lower()}", 2, sides=("low", "normal"), names=("r{}t.png", "r{}t.png"))
    basicsr("prepare", "lol-v2", "v2")
    assert counts("LOL-v2-real") == paired(train=2, val=1, test=3)
    assert counts("LOL-v2-synthetic") == paired(train=1, val=1, test=2)


def test_unpaired_keeps_a_jpegs_bytes(basicsr):
    write_pairs("a", 4)
    write_pairs("b", 3, names=("{}.jpg", "{}.jpg"))
    basicsr("prepare", "unpaired", "a/low", "b/high", "--name", "mine")
    assert counts("mine") == {"train/low": 3, "val/low": 1, "train/high": 3}
    assert list_images(Path("datasets/lmdb/mine/train/high.lmdb"))[0].content() == Path("b/high/0.jpg").read_bytes()


def test_nothing_is_replaced_unasked(basicsr):
    write_pairs(".", 4)
    command = "prepare", "paired", "low", "high"
    basicsr(*command)
    assert len(list_images(validation := Path("datasets/lmdb/paired/val/low.lmdb"))) == 1
    assert "--overwrite" in basicsr(*command, status=1).err
    basicsr(*command, "--overwrite", "--val", "2")
    assert counts("paired") == paired(train=2, val=2)
    assert all(image.pixels().any() for image in list_images(validation))  # of the new set, in this process too
    write_image("datasets/lmdb/photos/mine.png", scene(0))
    assert "did not make it" in basicsr(*command, "--overwrite", "--name", "photos", status=1).err
    assert "source lies inside" in basicsr(*command, "--overwrite", "-o", ".", "--name", "low", status=1).err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_only_the_earlier_preparation(number, basicsr, monkeypatch):
    write_pairs(".", 4)
    basicsr("prepare", "paired", "low", "high")
    before = snapshot("datasets")
    monkeypatch.setattr(lmdb_writer, "write_json", lambda *_: os.kill(os.getpid(), number))
    basicsr("prepare", "paired", "low", "high", "--overwrite", status=128 + number)
    assert snapshot("datasets") == before


@given(st.lists(st.integers(1, 5), min_size=2, max_size=20), st.integers(1, 12))
def test_no_scene_is_on_both_sides(exposures, wanted):
    photos = [(number, 0.5 + 0.2 * step) for number, count in enumerate(exposures) for step in range(count)]
    prints = np.array([rank_descriptor((scene(number) / 255) ** gamma * gamma / 2) for number, gamma in photos])
    held = hold_out(list(map(str, photos)), prints, wanted)
    validation, training = ({photos[i][0] for i in range(len(photos)) if (i in held) == side} for side in (True, False))
    assert validation and training and not validation & training


@needs_public_data
def test_real_lol_and_fivek(basicsr):
    basicsr("prepare", "lol", PUBLIC_DATA / "LOL")
    basicsr("prepare", "fivek", PUBLIC_DATA / "FiveK")
    assert counts("LOL") == paired(train=23, val=2, test=15)
    assert counts("FiveK")["test/high"] == 50 and counts("FiveK")["train/low"] + counts("FiveK")["val/low"] == 300


def test_photos_come_from_sub_folders_too(basicsr):
    for seed, file in enumerate(["Bus/1.jpg", "Cat/1.JPEG", "top.png", "__MACOSX/Bus/1.jpg"]):
        write_image(f"ExDark/{file}", scene(seed))
    basicsr("prepare", "photos", "ExDark")
    assert [image.name for image in list_images(Path("datasets/lmdb/ExDark/test/low.lmdb"))] == [
        "Bus/1",
        "Cat/1",
        "top",
    ]


def test_downscaling_keeps_a_pair_aligned(basicsr):
    write_pairs(".", 1, size=(41, 50))
    basicsr("prepare", "paired", "low", "high", "--downscale", "3")
    [low], [high] = (list_images(Path(f"datasets/lmdb/paired-x3/train/{side}.lmdb")) for side in ("low", "high"))
    np.testing.assert_allclose(low.pixels(), (high.pixels() // 5).reshape(13, 3, 16, 3, 3).mean(axis=(1, 3)), atol=0.51)


def test_photos_reads_or_lists_every_file(basicsr):
    write_image("elsewhere/deeper/a.png", scene(0))
    Path("set").mkdir()
    Path("set/linked").symlink_to("../elsewhere")
    Image.fromarray(scene(1)).save("set/b.gif")
    from_pillow(Image.fromarray(scene(2))).save("set/c.heic")
    Path("elsewhere/d.nef").touch()
    assert "linked/d.nef" in basicsr("prepare", "photos", "set").out
    names = [image.name for image in list_images(Path("datasets/lmdb/set/test/low.lmdb"))]
    assert names == ["b", "c", "linked/deeper/a"]


def test_a_zip_file_packed_with_zstandard_is_read_and_its_damage_is_named(basicsr):
    write_pairs("LOL/our485", 4, names=("{}.bmp", "{}.bmp"))
    write_pairs("LOL/eval15", 2, seed=1)
    with zipfile.ZipFile("packed.zip", "w", zipfile.ZIP_ZSTANDARD) as archive:
        for file in Path("LOL").rglob("*.*"):
            archive.write(file)
    basicsr("prepare", "lol", "packed.zip", "--val", "0")
    stored, files = (list_images(Path(each)) for each in ("datasets/lmdb/LOL/train/low.lmdb", "LOL/our485/low"))
    assert np.array_equal([image.pixels() for image in stored], [image.pixels() for image in files])

    frame_start = bytes.fromhex("28b52ffd")
    Path("damaged.zip").write_bytes(Path("packed.zip").read_bytes().replace(frame_start, bytes(4), 1))
    assert "is unreadable" in basicsr("prepare", "lol", "damaged.zip", "-o", "other", status=1).err


def test_a_test_photo_that_is_a_training_photo_too_is_refused_but_another_exposure_is_not(download, basicsr):
    lol = Path("download/LOLdataset")
    write_image(lol / "our485/high/again.png", scene([1, 0]))
    write_image(lol / "our485/low/again.png", scene([1, 0]) // 7)
    basicsr("prepare", "lol", lol)
    shutil.copy(lol / "eval15/low/0.png", lol / "our485/low/again.png")
    refusal = basicsr("prepare", "lol", lol, "--overwrite", status=1).err
    assert "eval15/low/0.png is " in refusal and "our485/low/again.png" in refusal


def test_side_by_sides_of_enhance_are_no_part_of_a_set(basicsr):
    write_pairs(".", 2)
    basicsr("enhance", "low", "-o", "bright", "--compare")
    assert "low.lmdb: 2 images" in basicsr("prepare", "photos", "bright").out
    assert "low.lmdb: 2 images" in basicsr("prepare", "paired", "bright", "high", "--val", "0").out


def test_unpairing_writes_png_files(basicsr):
    write_pairs(".", 4, names=("{}.png", "{}.jpg"))
    basicsr("prepare", "paired", "low", "high", "--val", "0")
    assert script("unpair.py", "datasets/lmdb/paired/train", "apart").returncode == 0
    assert "exists already" in script("unpair.py", "datasets/lmdb/paired/train", "apart").stderr
    for folder, side in (("dark", "low"), ("normal", "high")):
        originals = {image.name: image.pixels() for image in list_images(Path(side))}
        for image in list_images(Path("apart", folder)):
            assert image.content().startswith(b"\x89PNG") and np.array_equal(image.pixels(), originals[image.name])
