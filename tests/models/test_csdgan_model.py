import signal
from pathlib import Path

import pytest
import torch
from support import GAN, SMALL_GAN, WITH_PLUGIN, checkpoint, needs_cuda, read_scores, same_tensors, start_training

from csd_basicsr.networks.discriminator import CSDPatchDiscriminator
from csd_basicsr.runs.history import read_history

pytestmark = pytest.mark.usefixtures("basicsr", "lol")
NETWORKS = "g", "d", "d_local"


def test_the_discriminator_is_the_papers_and_takes_any_size():
    discriminator = CSDPatchDiscriminator()
    convolutions = [(layer.out_channels, layer.stride[0]) for layer in discriminator.layers[::2]]
    assert convolutions == [(64, 2), (128, 2), (256, 2), (512, 1), (1, 1)]
    assert discriminator(torch.rand(2, 3, 1, 5)).shape[:2] == (2, 1)


@pytest.mark.parametrize("dtype", [None, torch.bfloat16, pytest.param(torch.float16, marks=needs_cuda)])
def test_all_three_networks_learn_from_all_the_losses(dtype, basicsr, random_vgg, monkeypatch):
    monkeypatch.setattr("csd_basicsr.models.base_model.mixed_dtype", lambda *_: dtype)
    vgg = f"train:perceptual_opt={{type: CSDPerceptualLoss, vgg_weights: {random_vgg}}}"
    often = "logger:save_checkpoint_freq=2", "logger:print_freq=2"
    length = 30 if dtype == torch.float16 else 4  # the loss scale takes some steps to settle
    basicsr.train(*SMALL_GAN, vgg, *often, "num_gpu=1", "train:patch_size=16", f"train:total_iter={length}", file=GAN)
    for network in NETWORKS:
        before, after = (torch.load(checkpoint("run", step, network))["params"] for step in (2, length))
        assert not any(torch.equal(before[key], after[key]) for key in before if key.endswith("weight"))
    terms = "illumination", "g_against_d", "g_against_d_local", "percep", "percep_local", "d", "d_local"
    assert list(read_history(Path("experiments/run"))[0]["values"]) == [f"l_{term}" for term in terms]
    assert list(read_scores(f"experiments/run/scores/unpaired-val_{length}.csv").popitem()[1]) == ["niqe"]


@pytest.mark.parametrize(("gain", "free"), [(2, True), (torch.tensor([1.0, 2.0, 1.0]).view(3, 1, 1), False)])
def test_the_perceptual_loss_charges_nothing_for_brightening(gain, free, basicsr, random_vgg, monkeypatch):
    def enhance(model):
        model.output = model.lq * gain + 0 * model.net_g(model.lq)
        model.illumination = model.lq[:, :1]

    monkeypatch.setattr("csd_basicsr.models.base_model.CSDBaseModel._enhance", enhance)
    vgg = f"train:perceptual_opt={{type: CSDPerceptualLoss, vgg_weights: {random_vgg}}}"
    basicsr.train(*SMALL_GAN, vgg, "tuned=false", "train:total_iter=1", "logger:print_freq=1", file=GAN)
    losses = read_history(Path("experiments/run"))[0]["values"]
    assert (losses["l_percep"] < 1e-6) == (losses["l_percep_local"] < 1e-6) == free


def test_a_killed_gan_resumes_exactly(basicsr):
    run = WITH_PLUGIN, *SMALL_GAN, "model_type=WatchedGANModel", "logger:save_checkpoint_freq=2", "train:patch_size=8"
    assert start_training(*run, file=GAN, env={"CUE": "SIGKILL@5/0"}).wait() == -signal.SIGKILL
    checkpoint("run", 4, "d_local").write_bytes(b"")
    assert "iter: 2." in basicsr.resume(*run, "datasets:train:num_worker_per_gpu=2", file=GAN).err
    basicsr.train(*run, "name=unbroken", file=GAN)
    assert all(same_tensors(checkpoint(network=each), checkpoint("unbroken", network=each)) for each in NETWORKS)


def test_a_discriminator_and_its_loss_go_together(basicsr):
    assert "both or neither" in basicsr.train(*SMALL_GAN, "network_d_local=none", file=GAN, status=1).err
    basicsr.train(*SMALL_GAN, "network_d_local=none", "train:local_gan_opt=none", file=GAN)
    assert checkpoint(network="d").exists() and not checkpoint(network="d_local").exists()
