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
    samples = drawn(tmp_path, "nights")
    low, high, thumbnail = (torch.stack([sample[key] for sample in samples]) for key in ("lq", "gt", "thumbnail"))
    assert low.dtype == torch.float32 and 0 <= min(low.min(), high.min()) <= max(low.max(), high.max()) <= 1
    assert low.mean() < 0.6 * high.mean() and (low.mean(dim=(1, 2, 3)) <= high.mean(dim=(1, 2, 3)) + 0.01).all()
    assert 5 < (low.amax(dim=(1, 2, 3)) > 0.95).sum() < 55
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
