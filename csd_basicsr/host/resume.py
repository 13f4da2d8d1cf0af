"""Choosing the training state to go on from, and refusing options that it would silently override."""

from pathlib import Path
from typing import Any

from basicsr.utils import check_resume, get_root_logger

from csd_basicsr.checkpoints.reading import read_saved, read_weights
from csd_basicsr.errors import CSDError, listing
from csd_basicsr.host import schedules

STATE_FORMAT = 2  # 1 lacks what the losses have learned
# A state holds these, so a change to them would be ignored, or would not fit the saved tensors.
FIXED = ("model_type", "manual_seed", "tuned", "network_", "train:optim_", "train:scheduler")
# These change how fast the batches come, but not what is in them.
HARMLESS = ("num_worker_per_gpu", "persistent_workers", "pin_memory", "prefetch_mode", "num_prefetch_queue")


def recipe(opt: dict[str, Any]) -> dict[str, Any]:
    """The options that decide the weights, by their `--force_yml` names."""
    chosen = {key: value for key, value in opt.items() if key.startswith((*FIXED, "train", "world_size"))}
    data = {key: value for key, value in opt.get("datasets", {}).get("train", {}).items() if key not in HARMLESS}
    return _flattened({"tuned": True, **chosen, "datasets": {"train": data}})


def _flattened(options: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in options.items():
        flat |= _flattened(value, f"{prefix}{key}:") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def candidate_states(opt: dict[str, Any]) -> list[Path]:
    """The states that the run may go on from, newest first. None means a fresh start."""
    named = opt["path"].get("resume_state")
    if named and opt["auto_resume"]:
        raise CSDError(f"--auto_resume conflicts with path:resume_state ({named}); use one or the other.")
    if not opt["auto_resume"]:
        return [Path(named)] if named else []
    states = (path for path in Path(opt["path"]["training_states"]).glob("*.state") if path.stem.isdecimal())
    return sorted(states, key=lambda path: int(path.stem), reverse=True)


def newest_whole(states: list[Path], opt: dict[str, Any]) -> Path:
    """The first state that reads back whole, as do the checkpoints that go with it."""
    ignored = opt["path"].get("ignore_resume_networks") or ()
    networks = [key.removeprefix("network_") for key in opt if key.startswith("network_") and key not in ignored]
    damage = []
    for path in states:
        try:
            _verify(path, networks)
            return path
        except CSDError as error:
            damage.append(str(error))
            get_root_logger().warning(f"Passing over the damaged state {path.name}. {error}")
    raise CSDError(listing("There is no whole state to resume from:", damage))


def _verify(path: Path, networks: list[str]) -> None:
    state = read_saved(path)
    if not (isinstance(state, dict) and {"iter", "optimizers", "schedulers"} <= state.keys()):
        raise CSDError(f"{path} is not a training state.")
    for network in networks:
        read_weights(_models_beside(path) / f"net_{network}_{state['iter']}.pth", None)


def _models_beside(state: Path) -> Path:
    return state.absolute().parent.parent / "models"


def load_state(path: Path, opt: dict[str, Any]) -> dict[str, Any]:
    """Read a state onto the CPU, and point `opt` at its checkpoints and, if it names none, its seed."""
    state: dict[str, Any] = read_saved(path)
    if state.get("csd_format", STATE_FORMAT) > STATE_FORMAT:
        raise CSDError(f"{path} was written by a newer csd_basicsr; upgrade to resume from it.")
    if state["iter"] > opt["train"]["total_iter"]:
        raise CSDError(f"{path} is at iteration {state['iter']}, past train:total_iter ({opt['train']['total_iter']}).")
    if "recipe" in state:
        opt.setdefault("manual_seed", state["recipe"]["manual_seed"])
        changeable = schedules.changeable_keys(state["recipe"], recipe(opt), state["iter"])
        _compare(state["recipe"], recipe(opt), changeable, path)
        if changeable:
            for scheduler_state in state["schedulers"]:
                schedules.forget_plan(scheduler_state, opt["train"]["scheduler"]["type"])
    else:
        get_root_logger().warning(f"{path} does not record its options. Its rates and schedule replace this file's.")

    own_models = opt["path"]["models"]
    opt["path"] |= {"resume_state": str(path), "models": str(_models_beside(path))}
    check_resume(opt, state["iter"])
    opt["path"]["models"] = own_models
    return state


def _compare(before: dict[str, Any], now: dict[str, Any], changeable: list[str], path: Path) -> None:
    changed = [key for key in sorted(before.keys() | now.keys()) if before.get(key) != now.get(key)]
    changes = {key: f"{key} was {before.get(key)} and is now {now.get(key)}" for key in changed}
    if conflicts := [change for key, change in changes.items() if key.startswith(FIXED) and key not in changeable]:
        advice = "Restore them, or start a new run from its weights with path:pretrain_network_g."
        raise CSDError(listing(f"{path} cannot go on with these changes. {advice}", conflicts))
    if changes:
        get_root_logger().warning(listing("The run goes on with changed options:", list(changes.values())))
