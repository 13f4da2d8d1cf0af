"""Runs are averaged as seeds only if the same pixels and the same code made them, and both ran to their end."""

import json
import re
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from basicsr.utils.registry import ARCH_REGISTRY
from support import checkpoint, scene, write_image, write_pairs

from csd_basicsr.host.supervisor import Supervisor

pytestmark = pytest.mark.usefixtures("own_data")

NETWORK = """
from basicsr.utils.registry import ARCH_REGISTRY
from torch import nn

from own_parts import gains


@ARCH_REGISTRY.register()
class OwnNet(nn.Conv2d):
    def __init__(self):
        super().__init__(3, 3, 1)

    def forward(self, image):
        from own_late import OFFSET

        return gains.GAIN * super().forward(image) + OFFSET
"""
CODE = {"own_net.py": NETWORK, "own_parts/gains.py": "GAIN = 1\n", "own_late.py": "OFFSET = 0\n"}
WITH_OWN_NET = "plugins=[own_net.py]", "network_g={type: OwnNet}", "train:illumination_opt=none"


def data(folder, phases=("train", "val")):
    sides = {"lq": "low", "gt": "high"}
    roots = [f"datasets:{phase}:dataroot_{key}={folder}/{side}" for phase in phases for key, side in sides.items()]
    return *roots, *(f"datasets:{phase}:io_backend:type=disk" for phase in phases)


@pytest.fixture
def own_data(basicsr, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write_pairs("set", 2)
    write_pairs("held", 2, seed=1)
    for name, text in CODE.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    yield
    forget_plugin()


def forget_plugin():
    """As a new process would."""
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]
    ARCH_REGISTRY._obj_map.pop("OwnNet", None)


def train(basicsr, seed, *overrides, folder="set", **keywords):
    forget_plugin()
    where = *data(folder, ["train"]), *data("held", ["val"])
    return basicsr.train(f"name=s{seed}", f"manual_seed={seed}", "train:total_iter=2", *where, *overrides, **keywords)


def score(basicsr, seed, *overrides):
    forget_plugin()
    weights = f"path:pretrain_network_g={checkpoint(f's{seed}')}"
    basicsr.test(f"name=s{seed}", weights, *data("held", ["test"]), *overrides)


def rows(basicsr, root="experiments", names=("s0", "s1")):
    basicsr("report", *(f"{root}/{name}" for name in names))
    return re.findall(r"<tr><td>(.*?)</td>", Path("report.html").read_text("utf-8"))


def edit(name):
    Path(name).write_text(CODE[name].replace("= 0", "= 0.25").replace("= 1", "= 1.5").replace(" + ", " - 0.1 + "))


def as_before_0_11(*folders):
    for folder in folders:
        Path(folder, "lineage.json").unlink(missing_ok=True)


def test_seeds_with_one_plugin_are_joined_and_keep_its_code(basicsr):
    for seed in (0, 1):
        train(basicsr, seed, *WITH_OWN_NET)
    assert rows(basicsr) == ["s0 (2 seeds)"]
    [copy] = Path("experiments/s0/code").iterdir()
    assert {file.relative_to(copy).as_posix(): file.read_text() for file in copy.rglob("*.py")} == CODE


@pytest.mark.parametrize("edited", CODE)
def test_an_edited_plugin_makes_another_method(edited, basicsr):
    train(basicsr, 0, *WITH_OWN_NET)
    edit(edited)
    train(basicsr, 1, *WITH_OWN_NET)
    assert rows(basicsr) == ["s0", "s1"]
    assert "the code of their plugins differs" in Path("report.html").read_text("utf-8")


def test_a_plugin_that_is_edited_between_two_tests_makes_another_method(basicsr):
    for seed in (0, 1):
        train(basicsr, seed, *WITH_OWN_NET)
        score(basicsr, seed, *WITH_OWN_NET[:2])
    assert rows(basicsr, "results") == ["s0 (2 seeds)"]
    edit("own_net.py")
    score(basicsr, 1, *WITH_OWN_NET[:2])
    assert rows(basicsr, "results") == ["s0", "s1"]


def test_seeds_are_joined_by_their_datas_pixels_and_not_by_its_path(basicsr):
    train(basicsr, 0)
    shutil.copytree("set", "elsewhere")
    Path("elsewhere/high/1.png").unlink()
    write_image("elsewhere/high/1.bmp", scene([0, 1]))
    train(basicsr, 1, folder="elsewhere")
    assert rows(basicsr) == ["s0 (2 seeds)"]
    write_image("set/high/1.png", scene(7))
    train(basicsr, 1)
    assert rows(basicsr) == ["s0", "s1"]


def test_other_starting_weights_under_one_path_make_another_method(basicsr):
    for seed in (0, 1):
        train(basicsr, 9, f"train:optim_g:lr={seed + 1}e-3")
        train(basicsr, seed, f"path:pretrain_network_g={checkpoint('s9')}")
    assert rows(basicsr) == ["s0", "s1"]


def test_a_test_keeps_the_training_that_it_saw(basicsr):
    train(basicsr, 0)
    train(basicsr, 1, "train:optim_g:lr=1e-2")
    for seed in (0, 1):
        score(basicsr, seed)
    train(basicsr, 1)  # takes the name of the run that was tested
    assert rows(basicsr, "results") == ["s0", "s1"]


def test_seeds_that_were_tested_on_other_pixels_stay_apart(basicsr):
    for seed in (0, 1):
        train(basicsr, seed)
    for seed in (0, 1):
        write_image("held/high/0.png", scene(seed))
        score(basicsr, seed)
    assert rows(basicsr, "results") == ["s0", "s1"]


def train_until(basicsr, last, seed, *overrides):
    step = Supervisor.optimize_parameters

    def interrupted(supervisor, iteration):
        step(supervisor, iteration)
        supervisor.stop_signal = 15 if iteration == last else 0

    with patch.object(Supervisor, "optimize_parameters", interrupted):
        train(basicsr, seed, *overrides, status=143)


def test_a_run_that_stopped_is_marked_until_it_has_finished(basicsr):
    longer = "train:total_iter=4", "val:val_freq=2"
    train(basicsr, 0, *longer)
    train_until(basicsr, 3, 1, *longer)
    assert rows(basicsr) == ["s0", "s1 (unfinished: 2 of 4 iterations)"]
    for seed in (0, 1):
        score(basicsr, seed, f"path:pretrain_network_g={checkpoint(f's{seed}', 'best')}")

    train(basicsr, 1, *longer, flags=["--auto_resume"])
    assert rows(basicsr) == ["s0 (2 seeds)"]
    assert rows(basicsr, "results") == ["s0", "s1 (unfinished: 3 of 4 iterations)"]


def test_a_run_that_was_resumed_with_other_options_is_no_seed_until_it_goes_back(basicsr):
    often = "train:total_iter=4", "logger:save_checkpoint_freq=2"
    train(basicsr, 0, *often)
    train_until(basicsr, 2, 1, *often)
    from_the_middle = "path:resume_state=experiments/s1/training_states/2.state"
    train_until(basicsr, 3, 1, *often, from_the_middle, "train:pixel_opt:loss_weight=9")
    train(basicsr, 1, *often, flags=["--auto_resume"])
    assert rows(basicsr) == ["s0", "s1"]
    train(basicsr, 1, *often, from_the_middle)
    assert rows(basicsr) == ["s0 (2 seeds)"]


@pytest.mark.parametrize(("overrides", "expected"), [((), ["s0 (2 seeds)"]), (WITH_OWN_NET, ["s0", "s1"])])
def test_a_run_without_a_record_is_a_seed_only_if_it_used_no_plugin(overrides, expected, basicsr):
    for seed in (0, 1):
        train(basicsr, seed, *overrides)
    as_before_0_11("experiments/s0")
    assert rows(basicsr) == expected


def test_a_run_that_is_named_twice_is_one_row(basicsr):
    train(basicsr, 0)
    assert rows(basicsr, names=("s0", "../experiments/s0")) == ["s0"]


def test_undefined_scores_leave_valid_json(basicsr):
    train(basicsr, 0, "val:metrics={niqe: {type: calculate_niqe, crop_border: 0}}", "val:best_metric=none")
    texts = [file.read_text() for file in Path("experiments/s0").rglob("*.json")]
    for text in texts + Path("experiments/s0/history.jsonl").read_text().splitlines():
        json.loads(text, parse_constant=pytest.fail)
    assert rows(basicsr, names=["s0"]) == ["s0"]
