"""Choosing the training state to go on from, and refusing options that it would silently override."""

from pathlib import Path
from typing import Any

from basicsr.utils import check_resume, get_root_logger

from csd_basicsr.checkpoints.reading import read_saved, read_weights
from csd_basicsr.errors import CSDError, listing
from csd_basicsr.host import schedules

STATE_FORMAT = 2  # format 1 lacks what the losses have learned
# A state holds these, so a change to them would be ignored, or would not fit the saved tensors.
FIXED = ("model_type", "manual_seed", "tuned", "network_", "train:optim_", "train:scheduler")
# These change how fast the batches come, but not what is in them.
HARMLESS = ("num_worker_per_gpu", "persistent_workers", "pin_memory", "prefetch_mode", "num_prefetch_queue")


def recipe(opt: dict[str, Any]) -> dict[str, Any]:
    """Return the options that decide the weights, by their `--force_yml` names."""
    deciding_prefixes = (*FIXED, "train", "world_size")
    deciding = {key: value for key, value in opt.items() if key.startswith(deciding_prefixes)}
    train_set = opt.get("datasets", {}).get("train", {})
    data = {key: value for key, value in train_set.items() if key not in HARMLESS}
    return _flattened({"tuned": True, **deciding, "datasets": {"train": data}})


def _flattened(options: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested options into flat ones, with keys such as `train:optim_g:lr`."""
    flat: dict[str, Any] = {}
    for key, value in options.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{key}:")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def candidate_states(opt: dict[str, Any]) -> list[Path]:
    """Return the states that the run may go on from, newest first. An empty list means a fresh start."""
    named = opt["path"].get("resume_state")
    if named and opt["auto_resume"]:
        raise CSDError(f"--auto_resume conflicts with path:resume_state ({named}); use one or the other.")
    if not opt["auto_resume"]:
        return [Path(named)] if named else []
    folder = Path(opt["path"]["training_states"])
    states = [path for path in folder.glob("*.state") if path.stem.isdecimal()]
    return sorted(states, key=lambda path: int(path.stem), reverse=True)


def newest_intact(states: list[Path], opt: dict[str, Any]) -> Path:
    """Return the first state that can be read, together with the checkpoints that go with it."""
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
    """Refuse a state if it, or the checkpoint of one of these networks, cannot be read."""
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
        _continue_recipe(state, opt, path)
    else:
        get_root_logger().warning(f"{path} does not record its options. Its rates and schedule replace this file's.")

    # BasicSR's `check_resume` looks for the checkpoints in `path:models`, but the state may be another run's.
    own_models = opt["path"]["models"]
    opt["path"] |= {"resume_state": str(path), "models": str(_models_beside(path))}
    check_resume(opt, state["iter"])
    opt["path"]["models"] = own_models
    return state


def _continue_recipe(state: dict[str, Any], opt: dict[str, Any], path: Path) -> None:
    """Take the state's seed, check the other options against its own, and let the schedule's future follow `opt`."""
    before = state["recipe"]
    opt.setdefault("manual_seed", before["manual_seed"])
    now = recipe(opt)
    changeable = schedules.changeable_keys(before, now, state["iter"])
    _check_changes(before, now, changeable, path)
    if changeable:
        for scheduler_state in state["schedulers"]:
            schedules.forget_plan(scheduler_state, opt["train"]["scheduler"]["type"])


def _check_changes(before: dict[str, Any], now: dict[str, Any], changeable: list[str], path: Path) -> None:
    """Refuse changes to the options that a state fixes, apart from the `changeable` ones, and warn of all others."""
    changed = [key for key in sorted(before.keys() | now.keys()) if before.get(key) != now.get(key)]
    changes = {key: f"{key} was {before.get(key)} and is now {now.get(key)}" for key in changed}
    conflicts = [change for key, change in changes.items() if key.startswith(FIXED) and key not in changeable]
    if conflicts:
        advice = "Restore them, or start a new run from its weights with path:pretrain_network_g."
        raise CSDError(listing(f"{path} cannot go on with these changes. {advice}", conflicts))
    if changes:
        get_root_logger().warning(listing("The run goes on with changed options:", list(changes.values())))
