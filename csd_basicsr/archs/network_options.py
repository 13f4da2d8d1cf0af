"""The check of our networks' sections. It is here so that enhancing a photo need not import pydantic."""

from dataclasses import fields, replace
from typing import Any

from basicsr.utils.registry import ARCH_REGISTRY
from pydantic import create_model

from csd_basicsr.errors import CSDError
from csd_basicsr.host.options.components import check_component
from csd_basicsr.host.options.option_file import Keys
from csd_basicsr.host.options.problems import Problems
from csd_basicsr.host.options.sections import check_section
from csd_basicsr.host.options.values import Checkpoint, Count, Entry, Mapping, Section
from csd_basicsr.networks.catalogue import network_class


class NetworkOptions(Section):
    type: str


class ChainStageOptions(Entry):
    network: Mapping | None = None
    weights: Checkpoint | None = None
    frozen: bool | None = None
    multiple: Count | None = None


class ChainOptions(NetworkOptions):
    stages: list[ChainStageOptions] | None = None


def check_settings(problems: Problems, keys: Keys, section: dict[str, Any]) -> None:
    """Against the fields of the network's `defaults`."""
    if section.get("guidance", "") is None:
        section["guidance"] = "none"  # --force_yml reads the word as no value
    defaults = network_class(section["type"]).defaults
    declared: dict[str, Any] = {field.name: (field.type, None) for field in fields(defaults)}
    if not check_section(problems, keys, section, NetworkOptions, create_model("Own", __base__=Section, **declared)):
        return
    try:
        replace(defaults, **{key: section[key] for key in declared.keys() & section.keys()})
    except CSDError as error:
        problems.add(keys, None, str(error))


def check_stages(problems: Problems, keys: Keys, section: dict[str, Any]) -> None:
    # A chain's own checkpoint holds every stage's weights.
    needs_weights = not problems.file.options["path"].get(f"pretrain_{keys[0]}")
    is_sound = check_section(problems, keys, section, ChainOptions, paths_exist=needs_weights)
    for place, stage in enumerate(section.get("stages", ()) if is_sound else ()):
        inner = *keys, "stages", str(place), "network"
        if "network" in stage:
            check_component(problems, inner, stage["network"], ARCH_REGISTRY)
        elif needs_weights and "weights" not in stage:
            problems.add(inner, None, "is required, unless the stage has weights")
