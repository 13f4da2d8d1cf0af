"""Checking a whole option file before any work, and filling in its defaults."""

from basicsr.utils.registry import ARCH_REGISTRY, LOSS_REGISTRY, METRIC_REGISTRY, MODEL_REGISTRY

from csd_basicsr.host.further_losses import further_keys
from csd_basicsr.host.optimisation import SCHEDULERS
from csd_basicsr.host.optimiser_table import OPTIMIZERS
from csd_basicsr.host.options import schema
from csd_basicsr.host.options.components import TypeTable, check_component, look_up
from csd_basicsr.host.options.datasets import check_datasets
from csd_basicsr.host.options.declarations import guessed_model_keys, model_rules
from csd_basicsr.host.options.option_file import OptionFile
from csd_basicsr.host.options.problems import Problems
from csd_basicsr.host.options.sections import check_section
from csd_basicsr.host.options.values import (
    NOT_IN_LOCALE,
    CheckpointPath,
    ExistingPath,
    SectionDict,
    can_be_in_a_path,
    did_you_mean,
)
from csd_basicsr.networks.catalogue import options_to_load
from csd_basicsr.user_plugins import import_plugin


def check_options(file: OptionFile, is_train: bool) -> None:
    """Complete the file's options in place, or raise one error that lists every problem."""
    options = file.options
    problems = Problems(file)

    # Nothing else can be checked without the model, the top-level keys and a network, so these steps may stop early.
    _import_plugins(problems, options.get("plugins"))
    model = look_up(problems, ("model_type",), options.get("model_type"), MODEL_REGISTRY)
    if not model:
        problems.raise_any()
    known_keys = _check_top_level(problems, file, model, is_train)
    if "network_g" not in options:
        _take_network_from_weights(problems, options)

    for key in options:
        if key.startswith("network_") and key in known_keys:
            check_component(problems, (key,), options[key], ARCH_REGISTRY)
    check_datasets(problems, options, is_train)
    needs_checkpoint = not is_train and not _all_stages_have_weights(options["network_g"])
    _check_paths(problems, options["path"], model, needs_checkpoint)
    if is_train:
        _check_train(problems, options["train"], model)
    if "val" in options:
        _check_val(problems, options["val"], model, is_train)
    if check_section(problems, ("logger",), options["logger"], schema.Logger):
        check_section(problems, ("logger", "wandb"), options["logger"].get("wandb", {}), schema.Wandb)
    check_section(problems, ("dist_params",), options.get("dist_params", {}), schema.Distribution)
    problems.raise_any()


def _import_plugins(problems: Problems, plugins: object) -> None:
    """Import the user's modules, which register the classes that the rest of the file may name."""
    if not isinstance(plugins, list):
        return  # the check of the top level reports a value of the wrong type
    for plugin in plugins:
        name = str(plugin)
        problem = import_plugin(name) if can_be_in_a_path(name) else NOT_IN_LOCALE
        if problem:
            problems.add(("plugins",), plugin, problem)


def _check_top_level(problems: Problems, file: OptionFile, model: type, is_train: bool) -> set[str]:
    """Check the keys outside any section, and return all those that are valid there."""
    common = schema.TrainingTop if is_train else schema.TestTop
    own = model_rules(model, "top")
    guessed = guessed_model_keys(model, "top")
    known_keys = {*common.model_fields, *own.model_fields, *guessed}
    for key in file.anchor_holders - known_keys:
        del file.options[key]  # it was there only for YAML aliases to refer to
    if not check_section(problems, (), file.options, common, own, guessed):
        problems.raise_any()
    return known_keys


def _take_network_from_weights(problems: Problems, options: SectionDict) -> None:
    """Give a test that has no `network_g` whichever network its checkpoint holds."""
    keys = ("path", "pretrain_network_g")
    weights = options["path"].pop("pretrain_network_g", None)
    if not weights:
        problems.add(keys, None, "is required, or a network_g whose stages all have weights")
    options["network_g"] = options_to_load(problems.convert(keys, weights, CheckpointPath))
    problems.raise_any()


def _all_stages_have_weights(network: object) -> bool:
    """Say whether a network's section is a chain in which every stage, at any depth, names its own weights."""
    if not isinstance(network, dict) or not isinstance(network.get("stages"), list):
        return False
    for stage in network["stages"]:
        if not isinstance(stage, dict):
            return False
        if not stage.get("weights") and not _all_stages_have_weights(stage.get("network")):
            return False
    return True


def _check_paths(problems: Problems, paths: SectionDict, model: type, needs_checkpoint: bool) -> None:
    """Check the `path` section, and that the files it names exist."""
    own = model_rules(model, "path")
    guessed = guessed_model_keys(model, "path")
    check_section(problems, ("path",), paths, schema.Paths, own, guessed)
    for key, value in paths.items():
        if key.startswith(("pretrain_network", "resume_state")) and isinstance(value, str):
            expected = ExistingPath if key == "resume_state" else CheckpointPath
            paths[key] = problems.convert(("path", key), value, expected)
    if needs_checkpoint and not paths.get("pretrain_network_g"):
        problems.add(("path", "pretrain_network_g"), None, "is required, or a random network would be scored")


def _check_train(problems: Problems, train: SectionDict, model: type) -> None:
    """Check the `train` section, with the optimisers, the scheduler and the losses in it."""
    own = model_rules(model, "train")
    guessed = guessed_model_keys(model, "train")
    also_valid = guessed.union(further_keys(model, train))
    is_valid = check_section(problems, ("train",), train, schema.Train, own, also_valid)

    for key, section in train.items():
        keys = ("train", key)
        types = _types_for(key)
        if types is None or section is None or keys in problems.found:
            continue
        type_name = str(section.get("type")) if isinstance(section, dict) else ""
        if type_name not in types and type_name in guessed:
            continue  # the model's source mentions this type, so the model builds it itself

        # The library's optimisers take any keyword, and ignore a mistyped one.
        if not check_component(problems, keys, section, types, trusts_kwargs=types is not OPTIMIZERS):
            continue
        if type_name == "PerceptualLoss" and section.get("criterion") == "l2":
            problems.add((*keys, "criterion"), "l2", "crashes in BasicSR; use l1 or fro")
        if type_name == "CosineAnnealingRestartLR" and is_valid:
            _check_periods(problems, section, train["total_iter"])


def _types_for(train_key: str) -> TypeTable | None:
    """Return the classes that a key under `train` may name, or None if that key holds a plain value."""
    if train_key.startswith("optim_"):
        return OPTIMIZERS
    if train_key == "scheduler":
        return SCHEDULERS
    if train_key.endswith("_opt"):
        return LOSS_REGISTRY
    return None


def _check_periods(problems: Problems, scheduler: SectionDict, total_iter: int) -> None:
    """Check that the periods of a cosine schedule cover the whole training, and that each has a restart weight."""
    keys = ("train", "scheduler", "periods")
    periods = scheduler["periods"]
    if sum(periods) + 1 < total_iter:
        problem = f"end before total_iter ({total_iter}); to go on, add a period and its restart weight"
        problems.add(keys, periods, problem)
    restart_weights = scheduler.setdefault("restart_weights", [1] * len(periods))
    if len(restart_weights) != len(periods):
        problems.add(keys, periods, "should be as many as restart_weights")


def _check_val(problems: Problems, val: SectionDict, model: type, is_train: bool) -> None:
    """Check the `val` section and its metrics, and drop the metrics that are switched off."""
    common = schema.TrainingVal if is_train else schema.Val
    own = model_rules(model, "val")
    guessed = guessed_model_keys(model, "val")
    if not check_section(problems, ("val",), val, common, own, guessed):
        return

    given_metrics = val.pop("metrics", {})
    metrics = {name: section for name, section in given_metrics.items() if section}
    for name, section in metrics.items():
        keys = ("val", "metrics", name)
        check_component(problems, keys, section, METRIC_REGISTRY, extra_keys=["better"], trusts_kwargs=False)
    if metrics:
        val["metrics"] = metrics

    best = val.get("best_metric")
    if best and best not in metrics:
        problems.add(("val", "best_metric"), best, f"is not among val:metrics{did_you_mean(best, metrics)}")
