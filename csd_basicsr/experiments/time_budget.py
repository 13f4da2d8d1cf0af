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

SHRINK_FACTORS = (8, 4, 2, 1)  # what the crop's side and the batch are divided by, in the order that they are tried
WORK_GROWTH = 8  # from one factor to the next: twice the batch, and four times the pixels of each crop
FEWEST_STEPS = 100
SMALLEST_CROP = 32
ITERATION_KEYS = ("total_iter", "warmup_iter", "freeze_norm_after")  # the options under `train` that count iterations

type Step = Callable[[int, int], None]  # trains on one batch, given its size and the side of its crops


class Fit(NamedTuple):
    """The overrides that make a training fit its budget, and how long it is then expected to take."""

    overrides: list[str]
    seconds: float


def training_step(options: dict[str, Any]) -> Step:
    """Return a function that trains the options' model on one batch of noise, of a given size and crop."""
    torch.backends.cudnn.benchmark = True  # as in BasicSR's training pipeline
    machine = {"num_gpu": int(torch.cuda.is_available()), "dist": False, "is_train": True, "path": {}}
    model_class = hosted(options["model_type"])
    model = model_class(deepcopy(options) | machine)
    iterations = count(1)
    noise = cache(torch.rand)  # drawn once for each size, so that drawing it is not timed

    def step(batch: int, crop: int) -> None:
        reference = noise(batch, 3, crop, crop)
        dark = reference / 8
        model.feed_data({"lq": dark, "gt": reference})
        model.optimize_parameters(next(iterations))
        model.get_current_log()  # waits for the GPU

    return step


def fit(options: dict[str, Any], seconds: float) -> Fit:
    """Cut a training's iterations, and its schedule in proportion, so that it takes about `seconds`.

    Crops and batches shrink only if too few iterations would be left. The smallest are timed first, and they grow
    for as long as the budget would still hold `FEWEST_STEPS` of the next size.
    """
    step = training_step(options)
    total_iter = options["train"]["total_iter"]
    for factor in SHRINK_FACTORS:
        phases = [_shrunk(phase, factor) for phase in phases_of(options["datasets"]["train"])]
        uncut_seconds = _training_seconds(step, phases, total_iter)
        seconds_per_larger_step = uncut_seconds / total_iter * WORK_GROWTH
        if seconds_per_larger_step * FEWEST_STEPS > seconds:
            break
    fraction = min(seconds / uncut_seconds, 1)
    return Fit(_overrides(options["train"], phases, fraction), fraction * uncut_seconds)


def _shrunk(phase: Phase, factor: int) -> Phase:
    """Return the phase with its batch and the side of its crops divided by `factor`."""
    batch = max(phase.batch // factor, 1)
    crop = phase.gt_size or 0
    return Phase(phase.after, batch, max(crop // factor, SMALLEST_CROP))


def _training_seconds(step: Step, phases: list[Phase], total_iter: int) -> float:
    """Estimate how long a whole training takes, from one timed step of each phase."""
    ends = [phase.after for phase in phases[1:]] + [total_iter]
    return sum((end - phase.after) * _step_seconds(step, phase) for phase, end in zip(phases, ends, strict=True))


def _step_seconds(step: Step, phase: Phase) -> float:
    crop = phase.gt_size or SMALLEST_CROP
    step(phase.batch, crop)  # the first step of a size is slow, since it chooses kernels and allocates
    start = time.perf_counter()
    step(phase.batch, crop)
    return time.perf_counter() - start


def _overrides(train: dict[str, Any], phases: list[Phase], fraction: float) -> list[str]:
    """Return the overrides that give a training these phases, and scale all its iteration counts by `fraction`."""
    changes: dict[str, Any] = {}
    for key in ITERATION_KEYS:
        if train.get(key, 0) > 0:
            changes[f"train:{key}"] = max(round(fraction * train[key]), 1)

    sizes_by_start = {}
    for phase in phases:
        start = round(fraction * phase.after)  # of phases that now start together, the last counts
        sizes_by_start[start] = {"gt_size": phase.gt_size, "batch_size_per_gpu": phase.batch}
    first_sizes = sizes_by_start.pop(0)
    for key, value in first_sizes.items():
        changes[f"datasets:train:{key}"] = value
    changes["datasets:train:progressive"] = [{"after": start} | sizes for start, sizes in sizes_by_start.items()]

    return [f"{key}={json.dumps(value)}" for key, value in changes.items()]
