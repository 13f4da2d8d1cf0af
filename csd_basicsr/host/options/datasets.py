"""Checking the `datasets` section."""

from pathlib import Path
from typing import Any

from basicsr.utils import FileClient
from basicsr.utils.registry import DATASET_REGISTRY, MODEL_REGISTRY

from csd_basicsr.host.further_losses import further_keys
from csd_basicsr.host.options import schema
from csd_basicsr.host.options.components import look_up
from csd_basicsr.host.options.file import Keys
from csd_basicsr.host.options.problems import Problems
from csd_basicsr.host.options.sections import check_section
from csd_basicsr.host.reflection import words_in_source

TWO_SIDED = ("CSDPairedDataset", "CSDUnpairedDataset", "PairedImageDataset")


def is_absent(dataset: dict[str, Any]) -> bool:
    """Whether it is marked `optional`, and its inputs are not on this machine."""
    return bool(dataset.get("optional")) and not Path(str(dataset.get("dataroot_lq"))).expanduser().exists()


def check_datasets(problems: Problems, options: dict[str, Any], is_train: bool) -> None:
    """Also drop those that are switched off, as validation sets are when there is no `val` section."""
    datasets = options["datasets"] = {
        phase: section
        for phase, section in options["datasets"].items()
        if section and ("val" in options or not phase.startswith("val"))
    }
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
        _check_dataset(problems, keys, section)
    if datasets and all(map(is_absent, datasets.values())):
        problems.add(("datasets",), None, f"none of {', '.join(sorted(names))} is prepared")
    if is_train and datasets.get("train", {}).get("type") == "CSDUnpairedDataset":
        _check_unpaired(problems, MODEL_REGISTRY.get(options["model_type"]), options["train"])


def _check_unpaired(problems: Problems, model: type, train: dict[str, Any]) -> None:
    if not getattr(model, "is_unpaired", False):
        for key in filter(train.get, ["pixel_opt", "ssim_opt", *further_keys(model, train)]):
            problems.add(("train", key), None, "would compare each result with an unrelated photo")


def _check_dataset(problems: Problems, keys: Keys, section: dict[str, Any]) -> None:
    dataset = look_up(problems, (*keys, "type"), section.get("type"), DATASET_REGISTRY)
    is_train = keys[-1] == "train"
    rules = schema.TrainingDataset if is_train else schema.Dataset
    if not (dataset and check_section(problems, keys, section, rules, words_in_source(dataset))):
        return
    if section["type"] in TWO_SIDED:
        for key in {"dataroot_lq", "dataroot_gt", *(["gt_size"] if is_train else [])} - section.keys():
            problems.add((*keys, key), None, f"is required by {section['type']}")
    if section["type"] == "CSDMixedDataset":
        _check_sources(problems, keys, section)
    if is_train:
        _check_phases(problems, keys, section)

    root = Path(str(section.get("dataroot_gt") or section.get("dataroot_lq")))
    backend = section.setdefault("io_backend", {"type": "lmdb" if root.suffix == ".lmdb" else "disk"}).get("type")
    look_up(problems, (*keys, "io_backend", "type"), backend, FileClient._backends)
    if backend in ("disk", "lmdb") and not is_absent(section):
        for key in ("dataroot_lq", "dataroot_gt", "meta_info_file", "more_pairs"):
            problems.require_path((*keys, key), section)


def _check_phases(problems: Problems, keys: Keys, section: dict[str, Any]) -> None:
    previous = 0
    for position, phase in enumerate(section.get("progressive", [])):
        phase_keys = (*keys, "progressive", str(position))
        if check_section(problems, phase_keys, phase, schema.Phase):
            if phase["after"] <= previous:
                problems.add((*phase_keys, "after"), phase["after"], f"should be later than {previous}, the one before")
            if "gt_size" in phase and "gt_size" not in section:
                problems.add((*phase_keys, "gt_size"), phase["gt_size"], "needs a gt_size for the data set to start at")
            previous = phase["after"]


def _check_sources(problems: Problems, keys: Keys, section: dict[str, Any]) -> None:
    for key in {"sources", "gt_size"} - section.keys():
        problems.add((*keys, key), None, "is required by CSDMixedDataset")
    for key in {"dataroot_lq", "dataroot_gt", "darken"} & section.keys():
        problems.add((*keys, key), None, "belongs to each of CSDMixedDataset's sources")
    for position, source in enumerate(section.get("sources", [])):
        source_keys = (*keys, "sources", str(position))
        if check_section(problems, source_keys, source, schema.Source, ["darken"]):
            if (source["kind"] == "pairs") != ("dataroot_lq" in source):
                problems.add((*source_keys, "dataroot_lq"), None, "is required for pairs, and only for them")
            for key in ("dataroot_lq", "dataroot_gt"):
                problems.require_path((*source_keys, key), source)
