"""The parts of the quick recipes, under our models and under BasicSR's."""

import io
import signal
import time
from pathlib import Path

import pytest
import torch
from support import (
    AS_STOCK,
    GAN,
    OPTIONS,
    SMALL_GAN,
    WITH_PLUGIN,
    checkpoint,
    same_tensors,
    start_training,
    steps,
)
from torch import nn

from csd_basicsr import load_network
from csd_basicsr.host import forecast
from csd_basicsr.host.loader import seed_generators
from csd_basicsr.host.optimiser_table import FROM_LIBRARY, OPTIMIZERS
from csd_basicsr.host.options.option_file import OptionFile
from csd_basicsr.host.sampler import IterationSampler, Phase
from csd_basicsr.networks.csd import NETWORKS
from csd_basicsr.runs.history import read_history

in_a_run = pytest.mark.usefixtures("basicsr", "lol")
OURS, STOCK = (WITH_PLUGIN, "model_type=WatchedModel"), (WITH_PLUGIN, *AS_STOCK, "model_type=WatchedStockModel")
both_models = pytest.mark.parametrize("model", [OURS, STOCK], ids=["ours", "stock"])
GROWING = "datasets:train:progressive=[{after: 2, gt_size: 40}, {after: 4, batch_size_per_gpu: 3}]"
ONE_STEP = "train:total_iter=1", "logger:print_freq=1", "val=none"


def first_losses(name="run"):
    return read_history(Path("experiments", name))[0]["values"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FROM_LIBRARY.split())
def test_each_of_the_librarys_optimisers_descends_and_resumes_exactly(name):
    def start():
        torch.manual_seed(0)
        network = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Conv2d(4, 3, 1))
        return network.to(memory_format=torch.channels_last), OPTIMIZERS[name](list(network.parameters()), lr=1e-2)

    def descend(network, optimizer, iteration):
        seed_generators(iteration)
        optimizer.zero_grad()
        (loss := (network(image) - 0.5).square().mean()).backward()
        optimizer.step()
        return loss.item()

    image = torch.rand(2, 3, 6, 6, generator=torch.Generator().manual_seed(0))
    unbroken, resumed, file = start(), start(), io.BytesIO()
    early = [descend(*unbroken, iteration) for iteration in range(12)]
    torch.save([part.state_dict() for part in unbroken], file)
    for part, state in zip(resumed, torch.load(io.BytesIO(file.getvalue()), weights_only=True), strict=True):
        part.load_state_dict(state)
    late, again = ([descend(*run, iteration) for iteration in range(12, 24)] for run in (unbroken, resumed))
    assert late == again and late[-1] < early[0]
    assert same_tensors(unbroken[0].state_dict(), resumed[0].state_dict())


@in_a_run
@both_models
def test_a_killed_run_with_every_part_ends_with_the_unbroken_runs_weights(model, basicsr):
    recipe = (
        *model,
        GROWING,
        "train:optim_g={type: SOAP, lr: 3e-3, precondition_frequency: 2}",
        "train:max_grad_norm=0.01",
        "train:matched_opt={type: CSDMatchedL1Loss}",
        "logger:save_checkpoint_freq=3",
    )
    process = start_training(*recipe, "datasets:train:num_worker_per_gpu=2", env={"CUE": "SIGKILL@5/0"})
    assert process.wait() == -signal.SIGKILL
    assert "iter: 3." in basicsr.resume(*recipe).err
    basicsr.train(*recipe, "name=unbroken")
    assert same_tensors(checkpoint(), checkpoint("unbroken"))
    seen = steps(name="unbroken")
    assert [step["shape"] for step in seen] == 2 * [[2, 3, 32, 32]] + 2 * [[2, 3, 40, 40]] + 2 * [[3, 3, 40, 40]]
    assert [step["gradient_norm"] for step in seen] == pytest.approx(6 * [0.01], rel=1e-3)


@in_a_run
def test_clipping_sees_gradients_without_the_loss_scale(basicsr, monkeypatch):
    scaler = torch.amp.GradScaler
    basicsr.train(*OURS, *ONE_STEP, "name=plain")
    monkeypatch.setattr(torch.amp, "GradScaler", lambda device, enabled: scaler(device))  # as for fp16
    limit = 2 * steps(name="plain")[0]["gradient_norm"]
    basicsr.train(*OURS, *ONE_STEP, f"train:max_grad_norm={limit}")
    assert steps()[0]["gradient_norm"] == pytest.approx(limit / 2, rel=1e-3)


@in_a_run
def test_further_losses_are_logged_by_their_keys_or_join_a_stock_models_pixel_loss(basicsr):
    further = "train:half_opt={type: L1Loss, loss_weight: 0.5}", "train:smooth_opt={type: WeightedTVLoss}"
    basicsr.train(*ONE_STEP, *further, "train:pixel_opt={type: L1Loss}", "datasets:train:darken=none", "tuned=false")
    basicsr.train(*AS_STOCK, *ONE_STEP, *further, "name=stock")
    ours = first_losses()
    assert ours["l_half"] == pytest.approx(ours["l_pix"] / 2) and ours["l_smooth"] > 0
    assert first_losses("stock") == pytest.approx({"l_pix": ours["l_pix"] + ours["l_half"] + ours["l_smooth"]})


@in_a_run
def test_a_gans_further_losses_hold_the_result_to_its_input_at_any_exposure(basicsr, monkeypatch):
    def enhance(model):
        model.output = 2 * model.lq + 0 * model.net_g(model.lq)
        model.illumination = model.lq[:, :1]

    monkeypatch.setattr("csd_basicsr.models.base_model.CSDBaseModel._enhance", enhance)
    losses = "train:pixel_opt={type: L1Loss}", "train:ssim_opt={type: CSDSSIMLoss}"
    basicsr.train(*SMALL_GAN, *ONE_STEP, *losses, "tuned=false", file=GAN)
    assert [first_losses()[term] for term in ("l_pix", "l_ssim")] == pytest.approx([0, 0], abs=1e-4)


@in_a_run
@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["train:optim_g={type: SOAP, lr: 1e-3, precondition_frequncy: 5}"], "did you mean precondition_frequency?"),
        (["train:optim_g={type: SOAP, lr: 1e-3, precondition_frequency: 0}"], "SOAP cannot be used like this"),
        (["train:max_grad_norm=0"], "greater than 0"),
        (["train:ilumination_opt={type: CSDIlluminationLoss}"], "did you mean illumination_opt?"),
        (["train:mine_opt={type: L1loss}"], "did you mean L1Loss?"),
        (["datasets:train:progressive=[{after: 4}, {after: 4}]"], "should be later than 4"),
        (["datasets:train:progressive=[{gt_size: 8}]"], "after: is required"),
        (["datasets:train:progressive=[{after: 4, gt_sise: 8}]"], "did you mean gt_size?"),
        ([*AS_STOCK, "datasets:train:progressive=[{after: 4, gt_size: 64}]"], "64"),
        ([WITH_PLUGIN, "datasets:train:type=FixedCrops", GROWING], "FixedCrops does not follow"),
        (
            ["datasets:train:type=CSDUnpairedDataset", "train:pixel_opt=none", "train:mine_opt={type: L1Loss}"],
            "mine_opt: would compare each result with an unrelated photo",
        ),
    ],
)
def test_a_mistake_is_named_before_the_first_iteration(overrides, words, basicsr):
    message = basicsr.train(*overrides, status=1).err
    assert words in message.partition("basicsr: ")[2] and "Start training" not in message


@pytest.mark.parametrize("name", ["CSDNet", "LiteCSDNet", "SLiteCSDNet"])
def test_a_quick_file_trains_the_unchanged_network(name):
    assert OptionFile(OPTIONS / f"train_{name.lower()}_lol_quick.yml").options["network_g"] == {"type": name}


@pytest.mark.parametrize("name", ["lite-lol", "slite-lol"])
def test_the_light_weights_are_of_the_unchanged_networks(name):
    network = load_network(name)
    assert network.settings == NETWORKS[type(network).__name__].defaults


@pytest.mark.parametrize(
    ("phases", "done", "network", "words"),
    [
        ([Phase(0, 8, 320)], 0, "CSDNet", "10 hours or more on this CPU. options/train_csdnet_lol_quick.yml"),
        ([Phase(0, 8, 320)], 1, "CSDGAN", "5 hours or more on this CPU. options/train_csdgan_quick.yml"),
        ([Phase(0, 8, 320)], 2, "CSDNet", None),
        ([Phase(0, 8, 32), Phase(9, 8, 64)], 3, "RRDBNet", "10 hours or more on this CPU. Use a GPU"),
    ],
)
def test_the_forecast_weighs_the_crops_to_come(phases, done, network, words, monkeypatch):
    warnings = []
    monkeypatch.setattr(forecast, "WATCHED_SECONDS", 0.01)
    monkeypatch.setattr(forecast.get_root_logger(), "warning", warnings.append)
    with forecast.forecasting(IterationSampler(9, 1, phases, 0, 1, 0, range(3_600_000)), lambda: done, network):
        time.sleep(0.3)
    assert [words in warning for warning in warnings] == ([True] if words else [])


@in_a_run
def test_a_long_run_on_a_cpu_names_the_quick_file_without_waiting_for_an_iteration(basicsr, monkeypatch):
    def first_iteration(*_arguments):
        time.sleep(0.5)
        raise KeyboardInterrupt

    monkeypatch.setattr(forecast, "WATCHED_SECONDS", 0.1)
    monkeypatch.setattr("csd_basicsr.models.base_model.CSDBaseModel.optimize_parameters", first_iteration)
    assert "train_litecsdnet_lol_quick.yml" in basicsr.train("train:total_iter=1000000", status=130).err
