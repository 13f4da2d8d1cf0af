"""Checking a whole option file before any work, and filling in its defaults."""

from typing import Any

from basicsr.utils.registry import ARCH_REGISTRY, LOSS_REGISTRY, METRIC_REGISTRY, MODEL_REGISTRY

from csd_basicsr.host.further_losses import further_keys
from csd_basicsr.host.optimisation import SCHEDULERS
from csd_basicsr.host.optimiser_table import OPTIMIZERS
from csd_basicsr.host.options import schema
from csd_basicsr.host.options.components import check_component, look_up
from csd_basicsr.host.options.datasets import check_datasets
from csd_basicsr.host.options.declarations import guessed_model_keys, model_rules
from csd_basicsr.host.options.option_file import OptionFile
from csd_basicsr.host.options.problems import Problems
from csd_basicsr.host.options.sections import check_section
from csd_basicsr.host.options.values import NOT_IN_LOCALE, Checkpoint, ExistingPath, Mapping, can_be_in_a_path, nearest
from csd_basicsr.networks.catalogue import found_from
from csd_basicsr.user_plugins import import_plugin


def check_options(file: OptionFile, is_train: bool) -> None:
    """Complete the file's options in place, or raise one error that lists every problem."""
    options, problems = file.options, Problems(file)
    for plugin in options["plugins"] if isinstance(options.get("plugins"), list) else ():
        if problem := import_plugin(str(plugin)) if can_be_in_a_path(str(plugin)) else NOT_IN_LOCALE:
            problems.add(("plugins",), plugin, problem)
    model = look_up(problems, ("model_type",), options.get("model_type"), MODEL_REGISTRY)
    if not model:
        problems.raise_any()
    top, own, guessed = schema.TrainingTop if is_train else schema.TestTop, *_read_by(model, "top")
    known = {*top.model_fields, *own.model_fields, *guessed}
    for key in file.anchor_holders - known:
        del options[key]
    if not check_section(problems, (), options, top, own, guessed):
        problems.raise_any()

    if "network_g" not in options:
        _take_network_from_weights(problems, options)
    for key in options:
        if key.startswith("network_") and key in known:
            check_component(problems, (key,), options[key], ARCH_REGISTRY)
    check_datasets(problems, options, is_train)
    _check_paths(problems, options["path"], model, is_train or _has_weights(options["network_g"]))
    if is_train:
        _check_train(problems, options["train"], model)
    if "val" in options:
        _check_val(problems, options["val"], model, is_train)
    if check_section(problems, ("logger",), options["logger"], schema.Logger):
        check_section(problems, ("logger", "wandb"), options["logger"].get("wandb", {}), schema.Wandb)
    check_section(problems, ("dist_params",), options.get("dist_params", {}), schema.Distribution)
    problems.raise_any()


def _take_network_from_weights(problems: Problems, options: Mapping) -> None:
    keys = "path", "pretrain_network_g"
    if not (weights := options["path"].pop("pretrain_network_g", None)):
        problems.add(keys, None, "is required, or a network_g whose stages all have weights")
    options["network_g"] = found_from(problems.typed(keys, weights, Checkpoint))
    problems.raise_any()


def _read_by(model: type, place: str) -> tuple[Any, frozenset[str]]:
    return model_rules(model, place), guessed_model_keys(model, place)


def _has_weights(network: Any) -> bool:
    stages = network.get("stages") if isinstance(network, dict) else None
    return isinstance(stages, list) and all(
        isinstance(stage, dict) and (stage.get("weights") or _has_weights(stage.get("network"))) for stage in stages
    )


def _check_paths(problems: Problems, paths: Mapping, model: type, needs_no_weights: bool) -> None:
    check_section(problems, ("path",), paths, schema.Paths, *_read_by(model, "path"))
    for key, value in paths.items():
        if key.startswith(("pretrain_network", "resume_state")) and isinstance(value, str):
            paths[key] = problems.typed(("path", key), value, ExistingPath if key == "resume_state" else Checkpoint)
    if not (needs_no_weights or paths.get("pretrain_network_g")):
        problems.add(("path", "pretrain_network_g"), None, "is required, or a random network would be scored")


def _check_train(problems: Problems, train: Mapping, model: type) -> None:
    own, guessed = _read_by(model, "train")
    is_sound = check_section(problems, ("train",), train, schema.Train, own, guessed.union(further_keys(model, train)))
    for key, section in train.items():
        keys, kind = ("train", key), str(section.get("type")) if isinstance(section, dict) else ""
        registry = OPTIMIZERS if key.startswith("optim_") else SCHEDULERS if key == "scheduler" else LOSS_REGISTRY
        names_a_class = section is not None and (registry is not LOSS_REGISTRY or key.endswith("_opt"))
        model_builds_it = kind not in registry and kind in guessed
        if not names_a_class or model_builds_it or keys in problems.found:
            continue
        # The library's optimisers take any keyword, and ignore a mistyped one.
        if check_component(problems, keys, section, registry, also=() if registry is OPTIMIZERS else None):
            if kind == "PerceptualLoss" and section.get("criterion") == "l2":
                problems.add((*keys, "criterion"), "l2", "crashes in BasicSR; use l1 or fro")
            if kind == "CosineAnnealingRestartLR" and is_sound:
                _check_periods(problems, section, train["total_iter"])


def _check_periods(problems: Problems, scheduler: Mapping, total_iter: int) -> None:
    keys, periods = ("train", "scheduler", "periods"), scheduler["periods"]
    if sum(periods) + 1 < total_iter:
        problems.add(
            keys, periods, f"end before total_iter ({total_iter}); to go on, add a period and its restart weight"
        )
    if len(scheduler.setdefault("restart_weights", [1] * len(periods))) != len(periods):
        problems.add(keys, periods, "should be as many as restart_weights")


def _check_val(problems: Problems, val: Mapping, model: type, is_train: bool) -> None:
    rules = schema.TrainingVal if is_train else schema.Val
    if not check_section(problems, ("val",), val, rules, *_read_by(model, "val")):
        return
    metrics = {name: section for name, section in val.pop("metrics", {}).items() if section}
    for name, section in metrics.items():
        check_component(problems, ("val", "metrics", name), section, METRIC_REGISTRY, also=["better"])
    if metrics:
        val["metrics"] = metrics
    if (best := val.get("best_metric")) and best not in metrics:
        problems.add(("val", "best_metric"), best, f"is not among val:metrics{nearest(best, metrics)}")
