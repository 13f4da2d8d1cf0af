"""Kill a training run at random moments, resume it each time, and compare its weights with an unbroken run's.

Arguments that this script does not know go to `basicsr train`; end them with --force_yml and its overrides.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import torch


def start(arguments: list[str], name: str) -> subprocess.Popen[str]:
    """Start or resume the run of this name, in a process group of its own, so that a kill reaches its workers."""
    command = [sys.executable, "-m", "csd_basicsr", "train", "--auto_resume", *arguments, f"name={name}"]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, start_new_session=True
    )


def finish(arguments: list[str], name: str) -> dict[str, dict[str, torch.Tensor]]:
    """Train the run of this name to its end, and return its last checkpoint."""
    process = start(arguments, name)
    _, log = process.communicate()
    if process.returncode:
        sys.exit(log)
    return torch.load(Path("experiments", name, "models", "net_g_latest.pth"))


def wait_for_training(process: subprocess.Popen[str]) -> str | None:
    """Return the line of the log that says that the training loop starts, or None if the process ends before it."""
    for line in process.stderr or ():
        if "Start training" in line:
            return line
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--within", type=float, default=2.0, help="seconds after the loop starts")
    flags, arguments = parser.parse_known_args()
    name = f"kills_{time.strftime('%Y%m%d_%H%M%S')}"

    for kill in range(1, flags.kills + 1):
        process = start(arguments, name)
        start_line = wait_for_training(process)
        time.sleep(random.uniform(0, flags.within))
        if not start_line or process.poll() is not None:
            sys.exit(f"The run ended before kill {kill}: it failed, or train:total_iter is too low.")
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        _, _, first_iteration = start_line.rpartition(",")
        print(f"Kill {kill}, of a process that began at{first_iteration}", end="", flush=True)

    resumed = finish(arguments, name)
    unbroken = finish(arguments, f"{name}_unbroken")
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
    print("The weights are identical.")


if __name__ == "__main__":
    main()
