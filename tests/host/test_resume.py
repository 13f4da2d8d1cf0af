import errno
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
from support import AS_STOCK, WITH_PLUGIN, checkpoint, resolved_options, same_tensors, start_training

pytestmark = pytest.mark.usefixtures("lol")
LONGER = "train:total_iter=12", "logger:save_checkpoint_freq=4", "val:val_freq=4"
OURS = WITH_PLUGIN, *LONGER, "model_type=WatchedModel"
STOCK = WITH_PLUGIN, *LONGER, *AS_STOCK, "model_type=WatchedStockModel", "network_g={type: DropoutNet}"
WARMING = "train:warmup_iter=10", "train:scheduler={type: MultiStepLR, milestones: [11]}"
STATES = Path("experiments/run/training_states")


@pytest.mark.parametrize(
    ("model", "cue", "status", "saved"),
    [
        (OURS, "SIGKILL@7", -signal.SIGKILL, 4),
        (STOCK + WARMING, "kill-in-save@12", -signal.SIGKILL, 8),
        (OURS, "SIGTERM@7", 143, 7),
        (STOCK, "SIGINT@5", 130, 5),
    ],
    ids=["kill", "kill in a save", "SIGTERM", "Ctrl-C"],
)
def test_a_broken_run_ends_with_the_unbroken_runs_weights(model, cue, status, saved, basicsr):
    slow = {"REST_OF_STEP": "7"} if "SIGTERM" in cue else {}  # a worker looks for its parent every five seconds
    process = start_training(*model, "datasets:train:num_worker_per_gpu=2", env={"CUE": f"{cue}/0"} | slow)
    assert process.wait() == status and "Traceback" not in Path("process.log").read_text()
    assert f"iter: {saved}." in basicsr.resume(*model, "datasets:train:num_worker_per_gpu=1").err
    basicsr.train(*model, "name=unbroken")
    for kept in ("latest", "best"):
        assert same_tensors(checkpoint("run", kept), checkpoint("unbroken", kept))


def test_a_stock_gan_resumes_exactly(basicsr):
    gan = *AS_STOCK, "model_type=SRGANModel", "network_d={type: UNetDiscriminatorSN, num_in_ch: 3, num_feat: 4}"
    gan += "train:optim_d={type: Adam, lr: 1e-3}", "train:gan_opt={type: GANLoss, gan_type: vanilla}"
    basicsr.train(*gan, "logger:save_checkpoint_freq=3")
    basicsr.train(*gan, "name=resumed", f"path:resume_state={STATES / '3.state'}")
    assert all(same_tensors(checkpoint(network=each), checkpoint("resumed", network=each)) for each in "gd")


def cut(content):
    return content[: len(content) // 2]


def flip_a_bit(content):
    weight = torch.load(checkpoint(iteration=12))["params"]["reflectance_head.weight"].numpy().tobytes()
    return content.replace(weight, bytes([weight[0] ^ 1]) + weight[1:])


@pytest.mark.parametrize(
    ("file", "damage"),
    [(STATES / "12.state", cut), (checkpoint(iteration=12), cut), (checkpoint(iteration=12), flip_a_bit)],
)
def test_a_damaged_state_falls_back_to_the_one_before(file, damage, basicsr):
    basicsr.train(*LONGER)
    unbroken = shutil.move(checkpoint(), Path("unbroken.pth"))
    file.write_bytes(damage(file.read_bytes()))
    log = basicsr.resume(*LONGER).err
    assert "damaged state 12.state" in log and "iter: 8." in log
    assert same_tensors(checkpoint(), unbroken)


def test_with_no_whole_state_nothing_is_started_over(basicsr):
    basicsr.train()
    (STATES / "6.state").write_bytes(b"")
    assert "no whole state" in basicsr.resume(status=1).err and checkpoint().exists()


def test_a_full_disk_stops_the_run_and_spares_the_earlier_files(basicsr, monkeypatch):
    basicsr.train()
    before = {file: file.read_bytes() for file in (*STATES.iterdir(), *checkpoint().parent.iterdir())}

    def full(descriptor):
        if os.fstat(descriptor).st_size > 100_000:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    for total in (6, 8):  # the first writes over net_g_latest.pth
        assert "No space left" in basicsr.resume(f"train:total_iter={total}", status=1).err
    assert {file: file.read_bytes() for file in (*STATES.iterdir(), *checkpoint().parent.iterdir())} == before


def test_a_finished_run_can_be_extended_and_keeps_a_seed_that_it_drew(basicsr):
    constant = "train:scheduler={type: MultiStepLR, milestones: []}"
    basicsr.resume(constant, "manual_seed=none")
    basicsr.resume(constant, "manual_seed=none", "train:total_iter=9")
    basicsr.train(constant, "name=unbroken", f"manual_seed={resolved_options()['manual_seed']}", "train:total_iter=9")
    assert same_tensors(checkpoint(), checkpoint("unbroken"))


@pytest.mark.parametrize(
    ("first", "extended", "rewritten"),
    [
        (
            "{type: CosineAnnealingRestartLR, periods: [3]}",
            "{type: CosineAnnealingRestartLR, periods: [3, 3], restart_weights: [1, 0.5]}",
            "{type: CosineAnnealingRestartLR, periods: [6]}",
        ),
        (
            "{type: MultiStepLR, milestones: [2, 9]}",
            "{type: MultiStepLR, milestones: [2, 3]}",
            "{type: MultiStepLR, milestones: [3]}",
        ),
    ],
    ids=["cosine", "steps"],
)
def test_a_resumed_run_may_change_its_schedules_future_but_not_its_past(first, extended, rewritten, basicsr):
    basicsr.train("val=none", f"train:scheduler={first}", "train:total_iter=3")
    assert "cannot go on with these changes" in basicsr.resume("val=none", f"train:scheduler={rewritten}", status=1).err
    basicsr.resume("val=none", f"train:scheduler={extended}")
    basicsr.train("val=none", f"train:scheduler={extended}", "name=unbroken")
    assert same_tensors(checkpoint(), checkpoint("unbroken"))


def test_a_named_state_of_another_run_is_used(basicsr):
    basicsr.train(*LONGER)
    basicsr.train(*LONGER, "name=branch", f"path:resume_state={STATES / '4.state'}")
    assert same_tensors(checkpoint(), checkpoint("branch"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("train:optim_g:lr=0.5", "train:optim_g:lr was 0.0001 and is now 0.5"),
        ("manual_seed=3", "manual_seed was 0"),
        ("train:total_iter=3", "past train:total_iter"),
        (f"path:resume_state={STATES / '6.state'}", "--auto_resume conflicts"),
    ],
)
def test_a_change_that_a_state_would_override_is_refused(change, words, basicsr):
    basicsr.train()
    options = resolved_options()
    assert words in basicsr.resume(change, status=1).err and resolved_options() == options
