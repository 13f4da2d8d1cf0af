import json
from pathlib import Path

import numpy as np
import pytest
import torch
from basicsr.utils import img2tensor, tensor2img
from skimage.metrics import peak_signal_noise_ratio
from support import (
    AS_STOCK,
    OPTIONS,
    WITH_PLUGIN,
    checkpoint,
    needs_cuda,
    read_scores,
    same_tensors,
    scene,
    steps,
    write_image,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from csd_basicsr import load_network
from csd_basicsr.media.pixels import to_float
from csd_basicsr.networks.csd import NETWORKS
from csd_basicsr.storage.images import decode

pytestmark = pytest.mark.usefixtures("basicsr", "lol")
WATCHED = WITH_PLUGIN, "model_type=WatchedModel"
WATCHED_STOCK = WITH_PLUGIN, *AS_STOCK, "model_type=WatchedStockModel"
both_models = pytest.mark.parametrize("model", [WATCHED, WATCHED_STOCK], ids=["ours", "stock"])


def curves(name="run"):
    events = EventAccumulator(f"tb_logger/{name}").Reload()
    return {tag: [point.step for point in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


@pytest.mark.parametrize("name", ["csdnet", "litecsdnet", "slitecsdnet"])
def test_our_files_train_and_test(name, basicsr, random_vgg):
    shortened = "train:total_iter=2", "datasets:train:gt_size=32", "logger:print_freq=1"
    vgg = f"train:perceptual_opt:vgg_weights={random_vgg}"
    basicsr("train", "-opt", OPTIONS / f"train_{name}_lol.yml", "--force_yml", *shortened, vgg)
    losses = {f"losses/l_{term}": [1, 2] for term in ("pix", "percep", "illumination")}
    assert curves(f"{name}_lol") == losses | {"metrics/LOL-val/psnr": [2], "metrics/LOL-val/ssim": [2]}

    table = basicsr("test", "-opt", OPTIONS / f"test_{name}_lol.yml").out
    network, scores = load_network(checkpoint(f"{name}_lol")), read_scores(f"results/{name}_lol/scores/LOL.csv")
    for image, row in scores.items():
        low, high = (decode(Path(f"LOLdataset/eval15/{side}/{image}.png").read_bytes()) for side in ("low", "high"))
        result = tensor2img(network(img2tensor(to_float(low))[None]))
        assert row["psnr"] == pytest.approx(peak_signal_noise_ratio(high, result), abs=0.01)
    assert len(scores) == 3 and f"{np.mean([row['psnr'] for row in scores.values()]):.4f}" in table


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_trains_under_the_stock_model_and_data_set(name, basicsr):
    basicsr.train(*AS_STOCK, f"network_g:type={name}", "train:total_iter=3", "logger:save_checkpoint_freq=2")
    before, after = (load_network(checkpoint(iteration=number)) for number in (2, 3))
    assert type(after) is NETWORKS[name]
    assert not torch.equal(before.reflectance_head.weight, after.reflectance_head.weight)


def test_a_stock_super_resolution_file_runs(basicsr):
    for number in range(3):
        write_image(f"hr/{number}.png", scene(number, (32, 32)))
        write_image(f"lr/{number}x2.png", scene(number, (16, 16)))
    Path("sr.yml").write_text("""
name: sr
model_type: SRModel
scale: 2
num_gpu: 1
datasets:
  val: &data {name: set, type: PairedImageDataset, dataroot_gt: hr, dataroot_lq: lr, filename_tmpl: '{}x2'}
  train: {<<: *data, gt_size: 16, batch_size_per_gpu: 2, num_worker_per_gpu: 1, use_shuffle: true, prefetch_mode: cpu}
network_g: {type: MSRResNet, num_feat: 4, num_block: 1, upscale: 2}
train:
  total_iter: 9
  optim_g: {type: Adam, lr: !!float 2e-4, weight_decay: 0}
  scheduler: {type: CosineAnnealingRestartLR, periods: [9], restart_weights: [1]}
  pixel_opt: {type: L1Loss}
val: {val_freq: !!float 5e3, save_img: true, metrics: {psnr: {type: calculate_psnr, crop_border: 2}}}
""")
    basicsr("train", "-opt", "sr.yml", "--debug")
    assert checkpoint("debug_sr", 8).exists()
    assert min(row["psnr"] for row in read_scores("experiments/debug_sr/scores/set_9.csv").values()) > 25


@pytest.mark.parametrize("gpus", [0, pytest.param(1, marks=needs_cuda)])
@pytest.mark.parametrize("dtype", [None, torch.bfloat16, torch.float16])
def test_training_brightens_in_every_precision(dtype, gpus, basicsr, monkeypatch):
    if dtype == torch.float16 and not gpus:
        pytest.skip("fp16 is for GPUs")
    monkeypatch.setattr("csd_basicsr.models.base_model.mixed_dtype", lambda *_: dtype)
    basicsr.train(f"num_gpu={gpus}", "train:total_iter=80", "train:optim_g:lr=3e-3", "datasets:train:darken=none")
    assert min(row["psnr"] for row in read_scores("experiments/run/scores/LOL-val_80.csv").values()) > 17  # from 6


def test_one_option_turns_the_tuned_path_off(basicsr):
    assert "channels_last" in basicsr.train().err
    assert "in torch.float32, torch.contiguous_format" in basicsr.train("tuned=false").err


def test_a_stock_pixel_loss_alone_will_do(basicsr):
    basicsr.train("train:pixel_opt={type: CharbonnierLoss}", "train:illumination_opt=none", "logger:print_freq=6")
    assert [tag for tag in curves() if tag.startswith("losses")] == ["losses/l_pix"]
    assert "needs a loss" in basicsr.train("train:pixel_opt=none", "train:illumination_opt=none", status=1).err


@both_models
def test_the_ema_follows_batchnorms_statistics(model, basicsr):
    basicsr.train(*model, "train:total_iter=2", "logger:save_checkpoint_freq=1")
    first, second = (torch.load(checkpoint(iteration=number)) for number in (1, 2))
    statistics = [key for key in second["params"] if "running_" in key]
    expected = {key: (2 * first["params_ema"][key] + 9 * second["params"][key]) / 11 for key in statistics}
    torch.testing.assert_close({key: second["params_ema"][key] for key in statistics}, expected)
    assert statistics and not same_tensors(second["params"], second["params_ema"])


@both_models
def test_crops_are_fresh_each_epoch_and_depend_on_the_seed_alone(model, basicsr):
    for name, workers, seed in (("run", 2, 0), ("alone", 0, 0), ("other", 0, 1)):
        settings = f"name={name}", f"datasets:train:num_worker_per_gpu={workers}", f"manual_seed={seed}"
        basicsr.train(*model, *settings, "train:total_iter=15")
    assert len({crop for step in steps() for crop in step["crops"]}) == 30
    assert steps() == steps(name="alone")
    assert [step["names"] for step in steps()] != [step["names"] for step in steps(name="other")]


@pytest.mark.parametrize("batch", [6, 16])
def test_every_iteration_runs_whatever_the_batch(batch, basicsr):
    basicsr.train(*WATCHED_STOCK, f"datasets:train:batch_size_per_gpu={batch}")
    assert [(step["iteration"], len(step["names"])) for step in steps()] == [(n, batch) for n in range(1, 7)]


@pytest.mark.parametrize(
    ("overrides", "rates"),
    [
        ((), [1, 1, 1, 1, 2 / 3, 1 / 3]),
        (
            ("train:warmup_iter=4", "train:scheduler={type: MultiStepLR, milestones: [5], gamma: 0.1}"),
            [0.25, 0.5, 0.75, 1, 1, 0.1],
        ),
    ],
)
def test_rates(overrides, rates, basicsr):
    basicsr.train(*WATCHED_STOCK, "train:optim_g={type: SGD, lr: 1e-3}", *overrides)
    assert [1000 * step["rate"] for step in steps()] == pytest.approx(rates)


@both_models
def test_a_nan_loss_stops_the_run_and_is_never_saved(model, basicsr):
    outcome = basicsr.train(*model, "train:pixel_opt={type: OnceNaNLoss}", "logger:save_checkpoint_freq=2", status=1)
    assert "no longer finite" in outcome.err
    assert list(checkpoint().parent.iterdir()) == [checkpoint(iteration=2)]


@pytest.mark.parametrize("ema_decay", [0, 0.9])
def test_frozen_norm_keeps_its_statistics_through_validation_while_the_weights_learn(ema_decay, basicsr):
    often = "logger:save_checkpoint_freq=1", "val:val_freq=3"
    basicsr.train("train:freeze_norm_after=2", "train:total_iter=4", f"train:ema_decay={ema_decay}", *often)
    early, frozen, last = (torch.load(checkpoint(iteration=step))["params"] for step in (1, 2, 4))
    norm = "reflectance_encoder.bottleneck.0.norm"
    assert not torch.equal(early[f"{norm}.running_mean"], frozen[f"{norm}.running_mean"])
    assert torch.equal(frozen[f"{norm}.running_mean"], last[f"{norm}.running_mean"])
    assert not torch.equal(frozen[f"{norm}.weight"], last[f"{norm}.weight"])


def test_no_time_is_left_at_the_last_iteration(basicsr):
    basicsr.train("name=timed", "train:total_iter=1", "logger:print_freq=1")
    (log,) = Path("experiments/timed").glob("*.log")
    assert "[eta: 0:00:00," in log.read_text()


def test_debug_in_a_name_changes_nothing(basicsr):
    basicsr.train("name=after_debugging", "train:total_iter=9", "logger:print_freq=3")
    assert not checkpoint("after_debugging", 8).exists() and curves("after_debugging")["losses/l_pix"] == [3, 6, 9]


def test_a_run_records_its_seed_and_versions(basicsr):
    basicsr.train("manual_seed=41")
    record = json.loads(Path("experiments/run/run.json").read_text())
    assert record["seed"] == 41 and record["versions"]["basicsr"] == "1.4.2"
