"""Each metric against its library's own call, or its definition."""

from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import cv2
import numpy as np
import pytest
import torch
import torchvision
from brisque import BRISQUE
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from skimage import data
from support import checkpoint, needs_public_data, read_scores, same_tensors, write_image
from torchmetrics.functional.image import deep_image_structure_and_texture_similarity as dists
from torchmetrics.functional.image import learned_perceptual_image_patch_similarity as lpips

from csd_basicsr.losses.lpips_loss import CSDLPIPSLoss
from csd_basicsr.metrics.learned import csd_dists, csd_lpips
from csd_basicsr.metrics.loe import csd_loe

REFERENCE = data.astronaut()[100:164, 180:260]
RESULT = cv2.GaussianBlur(REFERENCE, (0, 0), 1.5) // np.array([1, 1, 2], np.uint8)


def tensor(rgb):
    return torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255


@pytest.fixture
def library_backbones(random_vgg):
    """What torchvision would download."""
    features = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
    torch.nn.ModuleDict({"features": features}).load_state_dict(load_file(random_vgg))
    vgg, alex = SimpleNamespace(features=features), torchvision.models.AlexNet()
    with (
        patch("torchvision.models.vgg16", return_value=vgg),
        patch("torchvision.models.alexnet", return_value=alex),
        patch("torchmetrics.functional.image.dists.vgg16", return_value=vgg),
    ):
        yield


def test_scores_are_the_libraries_own(basicsr, random_vgg, library_backbones):
    for folder, rgb in {"result": RESULT, "reference": REFERENCE}.items():
        write_image(f"{folder}/a.png", rgb[..., ::-1])
    pair = tensor(RESULT), tensor(REFERENCE)
    with patch("brisque.brisque.float", lambda value: np.asarray(value).item(), create=True):  # as before NumPy 2.4
        brisque = BRISQUE().score(RESULT)
    with patch(
        "torch.load", partial(torch.load, map_location="cpu", weights_only=False)
    ):  # for the library's own files
        theirs = {
            "lpips": lpips(*pair, "vgg", normalize=True),
            "lpips_alex": lpips(*pair, "alex", normalize=True),
            "dists": dists(*pair).detach(),
            "brisque": brisque,
        }
    command = "score", "result", "--reference", "reference", "--vgg-weights", random_vgg
    said = basicsr(*command, "--metrics", *theirs).out
    assert read_scores("results/result/scores/reference.csv")["a"] == pytest.approx(
        {name: float(score) for name, score in theirs.items()}, abs=1e-4
    )
    assert "LPIPS 0.1 on torchvision's VGG-16" in said and "AlexNet" in said and min(theirs.values()) > 1e-3

    result = pair[0].requires_grad_()
    loss = CSDLPIPSLoss(2, str(random_vgg)).train()(result, pair[1])
    loss.backward()
    assert loss.item() == pytest.approx(2 * theirs["lpips"].item(), abs=1e-4) and result.grad.any()


@needs_public_data  # which marks a machine that is set up for the large downloads too
def test_lpips_and_dists_give_the_scores_that_version_0_9_gave():
    assert csd_lpips(REFERENCE // 2, REFERENCE) == pytest.approx(0.084207, abs=1e-5)
    assert csd_dists(REFERENCE // 2, REFERENCE) == pytest.approx(0.149257, abs=1e-5)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 99))
def test_loe_is_its_definition(height, width, seed):
    dark, result = np.random.default_rng(seed).integers(0, 9, (2, height, width, 3), np.uint8) * 31
    before, after = (picture.max(axis=2).ravel() for picture in (dark, result))
    assert csd_loe(result, dark) == pytest.approx(
        ((before[:, None] >= before) ^ (after[:, None] >= after)).sum(1).mean()
    )


def test_loe_is_zero_for_a_tone_curve_and_does_not_grow_with_the_size():
    dark = data.astronaut() // 4
    assert csd_loe(dark * 3, dark) == csd_loe((dark + 9).repeat(2, 0).repeat(2, 1), dark) == 0
    assert 0.9 * 50**2 < csd_loe(255 - dark.max(axis=2), dark) <= 50**2


def test_they_work_in_validation_and_change_no_weight(basicsr, lol, random_vgg):
    metrics = {name: {"type": f"csd_{name}", "vgg_weights": str(random_vgg)} for name in ("lpips", "dists")}
    metrics |= {name: {"type": f"csd_{name}"} for name in ("brisque", "loe")}
    loss = f"train:lpips_opt={{type: CSDLPIPSLoss, vgg_weights: {random_vgg}}}", "logger:print_freq=6"
    assert "l_lpips" in basicsr.train(*loss, f"val:metrics={metrics}", "val:best_metric=lpips").err
    basicsr.train(*loss, "name=unscored")
    scores = read_scores("experiments/run/scores/LOL-val_6.csv")
    assert all(row.keys() == metrics.keys() and min(row.values()) > 0 for row in scores.values())
    assert same_tensors(checkpoint(), checkpoint("unscored"))


def test_a_metric_that_cannot_load_stops_the_run_before_it_starts(basicsr, lol):
    write_image("not_vgg.png", RESULT)
    basicsr.train("val:metrics:lpips={type: csd_lpips, vgg_weights: not_vgg.png}", status=1)
    assert not checkpoint().parent.exists()
