"""Start two conflicting commands at once, kill them at random moments, and check all that they leave."""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib.resources import files
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import yaml

from csd_basicsr.checkpoints.reading import read_saved
from csd_basicsr.cli import main as basicsr
from csd_basicsr.loading import load_network
from csd_basicsr.storage.images import list_images

COUNTS = {"a": 60, "b": 50}


class Trial(NamedTuple):
    commands: list[list[str]]
    check: Callable[[], None]
    seconds: tuple[float, float]  # between which the kills come


def quietly(*arguments: str) -> tuple[int, str]:
    with redirect_stdout(output := StringIO()), redirect_stderr(output):
        return basicsr(arguments), output.getvalue()


def write_photos() -> None:
    """Two sets of pairs with the same names."""
    for folder, count in COUNTS.items():
        for number in range(count):
            scene = cv2.resize(np.random.randint(0, 256, (6, 6, 3), np.uint8), (600, 400))
            for side, pixels in {"low": scene // 6, "high": scene}.items():
                Path(folder, side).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(f"{folder}/{side}/{number}.png", pixels)


def enhance() -> Trial:
    for folder in COUNTS:
        quietly("enhance", f"{folder}/low", "-o", f"{folder}/right")

    def check() -> None:
        for result in Path("out").glob("*.png"):
            owners = []
            for right in Path().glob(f"*/right/{result.name}"):
                status, _ = quietly("enhance", str(right.parents[1] / "low" / result.name), "-o", "out")
                is_right = cv2.PSNR(cv2.imread(str(result)), cv2.imread(str(right))) > 50  # type: ignore[arg-type]
                assert is_right == (status == 0), f"{result} is wrongly attributed"
                owners += [right] if is_right else []
            assert len(owners) == 1, f"{result} is nobody's"

    return Trial([["enhance", f"{folder}/low", "-o", "out", "--overwrite"] for folder in COUNTS], check, (2.5, 6))


def prepare() -> Trial:
    def check() -> None:
        if databases := list(Path("datasets/lmdb/paired").glob("*/*.lmdb")):
            images = [(image, path.stem) for path in databases for image in list_images(path)]
            [folder] = (folder for folder, count in COUNTS.items() if len(images) == 2 * count)
            for image, side in images:
                assert np.array_equal(image.pixels(), cv2.imread(f"{folder}/{side}/{image.name}.png"))  # type: ignore[arg-type]

    commands = [["prepare", "paired", f"{folder}/low", f"{folder}/high", "--overwrite"] for folder in COUNTS]
    return Trial(commands, check, (0.3, 3))


def train() -> Trial:
    quietly("prepare", "paired", "a/low", "a/high", "--name", "LOL")
    start = ["train", "-opt", str(files("csd_basicsr.options") / "train_litecsdnet_lol.yml"), "--force_yml", "name=run"]
    start += ["num_gpu=0", "train:total_iter=40", "train:perceptual_opt=none", "logger:save_checkpoint_freq=1"]
    start += ["datasets:train:gt_size=32", "datasets:train:num_worker_per_gpu=1", "val=none"]
    archived: set[Path] = set()  # and checked; they change no more

    def check() -> None:
        for run in set(Path("experiments").glob("run*/options.yml")) - archived:
            archived.update([run] if "_archived_" in str(run) else [])
            network = yaml.safe_load(run.read_bytes())["network_g"]["type"]
            assert all(type(load_network(file)).__name__ == network for file in run.parent.glob("models/*.pth"))
            for state in run.parent.glob("training_states/*.state"):
                assert read_saved(state)["recipe"]["network_g:type"] == network
                assert (run.parent / f"models/net_g_{state.stem}.pth").exists()
            assert all(json.loads(record.read_bytes()) for record in run.parent.glob("*.json"))

    return Trial([[*start, f"network_g:type={name}"] for name in ("LiteCSDNet", "SLiteCSDNet")], check, (5, 10))


def one_round(trial: Trial) -> list[int]:
    """The exit statuses."""
    start, processes = time.monotonic(), []
    for command in random.sample(trial.commands, 2):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
        processes.append(subprocess.Popen([sys.executable, "-m", "csd_basicsr", *command], **quiet))  # type: ignore[call-overload]
    for process, moment in zip(processes, sorted(random.uniform(*trial.seconds) for _ in processes), strict=True):
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(start + moment - time.monotonic(), 0))
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    return [process.wait() for process in processes]


def main() -> None:
    trials = {trial.__name__: trial for trial in (enhance, prepare, train)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="+", choices=trials)
    parser.add_argument("--rounds", type=int, default=20)
    flags = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_photos()
        for name in flags.commands:
            trial, statuses = trials[name](), Counter[int]()
            for _ in range(flags.rounds):
                statuses.update(one_round(trial))
                trial.check()
            status, output = quietly(*trial.commands[0])
            assert status == 0, output
            trial.check()
            ends = f"{statuses[-signal.SIGKILL]} killed, {statuses[1]} refused, {statuses[0]} finished"
            print(f"{name}: {flags.rounds} rounds left only whole, rightly attributed files ({ends})", flush=True)


if __name__ == "__main__":
    main()
