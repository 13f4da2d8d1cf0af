"""A pair without a finite score is named, and spoils neither a mean nor the choice of the best checkpoint."""

import json
import math
from pathlib import Path

import numpy as np
import plugin_for_tests
import pytest
from skimage.metrics import peak_signal_noise_ratio
from support import AS_STOCK, WITH_PLUGIN, checkpoint, read_scores, same_tensors, saved, scene, write_image, write_pairs

from csd_basicsr.host.logs import RunLog

pytestmark = pytest.mark.usefixtures("basicsr", "lol")
BLACK = np.zeros((40, 48, 3), np.uint8)
OWN = "{name: own, type: CSDPairedDataset, dataroot_lq: low, dataroot_gt: high}"
BEST = Path("experiments/run/best.json")


def strictly_read(path):
    return json.loads(path.read_bytes(), parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def mean_psnr(run, data_set="own"):
    return json.loads(Path("results", run, "scores", f"{data_set}.json").read_bytes())["metrics"]["psnr"]["mean"]


@pytest.mark.parametrize("model", [("train:illumination_opt=none",), AS_STOCK], ids=["ours", "stock"])
def test_a_black_pair_is_named_and_the_others_choose_the_best_checkpoint(model, basicsr):
    write_pairs(".", 2)
    for side in ("low", "high"):
        write_image(f"{side}/cap.png", BLACK)
    # It has no bias, so black stays black. Its steps go the wrong way, so the first checkpoint is the best.
    worsening = "network_g={type: Gain}", "train:optim_g={type: SGD, lr: 0.5, maximize: true}", "train:ema_decay=0"
    often = "train:total_iter=2", "val:val_freq=1", "logger:save_checkpoint_freq=1"
    log = basicsr.train(WITH_PLUGIN, *model, *worsening, *often, f"datasets:val={OWN}").err
    scores = read_scores("experiments/run/scores/own_1.csv")
    best = strictly_read(BEST)["best"]["own"]["psnr"]
    assert best["val"] == pytest.approx((scores["0"]["psnr"] + scores["1"]["psnr"]) / 2)
    assert "omits them:\n  cap" in log and same_tensors(checkpoint(iteration="best"), checkpoint(iteration=1))


def test_test_leaves_out_a_pair_that_it_gets_exactly_right(basicsr, unchanging):
    write_pairs(".", 1)
    for side in ("low", "high"):
        write_image(f"{side}/lit.png", scene(5))
    outcome = basicsr.test(f"datasets:test={OWN}", f"path:pretrain_network_g={unchanging}")
    scores = read_scores("results/run/scores/own.csv")
    assert scores["lit"]["psnr"] == math.inf and "omits them:\n  lit" in outcome.err
    assert mean_psnr("run") == pytest.approx(scores["0"]["psnr"])


@pytest.mark.parametrize("level", [0, 255])
def test_score_leaves_out_a_blank_reference_for_every_method(level, basicsr):
    exact, nearly = BLACK + level, BLACK + level
    nearly[0, 0, 0] ^= 1  # over 85 dB
    for folder, first, blank in (("high", scene(0), exact), ("a", scene(1), exact), ("b", scene(1), nearly)):
        write_image(f"{folder}/first.png", first)
        write_image(f"{folder}/blank.png", blank)
    RunLog(rank=0)  # BasicSR's logger would still write to the stream of an earlier test
    for method in "ab":
        assert "omits them:\n  blank" in basicsr("score", method, "--reference", "high", "--set", "own").err
        assert mean_psnr(method) == pytest.approx(peak_signal_noise_ratio(scene(0), scene(1)))


def test_where_every_pair_is_identical_the_mean_is_infinite_and_survives_a_resume(basicsr):
    def scoring(value):
        return WITH_PLUGIN, "val:best_metric=mine", f"val:metrics:mine={{type: scripted_score, value: {value}}}"

    assert "and so is its mean" in basicsr.train(*scoring(".inf"), "train:total_iter=2").err
    assert strictly_read(BEST)["best"]["LOL-val"]["mine"]["val"] == "inf"
    basicsr.resume(*scoring(5), "train:total_iter=3")
    assert same_tensors(checkpoint(iteration="best"), checkpoint(iteration=2))


def test_a_metric_that_is_never_defined_leaves_valid_json(basicsr):
    basicsr.train(WITH_PLUGIN, "val:metrics:mine={type: scripted_score, value: .nan}", "train:total_iter=1")
    assert strictly_read(BEST)["best"]["LOL-val"]["mine"]["iter"] == -1


def test_an_infinite_best_of_an_earlier_version_is_forgotten(basicsr):
    basicsr.train("train:total_iter=2")
    spoilt = {"psnr": {"better": "higher", "val": math.inf, "iter": 2}}
    BEST.write_text(json.dumps({"format": 1, "best": {"LOL-val": spoilt}}))
    basicsr.resume("train:total_iter=3")
    assert strictly_read(BEST)["best"]["LOL-val"]["psnr"]["iter"] == 3


def test_checkpoints_are_compared_on_the_images_that_both_means_include(basicsr, monkeypatch):
    psnrs = iter([60, 19, math.inf, 20, 70, 19.5])
    monkeypatch.setattr("csd_basicsr.host.scorecard.measure", lambda *_: next(psnrs))
    basicsr.train("val:metrics:ssim=none", "train:total_iter=3", "val:val_freq=1")
    assert strictly_read(BEST)["best"]["LOL-val"]["psnr"]["iter"] == 2


def test_a_video_model_is_tested_on_a_cpu_and_its_black_frames_are_named(basicsr):
    for frame, picture in enumerate((BLACK, scene(1), scene(2))):
        for clip, high in (("fade", picture), ("night", BLACK)):
            write_image(f"low/{clip}/{frame}.png", high // 5)
            write_image(f"high/{clip}/{frame}.png", high)
    clips = "name: Vid4, type: VideoRecurrentTestDataset, cache_data: true, num_frame: 1"
    outcome = basicsr.test(
        WITH_PLUGIN,
        "model_type=VideoRecurrentModel",
        "num_gpu=0",
        "val:save_decomposition=none",
        f"datasets:test={{{clips}, dataroot_lq: low, dataroot_gt: high}}",
        "network_g={type: FrameByFrame}",
        f"path:pretrain_network_g={saved(plugin_for_tests.FrameByFrame())}",
    )
    expected = np.mean([peak_signal_noise_ratio(scene(frame), scene(frame) // 5 * 2) for frame in (1, 2)])
    assert f"{expected:.3f}"[:-1] in outcome.out
    assert "omits them:\n  fade, frame 0\n  night, the whole clip" in outcome.err
