"""Scaling a training file down to a time budget, by timing its steps on this machine."""

import json
import time
from collections.abc import Callable
from copy import deepcopy
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import torch

from csd_basicsr.host.model import hosted
from csd_basicsr.host.sampler import Phase, phases_of

SHRINKS = (8, 4, 2, 1)  # of a crop's side and of the batch, so each is up to eight times the work of the one before
FEWEST_STEPS, SMALLEST_CROP = 100, 32
Step = Callable[[int, int], None]


class Fit(NamedTuple):
    overrides: list[str]
    seconds: float


def training_step(options: dict[str, Any]) -> Step:
    """A function that trains the options' model on one made-up batch, of a given length and crop."""
    torch.backends.cudnn.benchmark = True  # as in BasicSR's training pipeline
    machine = {"num_gpu": int(torch.cuda.is_available()), "dist": False, "is_train": True, "path": {}}
    model, iterations = hosted(options["model_type"])(deepcopy(options) | machine), count(1)
    made_up = cache(torch.rand)

    def step(batch: int, crop: int) -> None:
        reference = made_up(batch, 3, crop, crop)
        model.feed_data({"lq": reference / 8, "gt": reference})
        model.optimize_parameters(next(iterations))
        model.get_current_log()  # waits for the GPU

    return step


def fit(options: dict[str, Any], seconds: float) -> Fit:
    """Fewer iterations, with the schedule in proportion. Crops and batches shrink only if too few would be left."""
    step, total = training_step(options), options["train"]["total_iter"]
    for shrink in SHRINKS:
        phases = [_shrunk(phase, shrink) for phase in phases_of(options["datasets"]["train"])]
        ends = [*(phase.after for phase in phases[1:]), total]
        whole = sum((end - phase.after) * _timed(step, phase) for phase, end in zip(phases, ends, strict=True))
        if whole / total * 8 * FEWEST_STEPS > seconds:
            break
    share = min(seconds / whole, 1)
    return Fit(_overrides(options["train"], phases, share), share * whole)


def _shrunk(phase: Phase, shrink: int) -> Phase:
    return Phase(phase.after, max(phase.batch // shrink, 1), max((phase.gt_size or 0) // shrink, SMALLEST_CROP))


def _timed(step: Step, phase: Phase) -> float:
    step(phase.batch, phase.gt_size or SMALLEST_CROP)  # the first of a size chooses kernels and allocates
    start = time.perf_counter()
    step(phase.batch, phase.gt_size or SMALLEST_CROP)
    return time.perf_counter() - start


def _overrides(train: dict[str, Any], phases: list[Phase], share: float) -> list[str]:
    counts = {key: train[key] for key in ("total_iter", "warmup_iter", "freeze_norm_after") if train.get(key, 0) > 0}
    changes: dict[str, Any] = {f"train:{key}": max(round(share * value), 1) for key, value in counts.items()}
    # Of phases that now start together, the last counts.
    sizes = {round(share * after): {"gt_size": side, "batch_size_per_gpu": batch} for after, batch, side in phases}
    changes |= {f"datasets:train:{key}": value for key, value in sizes.pop(0).items()}
    changes["datasets:train:progressive"] = [{"after": after} | size for after, size in sizes.items()]
    return [f"{key}={json.dumps(value)}" for key, value in changes.items()]
