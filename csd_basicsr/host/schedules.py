"""Which part of a schedule a run has used. A resumed run may change the rest, since its past stays as it was."""

from itertools import accumulate
from typing import Any

from basicsr.models.lr_scheduler import get_position_from_periods

PREFIX = "train:scheduler:"
# For each type, the options that lay out its course. A scheduler's state has them under the same names.
PLANS = {
    "CosineAnnealingRestartLR": ("periods", "restart_weights"),
    "MultiStepLR": ("milestones", "restarts", "restart_weights"),
    "MultiStepRestartLR": ("milestones", "restarts", "restart_weights"),
}


def changeable_keys(before: dict[str, Any], now: dict[str, Any], done: int) -> list[str]:
    """Return the recipe's keys for the schedule's course, if both recipes agree on its first `done` iterations."""
    kind = before.get(f"{PREFIX}type")
    if kind not in PLANS or kind != now.get(f"{PREFIX}type"):
        return []
    steps = done - 1  # the first iteration has the scheduler's initial rate
    if _used_part(before, steps) != _used_part(now, steps):
        return []
    return [PREFIX + key for key in PLANS[kind]]


def _used_part(recipe: dict[str, Any], steps: int) -> dict[str, list[Any]]:
    """Return the part of the recipe's schedule that its first `steps` steps depend on."""
    weights = recipe.get(f"{PREFIX}restart_weights", [1])
    if periods := recipe.get(f"{PREFIX}periods"):
        begun = get_position_from_periods(steps, list(accumulate(periods))) + 1
        return {"periods": periods[:begun], "restart_weights": weights[:begun]}
    milestones = sorted(step for step in recipe[f"{PREFIX}milestones"] if step <= steps)
    restarts = zip(recipe.get(f"{PREFIX}restarts", [0]), weights, strict=False)
    passed_restarts = [(step, weight) for step, weight in restarts if step <= steps]
    return {"milestones": milestones, "restarts": passed_restarts}


def forget_plan(scheduler_state: dict[str, Any], kind: str) -> None:
    """Take the course out of a scheduler's state, so that loading it leaves the option file's in place."""
    for key in (*PLANS[kind], "cumulative_period"):
        scheduler_state.pop(key, None)
