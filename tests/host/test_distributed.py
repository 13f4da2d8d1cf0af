import os
import socket
from pathlib import Path

import pytest
import torch
from support import (
    AS_STOCK,
    GAN,
    LITE,
    SMALL_GAN,
    WITH_PLUGIN,
    checkpoint,
    needs_cuda,
    read_scores,
    same_tensors,
    start_training,
    steps,
)

pytestmark = pytest.mark.usefixtures("basicsr", "lol")
RUN = WITH_PLUGIN, "model_type=WatchedModel", "val:val_freq=2", "train:ema_decay=0"
LEARNING = "train:mine_opt={type: UncertainLoss}"
LOOPBACK = {"GLOO_SOCKET_IFNAME": next(name for _, name in socket.if_nameindex() if name.startswith("lo"))}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def torchrun(*overrides, ranks=2, flags=(), file=LITE):
    launcher = "-m", "torch.distributed.run", f"--nproc_per_node={ranks}"
    launcher += "--master_addr=127.0.0.1", f"--master_port={free_port()}"
    process = start_training(
        *RUN, *overrides, file=file, flags=["--launcher", "pytorch", *flags], launcher=launcher, env=LOOPBACK
    )
    assert process.wait() == 0, Path("process.log").read_text()


def srun(*overrides, cue=""):
    """Two tasks as Slurm starts them, with a stand-in for its scontrol. Returns their exit statuses."""
    Path("scontrol").write_text("#!/bin/sh\necho 127.0.0.1; echo 127.0.0.1\n")
    Path("scontrol").chmod(0o755)
    job = {"SLURM_NTASKS": "2", "SLURM_NODELIST": "node[1-2]", "SLURM_LOCALID": "0", "OMP_NUM_THREADS": "1"}
    job |= LOOPBACK | {"PATH": f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}", "CUE": cue}
    overrides = *RUN, *overrides, f"dist_params:port={free_port()}"
    tasks = [
        start_training(*overrides, flags=["--launcher", "slurm"], env=job | {"SLURM_PROCID": rank}, log=f"{rank}.log")
        for rank in "01"
    ]
    return [task.wait(timeout=120) for task in tasks]


def test_two_ranks_share_the_data_validate_stop_together_and_resume():
    torchrun(LEARNING, "name=unbroken", "datasets:train:num_worker_per_gpu=1")
    first, second = steps(0, "unbroken"), steps(1, "unbroken")
    assert len({name for step in first[:2] + second[:2] for name in step["names"]}) == 8  # a whole epoch
    assert len(first) == 6 and [step["weights"] for step in first] == [step["weights"] for step in second]
    assert len(read_scores("experiments/unbroken/scores/LOL-val_4.csv")) == 2

    assert srun(LEARNING, cue="SIGTERM@3/1") == [143, 143] and checkpoint(iteration=3).exists()
    torchrun(LEARNING, flags=["--auto_resume"])
    assert same_tensors(checkpoint(), checkpoint("unbroken"))
    # The state holds only the first rank's loss, so the equal weights also show that both ranks had the same one.
    assert list(torch.load("experiments/run/training_states/6.state")["losses"]) == ["mine_opt (UncertainLoss)"]


def test_two_ranks_keep_a_gans_three_networks_equal():
    torchrun(*SMALL_GAN, "model_type=WatchedGANModel", file=GAN)
    first, second = steps(0), steps(1)
    assert len(first) == 6 and [step["weights"] for step in first] == [step["weights"] for step in second]
    assert first[0]["crops"] != second[0]["crops"]


def test_when_one_rank_fails_none_hangs():
    assert srun(*AS_STOCK, "model_type=WatchedStockModel", cue="fail@3/1") == [1, 1]
    assert "failing on cue" in Path("1.log").read_text() and checkpoint(iteration="best").exists()


@needs_cuda
def test_nccl():
    torchrun("num_gpu=1", ranks=1)
    assert "Training on cuda" in Path("process.log").read_text() and checkpoint().exists()


def test_a_launcher_that_does_not_fit_is_refused(basicsr, monkeypatch):
    assert "torchrun" in basicsr.train(flags=["--launcher", "pytorch", "--local-rank=0"], status=1).err
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "--launcher pytorch" in basicsr.train(status=1).err
