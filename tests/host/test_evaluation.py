"""Padding, several results, the self-ensemble and the count of arithmetic."""

import json
from pathlib import Path

import cv2
import numpy as np
import plugin_for_tests
import pytest
from basicsr.archs import build_network
from ptflops import get_model_complexity_info
from support import AS_STOCK, WITH_PLUGIN, read_scores, saved, write_pairs

from csd_basicsr import CSDError, Enhancer, load_network
from csd_basicsr.host.cost import multiply_adds
from csd_basicsr.tuning.tune import tune

ODD = "datasets={test: {name: odd, type: CSDPairedDataset, dataroot_lq: low, dataroot_gt: high}}"


@pytest.fixture(autouse=True)
def odd_pairs(basicsr):
    write_pairs(".", 2, size=(37, 51))


def summary(run="run"):
    return json.loads(Path("results", run, "scores/odd.json").read_text())


@pytest.mark.parametrize("model", ["CSDNetModel", "SRModel"])
@pytest.mark.parametrize(
    "network",
    [
        {"type": "EighthsNet"},
        {"type": "RRDBNet", "num_in_ch": 3, "num_out_ch": 3, "scale": 1, "num_feat": 4, "num_block": 1},
        {
            "type": "SwinIR",
            "upscale": 1,
            "embed_dim": 6,
            "depths": [2],
            "num_heads": [1],
            "window_size": 7,
            "img_size": 14,
        },
    ],
    ids=lambda network: network["type"],
)
def test_any_network_is_padded_to_the_sizes_that_it_needs(network, model, basicsr):
    weights = f"path:pretrain_network_g={saved(built := build_network(network))}"
    basicsr.test(WITH_PLUGIN, ODD, f"model_type={model}", f"network_g={network}", weights)
    expected = Enhancer(built, full_precision=True)(cv2.imread("low/0.png")[..., ::-1])[..., ::-1]
    assert np.abs(cv2.imread("results/run/visualization/odd/0_run.png").astype(int) - expected).max() <= 1
    assert summary()["multiply_adds"] > 0


def test_a_network_that_returns_a_tuple_is_told_what_to_do(basicsr, lol):
    words, network = "TwoResults returns a tuple, and not one picture", (WITH_PLUGIN, "network_g={type: TwoResults}")
    assert words in basicsr.train(*network, *AS_STOCK, status=1).err
    assert words in basicsr.train(*network, "train:illumination_opt=none", status=1).err
    weights = f"path:pretrain_network_g={saved(plugin_for_tests.TwoResults())}"
    assert words in basicsr.test(*network, weights, status=1).err
    with pytest.raises(CSDError, match=words):
        Enhancer(plugin_for_tests.TwoResults())


def test_the_self_ensemble_is_the_mean_of_eight_and_is_labelled_everywhere(basicsr):
    run = ODD, "path:pretrain_network_g=lite-lol"
    basicsr.test(*run, "name=once")
    outcome = basicsr.test(*run, "val:self_ensemble=true")
    enhance, dark = Enhancer("lite-lol", full_precision=True), cv2.imread("low/0.png")[..., ::-1] / np.float32(255)
    eight = [np.rot90(enhance(np.rot90(dark[::step], turns)), -turns)[::step] for turns in range(4) for step in (1, -1)]
    assert (
        cv2.PSNR(cv2.imread("results/run/visualization/odd/0_run.png")[..., ::-1] / 255, np.mean(eight, 0, float), 1)
        > 50
    )
    assert "psnr (self-ensemble)" in outcome.out and "# psnr (self-ensemble)" in outcome.err
    assert list(read_scores("results/run/scores/odd.csv")["0"]) == ["psnr (self-ensemble)", "ssim (self-ensemble)"]
    assert summary()["multiply_adds"] == 8 * summary("once")["multiply_adds"]
    basicsr("report", "results/once", "results/run")
    page = Path("report.html").read_text("utf-8")
    assert "<td>run (self-ensemble)</td>" in page and page.count("<th>psnr ↑</th>") == 1


@pytest.mark.parametrize("name", ["lite-lol", "photo"])
def test_multiply_adds_are_the_plain_networks(name):
    theirs, _ = get_model_complexity_info(load_network(name), (3, 256, 256), False, False, backend="aten")
    assert (
        multiply_adds(tune(load_network(name))) == multiply_adds(load_network(name)) == pytest.approx(theirs, rel=0.03)
    )
