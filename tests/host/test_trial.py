"""A network that does not fit its data or its device gets a message before the run's folder is touched."""

from pathlib import Path

import plugin_for_tests
import pytest
import torch
from basicsr.archs import build_network
from support import AS_STOCK, WITH_PLUGIN, checkpoint, read_scores, same_tensors, saved, write_pairs

pytestmark = pytest.mark.usefixtures("basicsr", "lol")
OURS, STOCK = (WITH_PLUGIN, "train:illumination_opt=none"), (WITH_PLUGIN, *AS_STOCK)
both_models = pytest.mark.parametrize("model", [OURS, STOCK], ids=["ours", "stock"])
needs_no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA would work")
SMALL = {"type": "MSRResNet", "num_feat": 4, "num_block": 1}
MISFITS = pytest.mark.parametrize(
    ("network", "words"),
    [
        (SMALL | {"upscale": 2}, "The network's scale is 2, and the option scale is 1."),
        (SMALL | {"upscale": 2, "num_in_ch": 1, "num_out_ch": 1}, "MSRResNet takes 1 channel, but"),
        ({"type": "OneLayer", "takes": 4}, "OneLayer takes 4 channels, but"),
        ({"type": "OneLayer", "gives": 1}, "OneLayer gives 1 channel, but the references"),
    ],
    ids=["scale", "grey", "raw", "grey result"],
)


def refusal(outcome):
    assert not any(Path().glob("experiments/run")) and not any(Path().glob("results/run"))
    return outcome.err.partition("basicsr: ")[2]


@pytest.mark.filterwarnings("ignore:Using a target size")
@both_models
@MISFITS
def test_the_training_set_is_tried(model, network, words, basicsr):
    message = refusal(basicsr.train(*model, f"network_g={network}", "val=none", status=1))
    assert words in message and "the training set LOL" in message


@MISFITS
def test_a_test_set_is_tried(network, words, basicsr):
    weights = f"path:pretrain_network_g={saved(build_network(network))}"
    assert words in refusal(basicsr.test(WITH_PLUGIN, f"network_g={network}", weights, status=1))


def test_each_validation_set_is_tried_before_the_first_step(basicsr):
    roots = "dataroot_lq: LOLdataset/eval15/low, dataroot_gt: LOLdataset/eval15/high"
    grey = f"datasets:val_2={{name: luma, type: PairedImageDataset, color: y, {roots}}}"
    outcome = basicsr.train(*STOCK, "network_g={type: OneLayer}", grey, status=1)
    assert "OneLayer takes 3 channels, but the set luma has 1 channel" in refusal(outcome)
    assert "Start training" not in outcome.err


@pytest.mark.filterwarnings("ignore:Using a target size")
@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["network_g={type: EighthsNet}", "datasets:train:gt_size=36"], "needs sides that are a multiple of 8"),
        (["datasets:train={name: dark, type: SingleImageDataset, dataroot_lq: datasets/night}"], "dark has none"),
        (["model_type=EDVRModel"], "LOL-val is not a set of clips"),
        (
            ["network_g={type: CSDChain, stages: [{network: {type: OneLayer, takes: 1}}]}"],
            "OneLayer takes 1 channel, but the pictures have 3.",
        ),
        (
            [
                "model_type=SRGANModel",
                "network_d={type: VGGStyleDiscriminator, num_in_ch: 3, num_feat: 2}",
                "train:optim_d={type: Adam, lr: 1e-3}",
                "train:gan_opt={type: GANLoss, gan_type: vanilla}",
            ],
            "VGGStyleDiscriminator cannot take a batch of the training set LOL, of shape (2, 3, 32, 32): Input size",
        ),
    ],
    ids=["crop", "no references", "video model", "chain", "discriminator"],
)
def test_other_misfits_are_named(overrides, words, basicsr):
    assert words in refusal(basicsr.train(*STOCK, *overrides, "datasets:train:batch_size_per_gpu=2", status=1))


@needs_no_gpu
def test_a_model_that_calls_cuda_says_that_it_needs_a_gpu(basicsr):
    message = refusal(basicsr.train(*STOCK, "model_type=RealESRNetModel", status=1))
    assert "RealESRNetModel with these options needs a GPU" in message and "realesrnet_model.py, line 26" in message
    message = refusal(basicsr.train(*OURS, "network_g={type: OneLayer, flaw: cuda}", status=1))
    assert "needs a GPU" in message and "plugin_for_tests.py, line" in message


@pytest.mark.parametrize(
    "flawed",
    [
        "network_g={type: OneLayer, flaw: training}",
        "network_g={type: OneLayer, flaw: evaluation}",
        "train:pixel_opt={type: FlawedLoss}",
    ],
)
def test_a_bug_in_a_plugin_keeps_its_traceback(flawed, basicsr):
    with pytest.raises(RuntimeError, match="7, 11, 13") as caught:
        basicsr.train(*OURS, flawed)
    assert caught.traceback[-1].path == Path(plugin_for_tests.__file__)


def test_a_network_that_takes_only_whole_pictures_passes(basicsr):
    write_pairs("whole", 1, size=(100, 200))
    network = {"type": "OneLayer", "flaw": "whole pictures"}
    data = "datasets:test={name: whole, type: CSDPairedDataset, dataroot_lq: whole/low, dataroot_gt: whole/high}"
    basicsr.test(WITH_PLUGIN, data, f"network_g={network}", f"path:pretrain_network_g={saved(build_network(network))}")


def test_the_trial_changes_no_weight_and_no_score(basicsr, monkeypatch):
    def train_and_test(name):
        run = WITH_PLUGIN, "network_g={type: Restless}", f"name={name}", "manual_seed=0"
        basicsr.train(*OURS, *run, "train:ema_decay=0", "train:total_iter=2")
        basicsr.test(*run)
        return read_scores(f"results/{name}/scores/LOL.csv")

    scores = train_and_test("run")
    monkeypatch.setattr("csd_basicsr.host.pipeline.try_validation_sets", lambda *_: None, raising=False)
    assert train_and_test("untried") == scores and same_tensors(checkpoint(), checkpoint("untried"))
