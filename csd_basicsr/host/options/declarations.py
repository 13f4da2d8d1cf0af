"""Which keys a model or a data set reads.

Ours say so in `declared_options`: a model by section ("top", "path", "train", "val"), and a data set by phase ("train",
"val"). For any other class, and for what a plugin adds to ours, the keys are guessed from the strings in its source.
"""

import ast
import inspect
import sys
from functools import cache
from typing import Any

from basicsr.data.paired_image_dataset import PairedImageDataset
from basicsr.utils.registry import DATASET_REGISTRY, MODEL_REGISTRY

from csd_basicsr.host.options import schema
from csd_basicsr.host.options.values import Section

NOT_GUESSED_FROM = frozenset({"csd_basicsr", "torch", *sys.stdlib_module_names})


def model_rules(model: type, place: str) -> type[Section]:
    return getattr(model, "declared_options", {"train": schema.StockTrain}).get(place, Section)


def dataset_rules(dataset: type, is_train: bool) -> type[Section]:
    if dataset is PairedImageDataset:
        return schema.StockPairsToCrop if is_train else schema.StockPairs
    declared = getattr(dataset, "declared_options", {"train": schema.StockDataset})
    return declared.get("train" if is_train else "val", declared["train"])


def places_of(key: str, found_in: str) -> list[str]:
    """The sections in which the pipeline, or any registered class, reads the key. Any loss belongs in train."""
    rules = [*schema.SECTIONS.items()]
    rules += [(place, model_rules(model, place)) for _, model in MODEL_REGISTRY for place in schema.SECTIONS]
    rules += [("datasets", dataset_rules(dataset, is_train=True)) for _, dataset in DATASET_REGISTRY]
    places = [place for place, section in dict.fromkeys(rules) if key in section.model_fields]
    return places or (["train"] if key.endswith("_opt") and found_in != "train" else [])


@cache
def guessed_model_keys(model: type, place: str) -> frozenset[str]:
    """BasicSR's source mentions pixel_opt, say, which must not make that key valid outside its own section."""
    inherited = () if hasattr(model, "declared_options") else words_in_source(model)
    fitting = (word for word in inherited if place in (set(places_of(word, place)) - {"datasets"} or {place}))
    return words_in_source(model, skipping="basicsr").union(fitting)


@cache
def words_in_source(component: Any, skipping: str = "") -> frozenset[str]:
    """The one-word strings in the modules of a class and its bases, which is how BasicSR's classes name their keys."""
    modules = {owner.__module__ for owner in getattr(component, "__mro__", [component])}
    read = (sys.modules[name] for name in modules if name.split(".")[0] not in {*NOT_GUESSED_FROM, skipping})
    nodes = (node for module in read for node in ast.walk(ast.parse(inspect.getsource(module))))
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    return frozenset(value for value in constants if isinstance(value, str) and value.isidentifier())
