import json
from pathlib import Path

import pytest
from support import start_training

pytestmark = pytest.mark.usefixtures("basicsr", "lol")
LOGGED = "logger:wandb={project: night}", "logger:print_freq=2", "val=none"
CONSTANT = "train:scheduler={type: MultiStepLR, milestones: []}"


def train_offline(*overrides, flags=()):
    """Return the id of the wandb run, and what was logged for it."""
    private = {f"WANDB_{kind}_DIR": str(Path.cwd() / "private") for kind in ("CACHE", "CONFIG", "DATA")}
    environment = private | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    status = start_training(*LOGGED, CONSTANT, *overrides, flags=flags, env=environment).wait()
    assert status == 0, Path("process.log").read_text()
    [log] = Path("wandb/latest-run").glob("run-*.wandb")
    assert json.loads(Path("experiments/run/run.json").read_bytes())["wandb_id"] == log.stem.removeprefix("run-")
    return log.stem.removeprefix("run-"), log.read_bytes()


def test_a_run_is_logged_and_a_resumed_one_keeps_its_id():
    first, log = train_offline()
    assert b"losses/l_pix" in log
    resumed, log = train_offline("train:total_iter=8", flags=["--auto_resume"])
    assert resumed == first and b"losses/l_pix" in log
    assert train_offline()[0] != first


def test_a_named_run_is_resumed():
    assert train_offline("logger:wandb:resume_id=earlier")[0] == "earlier"
