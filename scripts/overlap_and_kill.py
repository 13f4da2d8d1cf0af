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

PAIR_COUNTS = {"a": 60, "b": 50}  # by the folder of each set
SAME_PICTURE_PSNR = 50


class Trial(NamedTuple):
    """Two commands that write to one place, and how to check what they leave there."""

    commands: list[list[str]]
    check: Callable[[], None]
    kill_seconds: tuple[float, float]  # the earliest and the latest moment of a kill


def run_quietly(*arguments: str) -> tuple[int, str]:
    """Run a `basicsr` command in this process, and return its exit status and all that it printed."""
    output = StringIO()
    with redirect_stdout(output), redirect_stderr(output):
        status = basicsr(arguments)
    return status, output.getvalue()


def read_image(file: Path) -> np.ndarray:
    pixels = cv2.imread(str(file))
    assert pixels is not None, f"{file} is not a whole picture"
    return pixels


def write_photos() -> None:
    """Write two sets of pairs that have the same names and different pictures."""
    for folder, count in PAIR_COUNTS.items():
        for number in range(count):
            scene = cv2.resize(np.random.randint(0, 256, (6, 6, 3), np.uint8), (600, 400))
            for side, pixels in {"low": scene // 6, "high": scene}.items():
                Path(folder, side).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(f"{folder}/{side}/{number}.png", pixels)


def enhance() -> Trial:
    """Return the trial that enhances both sets into one folder."""
    for folder in PAIR_COUNTS:
        run_quietly("enhance", f"{folder}/low", "-o", f"{folder}/right")
    commands = [["enhance", f"{folder}/low", "-o", "out", "--overwrite"] for folder in PAIR_COUNTS]
    return Trial(commands, check_results, kill_seconds=(2.5, 6))


def check_results() -> None:
    """Check that each result is that of exactly one input, and that `enhance` accepts it for that input alone."""
    for result in Path("out").glob("*.png"):
        matches = 0
        for expected in Path().glob(f"*/right/{result.name}"):
            source = expected.parents[1] / "low" / result.name
            status, _ = run_quietly("enhance", str(source), "-o", "out")
            is_accepted = status == 0
            is_its_result = cv2.PSNR(read_image(result), read_image(expected)) > SAME_PICTURE_PSNR
            assert is_its_result == is_accepted, f"{result} is wrongly attributed"
            if is_its_result:
                matches += 1
        assert matches == 1, f"{result} is nobody's"


def prepare() -> Trial:
    """Return the trial that prepares both sets under one name."""
    commands = [["prepare", "paired", f"{folder}/low", f"{folder}/high", "--overwrite"] for folder in PAIR_COUNTS]
    return Trial(commands, check_lmdbs, kill_seconds=(0.3, 3))


def check_lmdbs() -> None:
    """Check that the prepared set, if there is one, holds all of one set's pictures and nothing else."""
    databases = list(Path("datasets/lmdb/paired").glob("*/*.lmdb"))
    if not databases:
        return
    images_by_database = {database: list_images(database) for database in databases}
    image_count = sum(len(images) for images in images_by_database.values())
    [folder] = [folder for folder, pair_count in PAIR_COUNTS.items() if image_count == 2 * pair_count]
    for database, images in images_by_database.items():
        side = database.stem
        for image in images:
            assert np.array_equal(image.pixels(), read_image(Path(folder, side, f"{image.name}.png")))


def train() -> Trial:
    """Return the trial that trains two different networks under one name."""
    run_quietly("prepare", "paired", "a/low", "a/high", "--name", "LOL")
    option_file = str(files("csd_basicsr.options") / "train_litecsdnet_lol.yml")
    overrides = [
        "name=run",
        "num_gpu=0",
        "train:total_iter=40",
        "train:perceptual_opt=none",
        "logger:save_checkpoint_freq=1",
        "datasets:train:gt_size=32",
        "datasets:train:num_worker_per_gpu=1",
        "val=none",
    ]
    command = ["train", "-opt", option_file, "--force_yml", *overrides]
    commands = [[*command, f"network_g:type={network}"] for network in ("LiteCSDNet", "SLiteCSDNet")]
    checked_archives: set[Path] = set()  # an archived run changes no more, so it is checked once

    def check_runs() -> None:
        runs = {options.parent for options in Path("experiments").glob("run*/options.yml")}
        for run in runs - checked_archives:
            check_run(run)
            if "_archived_" in run.name:
                checked_archives.add(run)

    return Trial(commands, check_runs, kill_seconds=(5, 10))


def check_run(run: Path) -> None:
    """Check that every file of a run is whole, and belongs to the network that its options name."""
    network = yaml.safe_load((run / "options.yml").read_bytes())["network_g"]["type"]
    for checkpoint in run.glob("models/*.pth"):
        assert type(load_network(checkpoint)).__name__ == network
    for state in run.glob("training_states/*.state"):
        assert read_saved(state)["recipe"]["network_g:type"] == network
        assert (run / f"models/net_g_{state.stem}.pth").exists()
    for record in run.glob("*.json"):
        assert json.loads(record.read_bytes())


def start_quietly(arguments: list[str]) -> subprocess.Popen[bytes]:
    """Start a `basicsr` command in a process group of its own, so that a kill reaches its workers."""
    command = [sys.executable, "-m", "csd_basicsr", *arguments]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)


def one_round(trial: Trial) -> list[int]:
    """Start both commands in a random order, kill each at a random moment, and return their exit statuses."""
    start = time.monotonic()
    processes = [start_quietly(command) for command in random.sample(trial.commands, 2)]
    moments = sorted(random.uniform(*trial.kill_seconds) for _ in processes)
    for process, moment in zip(processes, moments, strict=True):
        seconds_left = max(start + moment - time.monotonic(), 0)
        with suppress(subprocess.TimeoutExpired):
            process.wait(seconds_left)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    return [process.wait() for process in processes]


def run_trial(trial: Trial, rounds: int) -> Counter[int]:
    """Run and check the rounds, and then one undisturbed command. Return how often each exit status came."""
    statuses = Counter[int]()
    for _ in range(rounds):
        statuses.update(one_round(trial))
        trial.check()
    status, output = run_quietly(*trial.commands[0])
    assert status == 0, output
    trial.check()
    return statuses


def main() -> None:
    trials = {"enhance": enhance, "prepare": prepare, "train": train}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="+", choices=trials)
    parser.add_argument("--rounds", type=int, default=20)
    flags = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_photos()
        for name in flags.commands:
            trial = trials[name]()
            statuses = run_trial(trial, flags.rounds)
            ends = f"{statuses[-signal.SIGKILL]} killed, {statuses[1]} refused, {statuses[0]} finished"
            print(f"{name}: {flags.rounds} rounds left only whole, rightly attributed files ({ends})", flush=True)


if __name__ == "__main__":
    main()
