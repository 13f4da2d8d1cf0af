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
DARK_GAMMA = 1.3
NOISE_SIGMA = 0.7  # in levels of 255
LINES_OF_FAILURE = 20  # from the end of its log, shown if a command fails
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
    """Write each photo once for each exposure, under `high`, with a dark and noisy copy under `low`."""
    random = np.random.default_rng(0)
    for number, photo in enumerate(photos):
        for exposure in exposures:
            dark = exposure * 255 * (photo / 255) ** DARK_GAMMA + random.normal(0, NOISE_SIGMA, photo.shape)
            name = f"{number}-{round(100 * exposure)}.png"
            save(dark.clip(0, 255).round().astype(np.uint8), FOLDER / "photos" / split / "low" / name)
            save(photo, FOLDER / "photos" / split / "high" / name)


def save(pixels: np.ndarray, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(file)


def basicsr(*arguments: str | Path) -> None:
    """Run a command, and show it and the lines that tell its progress. The run's own log file has the rest."""
    print(f"\n$ basicsr {shlex.join(map(str, arguments))}", flush=True)
    command = [sys.executable, "-m", "csd_basicsr", *arguments]
    log = []
    with subprocess.Popen(command, cwd=FOLDER, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr or ():
            log.append(line)
            if "[eta:" in line:
                print(line, end="", flush=True)
    if process.returncode:
        sys.exit("".join(log[-LINES_OF_FAILURE:]))


def data_options(phase: str, root: str, backend: str) -> list[str]:
    """Return the overrides that point a data set at `root`, in which {} stands for low and high."""
    values = {
        "name": "demo",
        "dataroot_lq": root.format("low"),
        "dataroot_gt": root.format("high"),
        "io_backend:type": backend,
    }
    return [f"datasets:{phase}:{key}={value}" for key, value in values.items()]


def train() -> None:
    """Prepare the training pairs, and train on them briefly."""
    basicsr("prepare", "paired", "photos/train/low", "photos/train/high", "--overwrite")
    overrides = list(SHORT_RUN)
    for phase in ("train", "val"):
        overrides += data_options(phase, f"datasets/lmdb/paired/{phase}/{{}}.lmdb", "lmdb")
    basicsr("train", "-opt", OPTIONS / "train_litecsdnet_lol.yml", "--force_yml", *overrides)


def test() -> Path:
    """Test the trained network, and return a picture of the test photo beside its result."""
    overrides = ["name=demo", "path:pretrain_network_g=experiments/demo/models/net_g_latest.pth"]
    overrides += data_options("test", "photos/test/{}", "disk")
    basicsr("test", "-opt", OPTIONS / "test_litecsdnet_lol.yml", "--force_yml", *overrides)

    before = np.asarray(Image.open(FOLDER / "photos/test/low/0-20.png"))
    after = np.asarray(Image.open(FOLDER / "results/demo/visualization/demo/0-20_demo.png"))
    picture = FOLDER / "before_after.png"
    save(np.hstack([before, after]), picture)
    return picture


def enhance() -> Path:
    """Enhance the test photo with the shipped weights, and return the picture that compares the two."""
    basicsr("enhance", "photos/test/low/0-20.png", "-o", "bright", "--compare", "--overwrite")
    return FOLDER / "bright/0-20.png.compare.jpg"


def has_display() -> bool:
    return sys.platform == "darwin" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def main() -> None:
    training_photos = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket(), data.immunohistochemistry()]
    write_pairs("train", training_photos, exposures=(0.17, 0.2, 0.23))
    write_pairs("test", [data.stereo_motorcycle()[0]], exposures=(0.2,))

    train()
    trained_picture = test()
    shipped_picture = enhance()
    print(f"\nBefore and after, with the network just trained: {trained_picture}")
    print(f"With the shipped weights, which need no training: {shipped_picture}")
    if has_display():
        webbrowser.open(shipped_picture.resolve().as_uri())


if __name__ == "__main__":
    main()
