"""Validation joins a plugin's own methods and loop, and a model that was built without our command."""

import json
from pathlib import Path

import cv2
import plugin_for_tests
import pytest
from basicsr.data import build_dataloader, build_dataset
from basicsr.models import build_model
from support import OPTIONS, WITH_PLUGIN, read_scores, saved, write_pairs

from csd_basicsr.host import scorecard
from csd_basicsr.host.distributed import Ranks
from csd_basicsr.host.options.request import RunRequest, read_options, runtime_options

PAIRS = "datasets={test: {name: own, type: CSDPairedDataset, dataroot_lq: low, dataroot_gt: high}}"


@pytest.fixture
def overrides(basicsr):
    write_pairs(".", 2, size=(37, 51))
    weights = f"path:pretrain_network_g={saved(plugin_for_tests.EighthsNet())}"
    return WITH_PLUGIN, PAIRS, "name=run", "num_gpu=0", "network_g={type: EighthsNet}", weights


def summary():
    return json.loads(Path("results/run/scores/own.json").read_bytes())


@pytest.mark.parametrize("model", ["OwnMethodsModel", "OwnMethodsStockModel"])
def test_a_plugins_own_methods_are_timed_and_scored_once(model, overrides, basicsr, monkeypatch):
    measure, measured = scorecard.measure, []
    monkeypatch.setattr(scorecard, "measure", lambda metric, *rest: measured.append(metric) or measure(metric, *rest))
    basicsr.test(*overrides, f"model_type={model}", "val:save_decomposition=none")
    expected = cv2.PSNR(4 * cv2.imread("low/0.png"), cv2.imread("high/0.png"))
    assert read_scores("results/run/scores/own.csv")["0"]["psnr"] == pytest.approx(expected, abs=1e-3)
    assert all(image["seconds"] and image["picture"] for image in summary()["images"].values())
    assert len(measured) == 2 * 2


def test_a_plugins_own_loop_keeps_its_means(overrides, basicsr):
    basicsr.test(*overrides, "model_type=OwnLoopModel", "val:save_decomposition=none")
    assert summary()["metrics"]["psnr"]["mean"] == 7
    assert [image["scores"] for image in summary()["images"].values()] == [{}, {}]


def test_a_test_stays_a_test_whatever_the_loop_leaves_behind(overrides, basicsr):
    basicsr.test(*overrides, "model_type=LikeRealESRGANModel", "val:save_decomposition=none")
    assert list(read_scores("results/run/scores/own.csv")) == ["0", "1"]
    assert not Path("results/run/best.json").exists()


@pytest.mark.parametrize("model_type", ["CSDNetModel", "OwnMethodsModel"])
def test_a_model_built_without_our_command_is_scored_and_left_as_it_was(model_type, overrides):
    file = OPTIONS / "test_litecsdnet_lol.yml"
    request = RunRequest(file, False, [*overrides, f"model_type={model_type}"], "none", False, False)
    opt = runtime_options(read_options(request), request, Ranks())
    model = build_model(opt)
    network, val = model.net_g, dict(model.opt["val"])
    dataset_opt = opt["datasets"]["test"]
    model.validation(build_dataloader(build_dataset(dataset_opt), dataset_opt), "run", None)
    assert list(read_scores("results/run/scores/own.csv")) == ["0", "1"]
    assert model.net_g is network and model.opt["val"] == val
    if model_type == "OwnMethodsModel":
        assert model.tests == 2
