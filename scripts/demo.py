"""Darken scikit-image's photos, train LiteCSDNet on them for a minute, test it on another, and enhance that one."""

import os
import shlex
import subprocess
import sys
import webbrowser
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

OPTIONS = Path(__file__).resolve().parents[1] / "options"
FOLDER = Path("demo")
SHORT_RUN = (
    "name=demo",
    "train:total_iter=500",
    "train:optim_g:lr=3e-3",
    "train:perceptual_opt=none",
    "datasets:train:gt_size=48",
    "datasets:train:darken=none",
    "val:val_freq=250",
)


def write_pairs(split: str, photos: list[np.ndarray], exposures: tuple[float, ...]) -> None:
    random = np.random.default_rng(0)
    for number, photo in enumerate(photos):
        for exposure in exposures:
            dark = exposure * 255 * (photo / 255) ** 1.3 + random.normal(0, 0.7, photo.shape)
            for side, pixels in (("low", dark.clip(0, 255).round().astype(np.uint8)), ("high", photo)):
                file = FOLDER / "photos" / split / side / f"{number}-{round(100 * exposure)}.png"
                file.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(file)


def basicsr(*arguments: str | Path) -> None:
    """Show the command and the lines that tell its progress. The run's own log file has the rest."""
    print(f"\n$ basicsr {shlex.join(map(str, arguments))}", flush=True)
    command = [sys.executable, "-m", "csd_basicsr", *arguments]
    log = []
    with subprocess.Popen(command, cwd=FOLDER, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr or ():
            log.append(line)
            if "[eta:" in line:
                print(line, end="", flush=True)
    if process.returncode:
        sys.exit("".join(log[-20:]))


def data_options(phase: str, root: str, backend: str) -> list[str]:
    """Overrides that point a data set at `root`, in which {} stands for low and high."""
    keys = {"name": "demo", "dataroot_lq": root.format("low"), "dataroot_gt": root.format("high")}
    return [f"datasets:{phase}:{key}={value}" for key, value in (keys | {"io_backend:type": backend}).items()]


def main() -> None:
    seen = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket(), data.immunohistochemistry()]
    write_pairs("train", seen, exposures=(0.17, 0.2, 0.23))
    write_pairs("test", [data.stereo_motorcycle()[0]], exposures=(0.2,))

    basicsr("prepare", "paired", "photos/train/low", "photos/train/high", "--overwrite")
    training = list(SHORT_RUN)
    for phase in ("train", "val"):
        training += data_options(phase, f"datasets/lmdb/paired/{phase}/{{}}.lmdb", "lmdb")
    basicsr("train", "-opt", OPTIONS / "train_litecsdnet_lol.yml", "--force_yml", *training)
    testing = ["name=demo", "path:pretrain_network_g=experiments/demo/models/net_g_latest.pth"]
    testing += data_options("test", "photos/test/{}", "disk")
    basicsr("test", "-opt", OPTIONS / "test_litecsdnet_lol.yml", "--force_yml", *testing)

    picture = FOLDER / "before_after.png"
    sides = FOLDER / "photos/test/low/0-20.png", FOLDER / "results/demo/visualization/demo/0-20_demo.png"
    Image.fromarray(np.hstack([np.asarray(Image.open(side)) for side in sides])).save(picture)
    basicsr("enhance", "photos/test/low/0-20.png", "-o", "bright", "--compare", "--overwrite")
    print(f"\nBefore and after, with the network just trained: {picture}")
    picture = FOLDER / "bright/0-20.png.compare.jpg"
    print(f"With the shipped weights, which need no training: {picture}")
    if sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        webbrowser.open(picture.resolve().as_uri())


if __name__ == "__main__":
    main()
