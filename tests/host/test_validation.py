import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from basicsr.metrics.psnr_ssim import _ssim
from basicsr.utils import img2tensor, tensor2img
from hypothesis import given
from hypothesis import strategies as st
from support import AS_STOCK, OPTIONS, WITH_PLUGIN, checkpoint, read_scores, same_tensors, scene, write_image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from csd_basicsr import load_network
from csd_basicsr.host.ssim import channel_ssim
from csd_basicsr.media.pixels import to_float
from csd_basicsr.storage.images import decode

pytestmark = pytest.mark.usefixtures("lol")
NIQE = "val:metrics:niqe={type: calculate_niqe, crop_border: 0}"
EVERY_THIRD = "val:val_freq=3", "logger:save_checkpoint_freq=3"
TEXTURED = "network_g:residual=true"  # or a barely trained network gives a flat picture, which has no NIQE
SIDES = ("lq", "low"), ("gt", "high")
NO_REFERENCES = "{name: night, type: SingleImageDataset, dataroot_lq: night}"


def noise(seed, side=200):
    return np.random.default_rng(seed).integers(0, 120, (side, side, 3), dtype=np.uint8)


def best():
    return json.loads(Path("experiments/run/best.json").read_text())["best"]


@pytest.mark.parametrize("model", [(), AS_STOCK], ids=["ours", "stock"])
def test_a_set_without_references_gets_only_metrics_that_need_none(model, basicsr):
    write_image("night/a.png", noise(0))
    basicsr.train(*model, f"datasets:val={NO_REFERENCES}", NIQE, *EVERY_THIRD, TEXTURED, "val:best_metric=niqe")
    scores = [read_scores(f"experiments/run/scores/night_{iteration}.csv")["a"] for iteration in (3, 6)]
    assert [list(row) for row in scores] == [["niqe"], ["niqe"]]
    assert best()["night"]["niqe"]["val"] == pytest.approx(min(row["niqe"] for row in scores))
    assert same_tensors(checkpoint(iteration="best"), checkpoint(iteration=best()["night"]["niqe"]["iter"]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_image_too_small_for_niqe_is_named_and_left_out_of_the_mean(basicsr):
    write_image("night/large.png", noise(0))
    write_image("night/small.png", noise(0, side=20))
    basicsr.train(TEXTURED)
    outcome = basicsr.test(f"datasets:test={NO_REFERENCES}", NIQE)
    scores = read_scores("results/run/scores/night.csv")
    assert math.isnan(scores["small"]["niqe"]) and "omits them:\n  small" in outcome.err
    assert f"{scores['large']['niqe']:.4f}" in outcome.out


def test_the_best_checkpoint_survives_a_resume(basicsr):
    def scoring(value):
        return WITH_PLUGIN, "val:best_metric=mine", f"val:metrics:mine={{type: scripted_score, value: {value}}}"

    basicsr.train(*scoring(5), "train:total_iter=2")
    basicsr.resume(*scoring(4), "train:total_iter=4")
    assert same_tensors(checkpoint(iteration="best"), checkpoint(iteration=2))
    basicsr.resume(*scoring(6))
    assert same_tensors(checkpoint(iteration="best"), checkpoint(iteration=6))


@pytest.mark.parametrize("model", ["CSDNetModel", "SRModel"])
def test_testing_needs_weights_and_scores_those_that_were_validated(model, basicsr):
    basicsr.train("train:optim_g:lr=1e-2", "train:total_iter=20")
    assert "random network" in basicsr.test(f"model_type={model}", "path:pretrain_network_g=none", status=1).err
    on_val = f"model_type={model}", "num_gpu=0"
    on_val += tuple(f"datasets:test:dataroot_{key}=datasets/lmdb/LOL/val/{side}.lmdb" for key, side in SIDES)
    validated = [row["psnr"] for row in read_scores("experiments/run/scores/LOL-val_20.csv").values()]
    for overrides, equal in (((), True), (("path:param_key_g=params",), False)):
        basicsr.test(*on_val, *overrides)
        tested = [row["psnr"] for row in read_scores("results/run/scores/LOL.csv").values()]
        assert np.allclose(tested, validated, atol=1e-3, rtol=0) == equal


@pytest.mark.parametrize("dataset", ["CSDPairedDataset", "PairedImageDataset"])
def test_awkward_names_stay_apart_and_stay_text(dataset, basicsr):
    for seed, name in enumerate(["a.png", "a.jpg", "=1+1.png", "v1.2, café.png"]):
        write_image(f"photos/{name}", scene(seed))
    basicsr.train()
    basicsr.test(f"datasets:test={{name: own, type: {dataset}, dataroot_lq: photos, dataroot_gt: photos}}")
    assert list(read_scores("results/run/scores/own.csv")) == ["'=1+1", "a", "a~2", "v1.2, café"]
    assert len(list(Path("results/run/visualization/own").iterdir())) == 4


def test_validation_leaves_training_alone(basicsr):
    basicsr.train("val:val_freq=1", "train:ema_decay=0")
    basicsr.train("name=unvalidated", "val=none", "train:ema_decay=0")
    assert same_tensors(checkpoint(), checkpoint("unvalidated")) and list(torch.load(checkpoint())) == ["params"]


def test_the_no_reference_file_says_which_sets_were_absent(basicsr):
    basicsr.train()
    file = OPTIONS / "test_no_reference.yml"
    assert "not tested: NPE, NASA, MEF, DICM, ExDark\n" in basicsr.test("network_g:type=LiteCSDNet", file=file).out
    assert len(read_scores("results/run/scores/LIME.csv")) == 3
    Path("datasets").unlink()
    assert "none of DICM, ExDark, LIME" in basicsr.test(file=file, status=1).err


def test_pictures_of_the_decomposition(basicsr):
    basicsr.train("val:save_decomposition=true", "train:optim_g:lr=1e-2")
    assert len(list(Path("experiments/run/visualization/decomposition/LOL-val/6").iterdir())) == 2 * 7
    [panel] = EventAccumulator("tb_logger/run").Reload().Images("decomposition/LOL-val")
    assert (panel.step, panel.height, panel.width) == (6, 128, 7 * 153)

    basicsr.test("val:save_decomposition=true", "num_gpu=0")
    folder = Path("results/run/visualization")
    saved = {file.stem[2:]: decode(file.read_bytes()) for file in folder.glob("decomposition/LOL/1_*.png")}
    parts = load_network(checkpoint())(img2tensor(to_float(saved["input"]))[None], decompose=True)
    np.testing.assert_allclose(saved["illumination"][..., 0], tensor2img(parts.illumination), atol=1)
    np.testing.assert_allclose(saved["reflectance"], tensor2img((parts.reflectance + 1) / 2), atol=1)
    np.testing.assert_allclose(saved["result"], decode((folder / "LOL/1_run.png").read_bytes()), atol=1)
    assert saved["guidance"].max() == 255 and (saved["feature_before"] != saved["feature_after"]).any()


@given(st.tuples(st.integers(11, 60), st.integers(11, 60)), st.integers(0, 80))
def test_our_ssim_is_basicsrs(size, noise):
    first = scene(0, size).astype(float)
    second = first + np.random.default_rng(0).normal(0, noise, first.shape)
    assert channel_ssim(first[..., 0], second[..., 0]) == pytest.approx(_ssim(first[..., 0], second[..., 0]), abs=1e-9)
