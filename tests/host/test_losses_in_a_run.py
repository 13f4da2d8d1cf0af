"""What a loss is given in each place, and how its own parameters learn and resume."""

from pathlib import Path

import pytest
import torch
from plugin_for_tests import InputLoss, digest
from support import AS_STOCK, GAN, LITE, SMALL_GAN, WITH_PLUGIN, checkpoint, same_tensors, steps

from csd_basicsr.runs.history import read_history

pytestmark = pytest.mark.usefixtures("basicsr", "lol")
OURS = WITH_PLUGIN, "model_type=WatchedModel", "val=none"
OUR_GAN = WITH_PLUGIN, *SMALL_GAN, "model_type=WatchedGANModel", "val=none"
STOCK = WITH_PLUGIN, *AS_STOCK, "model_type=WatchedStockModel", "val=none"
STOCK_GAN = (
    *STOCK,
    "model_type=SRGANModel",
    "network_d={type: UNetDiscriminatorSN, num_in_ch: 3, num_feat: 4}",
    "train:optim_d={type: Adam, lr: 1e-3}",
    "train:gan_opt={type: GANLoss, gan_type: vanilla}",
)
CONSTANT = "train:scheduler={type: MultiStepLR, milestones: []}"
LEARNING = "train:mine_opt={type: UncertainLoss}"


@pytest.fixture
def seen():
    InputLoss.seen.clear()
    return InputLoss.seen


@pytest.fixture
def loss_scaling(monkeypatch):
    """Scale the loss as for fp16, from a scale so large that the first steps overflow."""
    scaler = torch.amp.GradScaler
    monkeypatch.setattr(torch.amp, "GradScaler", lambda device, enabled: scaler(device, 2.0**127, backoff_factor=2**-8))


def in_every(*keys):
    return [f"train:{key}_opt={{type: InputLoss}}" for key in keys]


def state_file(iteration, name="run"):
    return f"experiments/{name}/training_states/{iteration}.state"


def learned(iteration, name="run"):
    [loss] = torch.load(state_file(iteration, name))["losses"].values()
    return loss["parameters"] | loss["buffers"]


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        (OURS, ["pixel", "ssim", "contrast", "perceptual", "illumination", "reconstruction", "mine"]),
        (STOCK, ["pixel", "perceptual", "mine"]),
    ],
    ids=["ours", "stock"],
)
def test_lq_is_the_dark_input_under_every_key(model, keys, basicsr, seen):
    basicsr.train(*model, *in_every(*keys), "train:total_iter=1")
    assert [list(map(digest, lq)) for lq in seen] == len(keys) * [steps()[0]["crops"]]


def test_lq_is_the_dark_input_in_our_gan_and_is_cut_into_the_results_patches(basicsr, seen):
    losses = *in_every("pixel", "perceptual", "mine"), "train:gan_opt={type: InputLeastSquaresLoss}"
    basicsr.train(*OUR_GAN, *losses, "train:patches_per_image=2", "train:total_iter=1", file=GAN)
    crops = steps()[0]["crops"]  # a patch is as large as these
    assert [list(map(digest, lq)) for lq in seen] == [crops, crops, crops, 2 * crops, crops, crops]


def test_lq_is_the_dark_input_in_a_stock_gan(basicsr, seen):
    losses = *in_every("pixel", "perceptual"), "train:gan_opt:type=InputGANLoss"
    basicsr.train(*STOCK_GAN, *losses, "train:total_iter=1")
    assert len(seen) == 5 and all(lq.max() <= 0.2 for lq in seen)


def test_the_contrast_loss_means_the_same_under_any_key(basicsr):
    for key in ("contrast", "mine"):
        lit = "datasets:train:dataroot_lq=datasets/lmdb/LOL/train/high.lmdb"
        basicsr.train(*OURS, lit, f"name={key}", f"train:{key}_opt={{type: CSDLitContrastLoss}}", "train:total_iter=2")
    assert same_tensors(checkpoint("contrast"), checkpoint("mine"))


def test_a_loss_that_takes_no_reference_suits_unpaired_photos(basicsr):
    basicsr.train(*OURS, "datasets:train:type=CSDUnpairedDataset", *in_every("pixel"), "train:total_iter=1")


@pytest.mark.parametrize("model", [OURS, STOCK, STOCK_GAN], ids=["ours", "stock", "stock GAN"])
@pytest.mark.parametrize("key", ["pixel", "perceptual", "mine"])
def test_a_parameter_learns_at_the_generators_rate_without_decay(model, key, basicsr):
    optimiser = "train:optim_g={type: SGD, lr: 0.01, weight_decay: 0.1}"
    schedule = "train:scheduler={type: MultiStepLR, milestones: [2], gamma: 0.1}"
    basicsr.train(*model, f"train:{key}_opt={{type: SlopeLoss}}", optimiser, schedule, "train:total_iter=3")
    assert learned(3)["offset"].item() == pytest.approx(1 - 0.01 - 0.01 - 0.001)


def test_a_parameter_learns_from_its_gradient_without_the_loss_scale(basicsr, monkeypatch):
    scaler = torch.amp.GradScaler
    monkeypatch.setattr(torch.amp, "GradScaler", lambda device, enabled: scaler(device))
    basicsr.train(*OURS, "train:mine_opt={type: SlopeLoss}", "train:optim_g={type: SGD, lr: 0.01}", CONSTANT)
    assert learned(6)["offset"].item() == pytest.approx(1 - 6 * 0.01)


def resumes_exactly(basicsr, *overrides, file=LITE):
    overrides = *overrides, LEARNING, "train:total_iter=4", "logger:save_checkpoint_freq=2"
    basicsr.train(*overrides, file=file)
    basicsr.train(*overrides, "name=resumed", f"path:resume_state={state_file(2)}", file=file)
    assert not torch.equal(learned(2)["log_scale"], learned(4)["log_scale"])
    return same_tensors(learned(4), learned(4, "resumed")) and same_tensors(checkpoint(), checkpoint("resumed"))


@pytest.mark.parametrize(("model", "file"), [(OURS, LITE), (OUR_GAN, GAN), (STOCK, LITE)], ids=["ours", "GAN", "stock"])
def test_a_loss_resumes_exactly_and_its_frozen_parts_are_not_stored(model, file, basicsr):
    assert resumes_exactly(basicsr, *model, file=file)
    assert learned(4).keys() == {"log_scale", "usual_error"}


@pytest.mark.filterwarnings("ignore:Detected call of `lr_scheduler.step")  # after a first step that is skipped
@pytest.mark.parametrize("tuned", ["true", "false"])  # a fused optimiser skips a step in its own way
def test_a_loss_resumes_exactly_through_steps_that_overflow(tuned, basicsr, loss_scaling):
    assert resumes_exactly(basicsr, *OURS, f"tuned={tuned}", "train:pixel_opt:loss_weight=100")
    assert torch.load(state_file(4))["scaler"]["scale"] < 2.0**127


def test_vgg_is_not_stored(basicsr, random_vgg):
    vgg = f"train:perceptual_opt={{type: CSDPerceptualLoss, vgg_weights: {random_vgg}}}"
    lpips = f"train:lpips_opt={{type: CSDLPIPSLoss, vgg_weights: {random_vgg}}}"
    basicsr.train(*OURS, vgg, lpips, "train:total_iter=1")
    assert torch.load(state_file(1))["losses"] == {}


def test_a_state_from_before_losses_could_learn_resumes_with_their_parameters_afresh(basicsr):
    run = *OURS, "train:mine_opt={type: SlopeLoss}", "train:optim_g={type: SGD, lr: 0.01}", CONSTANT
    basicsr.train(*run, "train:total_iter=2")
    earlier = torch.load(state_file(2)) | {"csd_format": 1}
    del earlier["losses"]
    torch.save(earlier, state_file(2))
    assert "mine_opt (SlopeLoss), so they start afresh" in basicsr.resume(*run, "train:total_iter=3").err
    assert learned(3)["offset"].item() == pytest.approx(1 - 0.01)


def test_a_resumed_run_can_gain_change_and_lose_a_loss_that_learns(basicsr):
    basicsr.train(*STOCK, CONSTANT, "train:total_iter=2")
    changes = [LEARNING], [LEARNING, "train:mine_opt:channels=1"], []
    for total, change in enumerate(changes, 3):
        log = basicsr.resume(*STOCK, CONSTANT, f"train:total_iter={total}", *change).err
        assert ("start afresh" in log) == bool(change)


@pytest.mark.parametrize("paper_loss", ["none", "{type: CSDIlluminationLoss}"])
def test_a_loss_gets_the_illumination_and_the_reflectance_under_any_key(paper_loss, basicsr):
    losses = "train:parts_opt={type: PartsLoss}", "train:count_opt={type: ChannelCountLoss}"
    basicsr.train(*OURS, *losses, f"train:illumination_opt={paper_loss}", "tuned=false", "logger:print_freq=1")
    terms = read_history(Path("experiments/run"))[0]["values"]
    assert terms["l_parts"] < 1e-5 and terms["l_count"] == 1


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (STOCK, "asks for the illumination, which only a CSD model gives"),
        ((*OURS, "network_g={type: OneLayer}", "train:illumination_opt=none"), "count_opt needs a CSD network"),
    ],
    ids=["stock model", "other network"],
)
def test_a_loss_on_the_illumination_is_refused_where_there_is_none(model, words, basicsr):
    assert words in basicsr.train(*model, "train:count_opt={type: ChannelCountLoss}", status=1).err
