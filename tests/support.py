"""Made-up photos, checkpoints and option files, and ways to run the command."""

import csv
import json
import os
import subprocess
import sys
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
import yaml

from csd_basicsr.cli import main
from csd_basicsr.inference.graph_runner import has_onnx_runtime

ROOT = Path(__file__).parents[1]
OPTIONS, FIXTURES = ROOT / "options", ROOT / "tests" / "fixtures"
PUBLIC_DATA = ROOT.parent / "shared" / "data"
needs_public_data = pytest.mark.skipif(not PUBLIC_DATA.is_dir(), reason="needs public photos in ../shared/data")
CAN_EXPORT = has_onnx_runtime()
needs_onnx_runtime = pytest.mark.skipif(not CAN_EXPORT, reason="onnxruntime has no build for this Python")
needs_cuda = pytest.mark.cuda

LITE = OPTIONS / "train_litecsdnet_lol.yml"
QUICK = (
    "name=run",
    "num_gpu=0",
    "train:total_iter=6",
    "train:perceptual_opt=none",
    "datasets:train:gt_size=32",
    "datasets:train:batch_size_per_gpu=2",
    "datasets:train:num_worker_per_gpu=0",
)
AS_STOCK = (
    "model_type=SRModel",
    "tuned=none",
    "train:illumination_opt=none",
    "train:pixel_opt={type: L1Loss}",
    "datasets:train:type=PairedImageDataset",
    "datasets:train:darken=none",
    "datasets:val:type=PairedImageDataset",
)
GAN = OPTIONS / "train_csdgan.yml"
SMALL_GAN = "network_g={type: LiteCSDNet, residual: true}", "network_d:width=4", "network_d_local:width=4"
WITH_PLUGIN = f"plugins=[{ROOT / 'tests' / 'plugin_for_tests.py'}]"


def scene(seed, size=(40, 48)):
    """A smooth BGR picture, unlike that of any other seed."""
    patches = np.random.default_rng(seed).integers(30, 256, (6, 6, 3), dtype=np.uint8)
    return cv2.resize(patches, size[::-1], interpolation=cv2.INTER_LINEAR)


def night(seed, size=(40, 48)):
    return scene(seed, size) // 6


def saved(network, path=Path("network.pth")):
    torch.save({"params": network.state_dict()}, path)
    return path


def write_image(path, pixels):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), pixels)[1].tobytes())
    return path


def write_pairs(folder, count, seed=0, size=(40, 48), sides=("low", "high"), names=("{}.png", "{}.png")):
    for number in range(count):
        normal = scene([seed, number], size)
        for side, name, pixels in zip(sides, names, (normal // 5, normal), strict=True):
            write_image(Path(folder, side, name.format(number)), pixels)


def write_brackets(folder, count):
    """Each scene has two dark frames and two lighter ones."""
    for number in range(count):
        textured = scene([9, number], (64, 80)) * np.random.default_rng(number).uniform(0.7, 1, (64, 80, 1))
        for frame, exposure in enumerate((0.1, 0.3, 0.9, 1.8)):
            write_image(Path(folder, str(number), f"{frame}.png"), (textured * exposure).clip(0, 255).astype(np.uint8))


def write_release(network, path):
    """The weights behind fixtures/expected.npz, which holds what the authors' own networks give with them."""
    random, state = np.random.RandomState(0), OrderedDict()
    damped = {"conv5_2": 0.7, "conv10": 0.2} | {f"conv{level}_1": 0.6 for level in range(6, 10)}
    for layer, shape in json.loads((FIXTURES / "release_layers.json").read_text())[network].items():
        if "conv" in layer:
            spread = damped.get(layer, 1.35) / np.sqrt(np.prod(shape[1:]))
            tensors = {"weight": random.normal(0, spread, shape), "bias": random.normal(0, 0.1, shape[0])}
        else:
            tensors = {"weight": random.uniform(0.7, 1.3, shape)}
            tensors |= {name: random.normal(0, 0.1, shape) for name in ("bias", "running_mean")}
            tensors |= {"running_var": random.uniform(0.7, 1.3, shape)}
        state |= {f"module.{layer}.{name}": torch.tensor(value).float() for name, value in tensors.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(state, path, _use_new_zipfile_serialization=False)
    return path


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Command:
    """Runs `basicsr` in this process, which saves importing torch each time."""

    def __init__(self, capture):
        self.capture = capture

    def __call__(self, *arguments, status=0):
        self.capture.readouterr()
        outcome = Outcome(main(list(map(str, arguments))), *self.capture.readouterr())
        assert outcome.status == status, outcome.err[-3000:]
        assert "Traceback" not in outcome.err
        return outcome

    def train(self, *overrides, file=LITE, flags=(), status=0):
        return self("train", "-opt", file, *flags, "--force_yml", *QUICK, *overrides, status=status)

    def resume(self, *overrides, **keywords):
        return self.train(*overrides, flags=["--auto_resume"], **keywords)

    def test(self, *overrides, file=OPTIONS / "test_litecsdnet_lol.yml", status=0):
        trained = ("name=run", f"path:pretrain_network_g={checkpoint()}")
        return self("test", "-opt", file, "--force_yml", *trained, *overrides, status=status)


def start_training(*overrides, file=LITE, flags=(), launcher=(), env=None, log="process.log"):
    """`basicsr train` as a process of its own, leading its own process group."""
    command = [sys.executable, *launcher, "-m", "csd_basicsr", "train", "-opt", file, *flags, "--force_yml"]
    with Path(log).open("w") as output:
        return subprocess.Popen(
            [*command, *QUICK, *overrides],
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | (env or {}),
            start_new_session=True,
        )


def script(name, *arguments):
    return subprocess.run(
        [sys.executable, ROOT / "scripts" / name, *map(str, arguments)], capture_output=True, text=True
    )


def checkpoint(name="run", iteration="latest", network="g"):
    return Path("experiments", name, "models", f"net_{network}_{iteration}.pth")


def steps(rank=0, name="run"):
    """What the plugin's watched models saw at each iteration."""
    return [json.loads(line) for line in Path(f"{name}_{rank}.jsonl").read_text().splitlines()]


def same_tensors(first, second):
    if isinstance(first, Path):
        first, second = torch.load(first), torch.load(second)
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(same_tensors(first[key], second[key]) for key in first)
    return torch.equal(first, second)


def read_scores(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        (_, *metrics), *rows = csv.reader(file)
    return {name: dict(zip(metrics, map(float, values), strict=True)) for name, *values in rows}


def resolved_options(folder="experiments/run"):
    return yaml.safe_load(Path(folder, "options.yml").read_bytes())


def unmet(*values):
    """A case that the shipped weights should pass, and do not. Once they do, the test says so."""
    return pytest.param(*values, marks=pytest.mark.xfail(reason="the shipped weights miss this", strict=True))
