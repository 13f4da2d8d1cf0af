import random

import cv2
import numpy as np
import pytest
import torch
from support import scene, write_image

from csd_basicsr import CSDError
from csd_basicsr.data.mixed_dataset import CSDMixedDataset


def drawn(folder, kind, count=60, **options):
    random.seed(0)
    sources = [{"kind": kind, "dataroot_gt": folder}]
    dataset = CSDMixedDataset({"phase": "train", "gt_size": 48, "sources": sources} | options)
    return [dataset[0] for _ in range(count)]


def test_nights_are_dark_but_have_lights_and_their_references_are_brighter(tmp_path):
    write_image(tmp_path / "a.png", scene(0, (48, 48)))
    samples = drawn(tmp_path, "nights", 600)
    low, high, thumbnail = (torch.stack([sample[key] for sample in samples]) for key in ("lq", "gt", "thumbnail"))
    assert low.dtype == torch.float32 and 0 <= min(low.min(), high.min()) <= max(low.max(), high.max()) <= 1
    assert low.mean() < 0.6 * high.mean() and (low.mean(dim=(1, 2, 3)) <= high.mean(dim=(1, 2, 3)) + 0.01).all()
    assert 50 < (low.amax(dim=(1, 2, 3)) > 0.95).sum() < 550
    assert np.corrcoef(low.mean(dim=(1, 2, 3)), thumbnail.mean(dim=(1, 2, 3)))[0, 1] > 0.8


def test_only_well_lit_photos_are_kept_as_they_are_and_the_cache_changes_nothing(tmp_path):
    write_image(tmp_path / "dark.png", scene(0) // 8)
    with pytest.raises(CSDError, match="no well-lit photo"):
        drawn(tmp_path, "keep")
    write_image(tmp_path / "lit.png", cv2.resize(scene(1), (1500, 20)))
    for sample, uncached in zip(drawn(tmp_path, "keep", 8), drawn(tmp_path, "keep", 8, cache_megabytes=0), strict=True):
        assert sample["lq_path"].endswith("lit.png")
        assert torch.equal(sample["lq"], sample["gt"]) and torch.equal(sample["lq"], uncached["lq"])


def test_sharpening_changes_only_the_references_edges(tmp_path):
    write_image(tmp_path / "a.png", np.kron(scene(0, (6, 6)), np.ones((8, 8, 1), np.uint8)))
    [sample] = drawn(tmp_path, "keep", 1, sources=[{"kind": "keep", "dataroot_gt": tmp_path, "sharpen": 1}])
    assert sample["gt"].diff().abs().mean() > 1.1 * sample["lq"].diff().abs().mean()
    assert abs(sample["gt"].mean() - sample["lq"].mean()) < 0.01


@pytest.mark.parametrize("zoom_out", [0, 0.9])
def test_a_crops_place_is_where_it_lies_in_its_thumbnail(zoom_out, tmp_path):
    rows, columns = np.mgrid[0:300, 0:420]
    write_image(tmp_path / "a.png", np.dstack([rows * 0.8, columns * 0.6, rows * 0 + 200]).astype(np.uint8))
    for sample in drawn(tmp_path, "keep", 30, use_hflip=True, use_rot=True, zoom_out=zoom_out):
        top, left, height, width = sample["place"]
        middle = 2 * torch.stack([left + width / 2, top + height / 2]).view(1, 1, 1, 2) - 1
        there = torch.nn.functional.grid_sample(sample["thumbnail"][None], middle, align_corners=False)
        assert torch.allclose(there.flatten(), sample["lq"].mean(dim=(1, 2)), atol=0.01)


def test_a_dim_photos_reference_opens_its_shadows_and_keeps_its_lights_and_its_black(tmp_path):
    photo = np.full((48, 48, 3), 14, np.uint8)
    photo[:12], photo[-8:] = 0, 190
    write_image(tmp_path / "lit.png", scene(0))
    with pytest.raises(CSDError, match="no dim photo"):
        drawn(tmp_path, "dim")
    write_image(tmp_path / "night.png", photo)
    sample = next(each for each in drawn(tmp_path, "dim") if each["place"].tolist() == [0, 0, 1, 1])
    black, shadow, light = (255 * sample["gt"][:, row].mean() for row in (4, 24, 45))
    assert black < 1 and shadow > 3 * 14 and 190 <= light < 220


def test_a_noise_pair_is_darkened_and_its_reference_well_exposed(tmp_path):
    clean = scene(0, (48, 48)) // 3
    write_image(tmp_path / "clean/a.png", clean)
    write_image(tmp_path / "noisy/a.png", clean + np.random.default_rng(0).integers(0, 9, clean.shape, np.uint8))
    source = {"kind": "noise", "dataroot_lq": tmp_path / "noisy", "dataroot_gt": tmp_path / "clean"}
    for sample in drawn(tmp_path, "noise", 10, sources=[source]):
        assert 0.025 < sample["lq"].mean() < 0.17 and sample["gt"].mean() == pytest.approx(0.4, abs=0.03)


def test_grain_stamps_and_bars_are_not_for_the_reference_to_show(tmp_path):
    write_image(tmp_path / "a.png", np.full((48, 48, 3), 100, np.uint8))
    source = {"kind": "keep", "dataroot_gt": tmp_path, "grain": 0.99}
    for sample in drawn(tmp_path, "keep", 10, sources=[source], stamps=0.99):
        assert sample["gt"].std() <= 0.2 * sample["lq"].std() and sample["thumbnail"].max() > 0.5
    samples = drawn(tmp_path, "keep", 10, bars=0.99)
    assert all(torch.equal(each["lq"], each["gt"]) for each in samples) and min(s["gt"].min() for s in samples) == 0


def test_a_close_up_is_its_own_photo_and_a_lamp_is_only_in_the_thumbnail(tmp_path):
    write_image(tmp_path / "a.png", scene(0, (200, 200)) // 2 + 30)
    source = {"kind": "keep", "dataroot_gt": tmp_path, "close_up": 0.99}
    for sample in drawn(tmp_path, "keep", 10, sources=[source], lamps=0.99):
        lamp = (sample["thumbnail"] != sample["lq"]).any(dim=0)
        assert sample["place"].tolist() == [0, 0, 1, 1] and 4 <= lamp.sum() <= 36 and sample["lq"].max() < 0.7
