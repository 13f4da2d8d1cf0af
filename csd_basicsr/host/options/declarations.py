"""Which keys a model or a data set reads.

Ours say so in `declared_options`: a model by section ("top", "path", "train", "val"), and a data set by phase ("train",
"val"). For any other class, and for what a plugin adds to ours, the keys are guessed from the strings in its source.

A "place" is one of the keys of `schema.SECTIONS`, and "rules" are a `Section` class that declares keys for a place.
"""

import ast
import inspect
import sys
from collections.abc import Callable
from functools import cache
from types import ModuleType

from basicsr.data.paired_image_dataset import PairedImageDataset
from basicsr.utils.registry import DATASET_REGISTRY, MODEL_REGISTRY

from csd_basicsr.host.options import schema
from csd_basicsr.host.options.values import Section

NOT_GUESSED_FROM = frozenset({"csd_basicsr", "torch", *sys.stdlib_module_names})


def model_rules(model: type, place: str) -> type[Section]:
    """Return the rules for the keys that a model itself reads in one place."""
    declared = getattr(model, "declared_options", {"train": schema.StockTrain})
    return declared.get(place, Section)


def dataset_rules(dataset: type, is_train: bool) -> type[Section]:
    """Return the rules for the keys that a data set itself reads, in training or in validation."""
    if dataset is PairedImageDataset:
        return schema.StockPairsToCrop if is_train else schema.StockPairs
    declared = getattr(dataset, "declared_options", {"train": schema.StockDataset})
    phase = "train" if is_train else "val"
    return declared.get(phase, declared["train"])


def places_of(key: str, found_in: str) -> list[str]:
    """Return the places in which the pipeline, or any registered class, reads a key that was found in `found_in`."""
    places = [place for place, rules in _all_rules() if key in rules.model_fields]
    if not places and key.endswith("_opt") and found_in != "train":
        return ["train"]  # it looks like a loss, and those belong there
    return places


def _all_rules() -> list[tuple[str, type[Section]]]:
    """Return the rules of the pipeline and of every registered model and data set, each once and with its place."""
    rules = list(schema.SECTIONS.items())
    for _, model in MODEL_REGISTRY:
        rules += [(place, model_rules(model, place)) for place in schema.SECTIONS]
    for _, dataset in DATASET_REGISTRY:
        rules.append(("datasets", dataset_rules(dataset, is_train=True)))
    return list(dict.fromkeys(rules))


@cache
def guessed_model_keys(model: type, place: str) -> frozenset[str]:
    """Return the keys that a model may read in one place without declaring them.

    Any word in a plugin's source counts. A word in BasicSR's source, such as `pixel_opt`, counts only for a model that
    declares nothing, and not outside the place where that key is known to belong.
    """
    plugin_words = words_in_source(model, skipping="basicsr")
    if hasattr(model, "declared_options"):
        return plugin_words
    return plugin_words.union(word for word in words_in_source(model) if _may_belong_in(place, word))


def _may_belong_in(place: str, word: str) -> bool:
    known_places = set(places_of(word, place)) - {"datasets"}  # a model may use a data set's key for something else
    return not known_places or place in known_places


@cache
def words_in_source(component: Callable[..., object], skipping: str = "") -> frozenset[str]:
    """Return the one-word strings in the modules of a class and its bases, which is how BasicSR's classes name keys.

    The package `skipping` is not read, nor are those in `NOT_GUESSED_FROM`.
    """
    owners = getattr(component, "__mro__", [component])  # a metric is a function, without bases
    words: set[str] = set()
    for module_name in {owner.__module__ for owner in owners}:
        package = module_name.split(".")[0]
        if package != skipping and package not in NOT_GUESSED_FROM:
            words |= _words_in_module(sys.modules[module_name])
    return frozenset(words)


def _words_in_module(module: ModuleType) -> set[str]:
    tree = ast.parse(inspect.getsource(module))
    constants = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    return {value for value in constants if isinstance(value, str) and value.isidentifier()}
