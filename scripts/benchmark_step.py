"""Time a training step with all its losses, tuned beside plain (eager fp32, NCHW), alternating in one run."""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any

import torch

from csd_basicsr.host.options.file import OptionFile
from csd_basicsr.models.csdnet_model import CSDNetModel

WARM_UP = 3


def build(flags: argparse.Namespace, tuned: bool) -> CSDNetModel:
    file = OptionFile(flags.opt)
    for override in flags.force_yml:
        file.override(override)
    machine = {"num_gpu": int(torch.cuda.is_available()), "dist": False, "is_train": True, "path": {}}
    return CSDNetModel(file.options | machine | {"tuned": tuned})


def seconds(model: CSDNetModel, batch: dict[str, Any], iteration: int) -> float:
    start = time.perf_counter()
    model.feed_data(batch)
    model.optimize_parameters(iteration)
    model.get_current_log()  # waits for the GPU
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-opt", type=Path, default=Path("options/train_csdnet_lol.yml"))
    parser.add_argument("--force_yml", nargs="+", default=[])
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--crop", type=int, default=320)
    parser.add_argument("--rounds", type=int, default=5)
    flags = parser.parse_args()

    torch.backends.cudnn.benchmark = True  # as in BasicSR's training pipeline
    plain, tuned = build(flags, tuned=False), build(flags, tuned=True)
    reference = torch.rand(flags.batch, 3, flags.crop, flags.crop)
    batch = {"lq": reference / 8, "gt": reference}
    if torch.cuda.is_available():
        batch = {key: images.pin_memory() for key, images in batch.items()}
    rounds = [[seconds(model, batch, step + 1) for model in (plain, tuned)] for step in range(WARM_UP + flags.rounds)]
    plain_time, tuned_time = map(statistics.median, zip(*rounds[WARM_UP:], strict=True))
    print(
        f"{flags.batch} crops of {flags.crop} px on {tuned.device}: plain {1000 * plain_time:.0f} ms, "
        f"tuned ({tuned.dtype or torch.float32}) {1000 * tuned_time:.0f} ms, {plain_time / tuned_time:.2f}x"
    )


if __name__ == "__main__":
    main()
