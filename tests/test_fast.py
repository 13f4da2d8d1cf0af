"""FastCSDNet, and the data that it is trained on."""

import random
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import AS_STOCK, OPTIONS, checkpoint, same_tensors, scene, write_image

from csd_basicsr import CSDError, load_network
from csd_basicsr.data.mixed_dataset import CSDMixedDataset
from csd_basicsr.data.paired_dataset import CSDPairedDataset
from csd_basicsr.losses.ssim_loss import CSDSSIMLoss
from csd_basicsr.networks.chain import build_network
from csd_basicsr.networks.exposure import to_thumbnail
from csd_basicsr.networks.fast import FastCSDNet

PHOTO = OPTIONS / "train_weights_photo.yml"
sizes = st.tuples(st.integers(1, 130), st.integers(1, 130))


def scrambled():
    torch.manual_seed(0)
    network = FastCSDNet().eval()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    return network


def test_it_is_small():
    assert sum(parameter.numel() for parameter in FastCSDNet().parameters()) <= 300_000


@given(sizes)
def test_whatever_its_weights_the_division_cannot_clip_and_white_stays_white(size):
    image = torch.rand(2, 3, *size, generator=torch.Generator().manual_seed(0)) ** 4
    image[..., 0, 0] = 1
    parts = scrambled()(image, decompose=True)
    assert parts.enhanced.shape == image.shape and parts.enhanced.isfinite().all()
    assert (parts.illumination >= image.amax(dim=1, keepdim=True) - 1e-6).all()
    assert torch.allclose(parts.enhanced[..., 0, 0], torch.ones(()))


@given(sizes, st.integers(1, 4))
def test_a_thumbnail_does_not_depend_on_the_size(size, factor):
    image = torch.rand(1, 3, *size, generator=torch.Generator().manual_seed(0))
    enlarged = image.repeat_interleave(factor, 2).repeat_interleave(factor, 3)
    assert torch.allclose(to_thumbnail(image), to_thumbnail(enlarged), atol=1e-4)
    assert to_thumbnail(image).mean().item() == pytest.approx(image.mean().item(), abs=1e-4)


@pytest.mark.parametrize("chained", [False, True])
def test_a_crop_with_its_thumbnail_looks_as_it_does_in_the_photo(chained):
    stages = [{"network": {"type": "FastCSDNet"}, "weights": "photo"}]
    network = build_network({"type": "CSDChain", "stages": stages}).eval() if chained else load_network("photo")
    image = torch.rand(1, 3, 64, 320, generator=torch.Generator().manual_seed(0)) * torch.linspace(0.05, 0.6, 320)
    in_photo = network(image)[..., :64]
    assert torch.allclose(network(image[..., :128], thumbnail=to_thumbnail(image))[..., :64], in_photo, atol=1e-4)
    assert not torch.allclose(network(image[..., :128])[..., :64], in_photo, atol=0.02)


def test_a_paired_crop_comes_with_its_whole_photos_thumbnail(tmp_path):
    for side, divisor in (("low", 4), ("high", 1)):
        write_image(tmp_path / side / "a.png", scene(0, (100, 150)) // divisor)
    roots = {"dataroot_lq": tmp_path / "low", "dataroot_gt": tmp_path / "high"}
    whole, cropped = (CSDPairedDataset(roots | {"phase": phase, "gt_size": 16})[0] for phase in ("val", "train"))
    assert torch.allclose(cropped["thumbnail"], to_thumbnail(whole["lq"]), atol=1e-4)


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


def test_the_ssim_loss_is_zero_for_the_reference_and_grows_with_noise():
    image = torch.from_numpy(scene(0)).permute(2, 0, 1)[None] / 255
    noise = torch.randn(image.shape, generator=torch.Generator().manual_seed(0))
    none, some, much = (CSDSSIMLoss()(image + level * noise, image) for level in (0, 0.02, 0.2))
    assert none.item() == pytest.approx(0, abs=1e-4) and 0.01 < some < much < 1


@pytest.mark.usefixtures("lol")
class TestTraining:
    def test_it_learns_on_the_mixture_and_resumes_exactly(self, basicsr):
        basicsr.train("name=whole", "logger:save_checkpoint_freq=3", file=PHOTO)
        Path("experiments/whole/training_states/6.state").unlink()
        unbroken = checkpoint("whole").rename("unbroken.pth")
        basicsr.resume("name=whole", "logger:save_checkpoint_freq=3", file=PHOTO)
        assert same_tensors(checkpoint("whole"), unbroken) and load_network(unbroken).head.weight.any()

    def test_shipped_weights_can_be_fine_tuned_on_well_lit_photos_alone(self, basicsr):
        Path("my_photos").symlink_to("LOLdataset/our485/high")
        basicsr.train(file=OPTIONS / "train_my_photos.yml")
        change = load_network(checkpoint()).head.weight - load_network("photo").head.weight
        assert 0 < change.abs().max() < 0.01

    def test_it_works_under_the_stock_model_and_shows_its_decomposition(self, basicsr):
        basicsr.train(*AS_STOCK, "network_g:type=FastCSDNet")
        basicsr.test("network_g:type=FastCSDNet", "val:save_decomposition=true")
        assert list(Path("results/run/visualization/decomposition").rglob("*_illumination.png"))

    @pytest.mark.parametrize(
        ("source", "problem"),
        [
            ("{kind: night, dataroot_gt: LOLdataset}", "'nights'"),
            ("{kind: pairs, dataroot_gt: LOLdataset}", "dataroot_lq: is required for pairs"),
            ("{kind: keep, dataroot_gt: absent}", "does not exist"),
            ("{kind: keep, dataroot_gt: LOLdataset, shore: 1}", "did you mean share?"),
        ],
    )
    def test_a_bad_source_is_explained(self, source, problem, basicsr):
        assert problem in basicsr.train(f"datasets:train:sources=[{source}]", file=PHOTO, status=1).err
