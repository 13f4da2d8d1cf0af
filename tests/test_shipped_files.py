"""The option files, the scripts and the manual's tutorial run as they are shipped."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from spandrel.architectures.DnCNN import DnCNN
from support import OPTIONS, ROOT, checkpoint, saved, script

pytestmark = pytest.mark.usefixtures("basicsr", "lol")


def test_every_option_file_runs(basicsr, random_vgg):
    Path("my_photos").symlink_to("LOLdataset/our485/high")
    saved(DnCNN(in_nc=3, out_nc=3, nc=4, nb=4), "dncnn_color_blind.pth")
    # A chain needs the run that made its first stage.
    for file in sorted(OPTIONS.glob("train_*.yml"), key=lambda file: ("chain" in file.name, file.name)):
        shortened = ["train:total_iter=2", "datasets:train:gt_size=32", "datasets:train:batch_size_per_gpu=2"]
        if "vgg_weights" in file.read_text():
            shortened.append(f"train:perceptual_opt:vgg_weights={random_vgg}")
        basicsr("train", "-opt", file, "--force_yml", *shortened)
        assert checkpoint(file.stem.removeprefix("train_")).exists()
    for file in OPTIONS.glob("test_*.yml"):
        local = ["--force_yml", f"val:metrics:lpips:vgg_weights={random_vgg}"] if "lpips" in file.read_text() else []
        basicsr("test", "-opt", file, *local)
        assert list(Path("results", file.stem.removeprefix("test_")).glob("scores/*.csv"))


def test_unpairing_shares_no_scene():
    assert script("unpair.py", "datasets/lmdb/LOL/train", "apart").returncode == 0
    dark, normal = ({file.name for file in Path("apart", side).iterdir()} for side in ("dark", "normal"))
    assert len(dark) == len(normal) == 5 and not dark & normal


def test_the_page_on_your_own_network(basicsr):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/own-network.md").read_text("utf-8"), re.DOTALL)
    Path("my_arch.py").write_text(dict(blocks)["python"])
    Path("train_gain.yml").write_text(dict(blocks)["yaml"])
    basicsr("options")
    commands = "".join(text for language, text in blocks if language == "bash")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["bash", "-ec", commands], check=True, env=os.environ | {"PATH": path})
    page = Path("report.html").read_text("utf-8")
    assert page.count("<th>psnr ↑</th>") == 1 and all(f"<td>{cell}</td>" in page for cell in ("GainNet", "chained"))
    assert "Training time" in page and len(list(Path("alone").glob("*.png"))) == 3


def test_the_demo_runs_twice_and_touches_only_its_own_folder(basicsr, monkeypatch):
    def in_this_process(*arguments):
        with contextlib.chdir("demo"):
            basicsr(*arguments, *["train:total_iter=2"] * (arguments[0] == "train"))

    mine = Path("bright/mine.txt")
    mine.parent.mkdir()
    mine.write_text("mine")
    before = set(Path().iterdir())
    monkeypatch.syspath_prepend(ROOT / "scripts")
    monkeypatch.setattr("demo.basicsr", in_this_process)
    monkeypatch.setattr("webbrowser.open", lambda _address: None)
    for _ in range(2):
        sys.modules["demo"].main()
    assert mine.read_text() == "mine" and set(Path().iterdir()) == before | {Path("demo")}
    assert Path("demo/before_after.png").exists() and Path("demo/bright/0-20.png.compare.jpg").exists()
