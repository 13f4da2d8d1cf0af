import logging
import os
import shutil
from importlib import import_module

import pytest
import torch
from hypothesis import settings
from safetensors.torch import save_file
from support import Command, saved, write_brackets, write_pairs, write_release
from torchvision.models import vgg

import csd_basicsr  # noqa: F401  # so that the tests can import BasicSR
from csd_basicsr.cli import main
from csd_basicsr.networks.csd import LiteCSDNet

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the manual's program imports ONNX Runtime itself
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """A folder with a miniature LOL: as downloaded in LOLdataset/, and prepared in datasets/."""
    root = tmp_path_factory.mktemp("prepared")
    for seed, (part, count) in enumerate({"our485": 12, "eval15": 3}.items()):
        write_pairs(root / "LOLdataset" / part, count, seed=seed)
    for seed, split in enumerate(("train", "test"), 2):
        write_pairs(root / "fivek" / split, 3, seed=seed, sides=("input", "target"))
    write_pairs(root / "large", 3, seed=4, size=(100, 200))  # NIQE needs this much
    write_brackets(root / "brackets", 3)
    for name in ("RENOIR", "PolyU"):
        write_pairs(root / "datasets" / name, 2, seed=5, sides=("noisy", "clean"))
    for name, side in {"night": "low", "DARKFACE": "low", "lit": "high", "day": "high"}.items():
        shutil.copytree(root / "large" / side, root / "datasets" / name)
    shutil.copy(root / "large/low/0.png", root / "datasets/day/backlit.png")
    for arguments in (
        ["lol", root / "LOLdataset", "--val", "2"],
        ["lol", root / "LOLdataset", "--downscale", "2"],
        ["fivek", root / "fivek"],
        ["unpaired", root / "large/low", root / "LOLdataset/our485/high"],
        ["photos", root / "large/low", "--name", "LIME"],
        ["brackets", root / "brackets", "--name", "SICE"],
    ):
        assert main(["prepare", *map(str, arguments), "-o", str(root / "datasets/lmdb")]) == 0
    return root


@pytest.fixture
def basicsr(tmp_path, monkeypatch, capfd):
    """The command, in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    # BasicSR's logger would go on writing to an earlier test's stderr, which is closed.
    logging.getLogger("basicsr").handlers.clear()
    import_module("basicsr.utils.logger").initialized_logger.clear()
    return Command(capfd)


@pytest.fixture
def lol(prepared, tmp_path):
    for name in ("datasets", "LOLdataset"):
        (tmp_path / name).symlink_to(prepared / name)


@pytest.fixture(scope="session")
def releases(tmp_path_factory):
    """Seeded weights in the authors' format and folders, by network."""
    root = tmp_path_factory.mktemp("release")
    folders = {"CSDNet": "CSDNet_LOL", "LiteCSDNet": "LiteCSDNet_LOL", "SLiteCSDNet": "SLiteCSDNet_UPE"}
    files = {name: write_release(name, root / folder / "weight.pth") for name, folder in folders.items()}
    return files | {"CSDGAN": shutil.copytree(root / "CSDNet_LOL", root / "CSDGAN") / "weight.pth"}


@pytest.fixture(scope="session")
def random_vgg(tmp_path_factory):
    torch.manual_seed(0)
    layers = vgg.make_layers(vgg.cfgs["D"])
    for layer in layers:
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    path = tmp_path_factory.mktemp("vgg") / "model.safetensors"
    save_file(layers.state_dict(prefix="features."), path)
    return path


@pytest.fixture(scope="session")
def unchanging(tmp_path_factory):
    """A checkpoint that adds nothing to its input."""
    network = LiteCSDNet(residual=True, widths=(1, 1))
    for parameter in network.reflectance_head.parameters():
        torch.nn.init.zeros_(parameter)
    return saved(network, tmp_path_factory.mktemp("unchanging") / "network.pth")


@pytest.fixture
def page():
    """A tab of Chromium, with no network."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        yield browser.new_page(offline=True, viewport={"width": 1280, "height": 900})
        browser.close()
