"""Checking the `datasets` section."""

from pathlib import Path
from typing import Any

from basicsr.utils import FileClient
from basicsr.utils.registry import ARCH_REGISTRY, DATASET_REGISTRY, LOSS_REGISTRY, MODEL_REGISTRY

from csd_basicsr.host.further_losses import compares_images
from csd_basicsr.host.loss_inputs import takes_target
from csd_basicsr.host.options import schema
from csd_basicsr.host.options.components import look_up
from csd_basicsr.host.options.declarations import dataset_rules, words_in_source
from csd_basicsr.host.options.option_file import Keys
from csd_basicsr.host.options.problems import Problems
from csd_basicsr.host.options.sections import check_section
from csd_basicsr.host.options.values import can_be_in_a_path
from csd_basicsr.host.signatures import parameters_of
from csd_basicsr.networks.catalogue import GENERATORS
from csd_basicsr.paths import user_path


def is_absent(dataset: dict[str, Any]) -> bool:
    """Whether it is marked `optional`, and its inputs are not on this machine."""
    inputs = str(dataset.get("dataroot_lq"))
    return bool(dataset.get("optional")) and can_be_in_a_path(inputs) and not user_path(inputs).exists()


def check_datasets(problems: Problems, options: dict[str, Any], is_train: bool) -> None:
    """Also drop those that are switched off, as validation sets are when there is no `val` section."""
    given = ((phase, section) for phase, section in options["datasets"].items() if section)
    datasets = options["datasets"] = {phase: each for phase, each in given if "val" in options or phase[:3] != "val"}
    if not datasets or (is_train and "train" not in datasets):
        problems.add(("datasets", "train" if is_train else "test"), None, "is required")
    phases = "train, val or val_2" if is_train else "test or test_2"
    names = []
    for phase, section in datasets.items():
        keys, name = ("datasets", phase), str(section.get("name"))
        if phase.split("_")[0] in (["val"] if is_train else ["val", "test"]):
            if name in names:
                problems.add((*keys, "name"), name, "is another data set's too, so their results would mix")
            names.append(name)
        elif not (is_train and phase == "train"):
            problems.add(keys, None, f"should be called {phases}")
        _check_dataset(problems, keys, section, options)
    if datasets and all(map(is_absent, datasets.values())):
        problems.add(("datasets",), None, f"none of {', '.join(sorted(names))} is prepared")


def _check_dataset(problems: Problems, keys: Keys, section: dict[str, Any], options: dict[str, Any]) -> None:
    if not (dataset := look_up(problems, (*keys, "type"), section.get("type"), DATASET_REGISTRY)):
        return
    is_train, given = keys[-1] == "train", section.get("io_backend")
    if not is_train and "val" not in getattr(dataset, "declared_options", ["val"]):
        return problems.add((*keys, "type"), section["type"], "draws at random, so it is only for training")
    is_local = not isinstance(given, dict) or given.get("type") in ("disk", "lmdb")
    rules = schema.TrainingDataset if is_train else schema.Dataset, dataset_rules(dataset, is_train)
    if check_section(problems, keys, section, *rules, words_in_source(dataset), is_local and not is_absent(section)):
        root = Path(str(section.get("dataroot_gt") or section.get("dataroot_lq")))
        backend = section.setdefault("io_backend", {"type": "lmdb" if root.suffix == ".lmdb" else "disk"}).get("type")
        backends = {"disk": True, "lmdb": True} if hasattr(dataset, "declared_options") else FileClient._backends
        look_up(problems, (*keys, "io_backend", "type"), backend, backends)
    if section.get("color") == "y" and _takes_rgb(options["network_g"]):
        problems.add((*keys, "color"), "y", "gives one channel, but network_g takes the three of RGB")
    model = MODEL_REGISTRY.get(options["model_type"])
    if is_train and getattr(dataset, "is_unpaired", False) and not getattr(model, "is_unpaired", False):
        for key, loss in (options.get("train") or {}).items():
            if key.endswith("_opt") and key != "perceptual_opt" and _needs_reference(loss):
                problems.add(("train", key), None, "would compare each result with an unrelated photo")


def _needs_reference(loss: Any) -> bool:
    if not compares_images(loss):
        return False
    name = str(loss.get("type"))
    return name not in LOSS_REGISTRY or takes_target(LOSS_REGISTRY.get(name))


def _takes_rgb(network: dict[str, Any]) -> bool:
    name = str(network.get("type"))
    parameters = parameters_of(ARCH_REGISTRY.get(name)) if name in ARCH_REGISTRY else {}
    counts = [network.get(key, parameters[key].default) for key in ("num_in_ch", "in_chans") if key in parameters]
    return name in GENERATORS or 3 in counts
