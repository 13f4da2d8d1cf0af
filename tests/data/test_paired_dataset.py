import unicodedata
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import pytest
import torch
from basicsr.utils.lmdb_util import LmdbMaker
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import AS_STOCK, checkpoint, same_tensors, scene, write_image, write_pairs

from csd_basicsr import CSDError
from csd_basicsr.data import augmentation
from csd_basicsr.data.paired_dataset import CSDPairedDataset
from csd_basicsr.geometry.thumbnails_torch import to_thumbnail
from csd_basicsr.host.stock_data import build_checked_dataset, repair_stock_datasets
from csd_basicsr.storage.bitmaps import pixels_within
from csd_basicsr.storage.images import encode

pytestmark = pytest.mark.usefixtures("basicsr")
both_datasets = pytest.mark.parametrize("kind", ["CSDPairedDataset", "PairedImageDataset"])
PREPARED = "datasets/lmdb/paired/train/low.lmdb", "datasets/lmdb/paired/train/high.lmdb"


def samples(kind, low="low", high="high", **options):
    backend = {"type": "lmdb" if low.endswith(".lmdb") else "disk"}
    opt = {"name": "set", "type": kind, "phase": "val", "scale": 1, "io_backend": backend} | options
    with repair_stock_datasets():
        dataset = build_checked_dataset(opt | {"dataroot_lq": low, "dataroot_gt": high})
        return [dataset[index] for index in range(len(dataset))]


def as_tensor(bgr, peak=255):
    return torch.from_numpy(bgr[..., ::-1].transpose(2, 0, 1) / peak).float()


@both_datasets
def test_files_as_people_have_them_read_alike_from_folders_and_lmdbs(kind, basicsr):
    colour = scene(0)
    deep = np.arange(40 * 48 * 3, dtype=np.uint16).reshape(40, 48, 3)
    grey, alpha = colour[..., 0], np.dstack([colour, np.full((40, 48), 255, np.uint8)])
    cases = [  # the dark file, its reference, what both hold, and what that should read as
        ("a.1.png", "a.1.bmp", colour, as_tensor(colour)),
        ("a.b.PNG", "A.B.png", alpha, as_tensor(colour)),
        ("café 夜.png", unicodedata.normalize("NFD", "café 夜.png"), grey, as_tensor(np.dstack([grey] * 3))),
        ("deep.png", "deep.tif", deep, as_tensor(deep, 65535)),
        ("low00001.png", "normal00001.png", colour, as_tensor(colour)),
    ]
    for low, high, pixels, _ in cases:
        write_image(f"low/{low}", pixels)
        write_image(f"high/{high}", pixels)
    for stray in ("low/Thumbs.db", "low/._a.1.png", "high/notes.txt"):
        Path(stray).write_text("no image")
    assert "notes.txt" in basicsr("prepare", "paired", "low", "high", "--val", "0").out
    for roots in (("low", "high"), PREPARED):
        for sample, (*_, expected) in zip(samples(kind, *roots), cases, strict=True):
            torch.testing.assert_close((sample["lq"], sample["gt"]), (expected, expected), rtol=0, atol=1e-7)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_exif_rotation_is_applied(suffix, basicsr):
    upright, exif = scene(0), Image.Exif()
    write_image("high/a.png", upright)
    exif[0x0112] = 6
    Path("low").mkdir()
    Image.fromarray(np.rot90(upright[..., ::-1])).save(f"low/a.{suffix}", exif=exif)
    basicsr("prepare", "paired", "low", "high", "--val", "0")
    for roots in (("low", "high"), PREPARED):
        assert (samples("CSDPairedDataset", *roots)[0]["lq"] - as_tensor(upright)).abs().mean() < 0.03


@both_datasets
def test_bad_pairs_are_all_named_up_front(kind):
    write_pairs(".", 4, size=(200, 200), names=("{}.jpg", "{}.png"))
    for cut in (Path("low/0.jpg"), Path("high/1.png")):
        cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 3 // 4])
    write_image("high/2.png", scene(0, (201, 200)))
    with pytest.raises(CSDError, match=r"(?s)0\.jpg is unreadable.*1\.png is unreadable.*2\.png is 200x201$"):
        samples(kind)
    write_image("low/lonely.png", scene(0))
    with pytest.raises(CSDError, match=r"no partner.*\n.*lonely\.png"):
        samples(kind)


def test_an_image_smaller_than_the_crop_is_mirrored_out_or_named():
    write_pairs(".", 1, size=(5, 70))
    training = {"phase": "train", "gt_size": 32, "use_hflip": True, "use_rot": True}
    [sample] = samples("CSDPairedDataset", **training)
    assert sample["gt"].shape == (3, 32, 32) and torch.equal(
        (255 * sample["gt"]).round() // 5, (255 * sample["lq"]).round()
    )
    with pytest.raises(CSDError, match=r"0\.png is smaller than gt_size 32"):
        samples("PairedImageDataset", **training)


def test_half_the_inputs_are_darkened():
    for number in range(200):
        write_image(f"white/{number}.png", np.full((2, 2, 3), 255, np.uint8))
    drawn = samples("CSDPairedDataset", "white", "white", phase="train", gt_size=2, darken=[2, 4])
    darkened = [sample["lq"].mean() for sample in drawn if sample["lq"].mean() < 1]
    assert 60 < len(darkened) < 140 and 0.25 <= min(darkened) < max(darkened) <= 0.5
    assert all(sample["gt"].min() == 1 for sample in drawn)


@both_datasets
def test_a_foreign_lmdb_with_dots_in_its_keys(kind):
    maker, keys = LmdbMaker("theirs.lmdb"), ["a", "a.1", "a.b"]
    for seed, key in enumerate(keys):
        maker.put(cv2.imencode(".png", scene(seed))[1], key, (40, 48, 3))
    maker.close()
    for seed, sample in enumerate(samples(kind, "theirs.lmdb", "theirs.lmdb")):
        torch.testing.assert_close(sample["lq"], as_tensor(scene(seed)))
    assert seed == 2


def test_a_half_copied_lmdb_is_named(basicsr):
    write_pairs(".", 4)
    basicsr("prepare", "paired", "low", "high", "--val", "0")
    data = Path(PREPARED[0], "data.mdb")
    data.write_bytes(data.read_bytes()[:16384])
    with pytest.raises(CSDError, match=r"low\.lmdb is cut off"):
        samples("CSDPairedDataset", *PREPARED)


@pytest.mark.parametrize("stock", [False, True])
def test_folders_and_lmdbs_train_the_same_weights(stock, basicsr):
    write_pairs(".", 11)
    basicsr("prepare", "paired", "low", "high", "--val", "0")
    for name, backend, (low, high) in (("folders", "disk", ("low", "high")), ("lmdbs", "lmdb", PREPARED)):
        data = f"dataroot_lq={low}", f"dataroot_gt={high}", f"io_backend:type={backend}"
        data = [f"datasets:{phase}:{key}" for phase in ("train", "val") for key in data]  # one LMDB opened twice
        basicsr.train(*(AS_STOCK if stock else ()), *data, f"name={name}", "datasets:train:num_worker_per_gpu=2")
    assert same_tensors(checkpoint("folders"), checkpoint("lmdbs"))


def test_one_override_trains_on_the_validation_pairs_too(basicsr, lol):
    assert "10 training images" in basicsr.train().err
    assert "12 training images" in basicsr.train("datasets:train:more_pairs=datasets/lmdb/LOL/val").err


def test_a_paired_crop_comes_with_its_whole_photos_thumbnail(tmp_path):
    for side, divisor in (("low", 4), ("high", 1)):
        write_image(tmp_path / side / "a.png", scene(0, (100, 150)) // divisor)
    roots = {"dataroot_lq": tmp_path / "low", "dataroot_gt": tmp_path / "high"}
    whole, cropped = (CSDPairedDataset(roots | {"phase": phase, "gt_size": 16})[0] for phase in ("val", "train"))
    assert torch.allclose(cropped["thumbnail"], to_thumbnail(whole["lq"]), atol=1e-4)


@pytest.mark.parametrize("lines", ["1.png\n3.png", "\ufeff1.png (40,48,3) 1\r\n\r\n3 \r\n"])
def test_a_meta_info_file_chooses_the_pairs(lines, basicsr):
    write_pairs(".", 4)
    basicsr("prepare", "paired", "low", "high", "--val", "0")
    write_image("low/lonely.png", scene(0))
    Path("list.txt").write_bytes(lines.encode())
    for roots in (("low", "high"), PREPARED):
        chosen = samples("CSDPairedDataset", *roots, meta_info_file="list.txt")
        assert [Path(sample["gt_path"]).stem for sample in chosen] == ["1", "3"]
    data = "datasets:train={name: a, type: CSDPairedDataset, dataroot_lq: low, dataroot_gt: high, gt_size: 8}"
    listed = data, "datasets:train:batch_size_per_gpu=1", "datasets:train:meta_info_file=list.txt", "val=none"
    assert "2 training images" in basicsr.train(*listed).err
    Path("list.txt").write_text("1.png\nlonely.png")
    assert "in no pair:\n  lonely.png" in basicsr.train(*listed, status=1).err


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 60))
def test_a_stored_picture_is_viewed_where_it_lies_unless_it_is_cut_off(height, width, cut):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    content = memoryview(encode(pixels))
    view = pixels_within(content)
    assert np.array_equal(view, pixels) and np.shares_memory(view, np.frombuffer(content, "u1"))
    assert np.array_equal(cv2.imdecode(np.frombuffer(content, "u1"), cv2.IMREAD_COLOR), pixels)
    assert np.array_equal(pixels_within(memoryview(cv2.imencode(".bmp", pixels)[1].tobytes())), pixels)
    assert pixels_within(content[: max(len(content) - 1 - cut, 0)]) is None
    assert pixels_within(memoryview(cv2.imencode(".bmp", pixels[..., 0])[1].tobytes())) is None


def test_samples_outlive_their_database(basicsr):
    write_pairs(".", 2)
    basicsr("prepare", "paired", "low", "high", "--val", "0")
    before = samples("CSDPairedDataset", *PREPARED, phase="train", gt_size=48)
    copies = [sample["gt"].clone() for sample in before]
    write_pairs(".", 2, seed=1)
    basicsr("prepare", "paired", "low", "high", "--val", "0", "--overwrite")
    after = samples("CSDPairedDataset", *PREPARED, phase="train", gt_size=48)
    assert torch.equal(before[0]["gt"], copies[0]) and not torch.equal(after[0]["gt"], copies[0])


@pytest.mark.parametrize(("network", "is_made"), [("FastCSDNet", True), ("LiteCSDNet", False)])
def test_thumbnails_are_made_only_for_a_network_that_reads_them(network, is_made, basicsr, lol):
    with patch.object(augmentation, "thumbnail", wraps=augmentation.thumbnail) as making:
        basicsr.train(f"network_g={{type: {network}}}")
    assert making.called == is_made
