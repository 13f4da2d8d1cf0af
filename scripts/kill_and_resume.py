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
    command = [sys.executable, "-m", "csd_basicsr", "train", "--auto_resume", *arguments, f"name={name}"]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, start_new_session=True
    )


def finish(arguments: list[str], name: str) -> dict[str, dict[str, torch.Tensor]]:
    process = start(arguments, name)
    log = process.communicate()[1]
    if process.returncode:
        sys.exit(log)
    return torch.load(Path("experiments", name, "models", "net_g_latest.pth"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--within", type=float, default=2.0, help="seconds after the loop starts")
    flags, arguments = parser.parse_known_args()
    name = f"kills_{time.strftime('%Y%m%d_%H%M%S')}"

    for kill in range(1, flags.kills + 1):
        process = start(arguments, name)
        started = next((line for line in process.stderr or () if "Start training" in line), "")
        time.sleep(random.uniform(0, flags.within))
        if not started or process.poll() is not None:
            sys.exit(f"The run ended before kill {kill}: it failed, or train:total_iter is too low.")
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print(f"Kill {kill}, of a process that began at{started.rpartition(',')[2]}", end="", flush=True)

    torch.testing.assert_close(finish(arguments, name), finish(arguments, f"{name}_unbroken"), rtol=0, atol=0)
    print("The weights are identical.")


if __name__ == "__main__":
    main()
