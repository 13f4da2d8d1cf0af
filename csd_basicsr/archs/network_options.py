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
from csd_basicsr.host.options.values import CheckpointPath, Count, ListItem, Section, SectionDict
from csd_basicsr.networks.catalogue import network_class


class NetworkOptions(Section):
    """The key that every network's section has."""

    type: str


class ChainStageOptions(ListItem):
    """One item of a chain's `stages`."""

    network: SectionDict | None = None
    weights: CheckpointPath | None = None
    frozen: bool | None = None
    multiple: Count | None = None


class ChainOptions(NetworkOptions):
    """The section of a `CSDChain`."""

    stages: list[ChainStageOptions] | None = None


def check_settings(problems: Problems, keys: Keys, section: SectionDict) -> None:
    """Check a generator's section against the fields of its `defaults` dataclass."""
    if "guidance" in section and section["guidance"] is None:
        section["guidance"] = "none"  # --force_yml reads the word as no value

    defaults = network_class(section["type"]).defaults
    optional_fields: dict[str, Any] = {field.name: (field.type, None) for field in fields(defaults)}
    rules = create_model("SettingsOptions", __base__=Section, **optional_fields)
    if not check_section(problems, keys, section, NetworkOptions, rules):
        return

    # Each value has the right type by now. The dataclass itself refuses any that make no network.
    changes = {key: value for key, value in section.items() if key in optional_fields}
    try:
        replace(defaults, **changes)
    except CSDError as error:
        problems.add(keys, None, str(error))


def check_stages(problems: Problems, keys: Keys, section: SectionDict) -> None:
    """Check a chain's section, and the network of each of its stages."""
    # A chain's own checkpoint holds every stage's weights, so the stages' files are then not needed.
    has_checkpoint = bool(problems.file.options["path"].get(f"pretrain_{keys[0]}"))
    if not check_section(problems, keys, section, ChainOptions, paths_must_exist=not has_checkpoint):
        return
    for position, stage in enumerate(section.get("stages", ())):
        network_keys = (*keys, "stages", str(position), "network")
        if "network" in stage:
            check_component(problems, network_keys, stage["network"], ARCH_REGISTRY)
        elif not has_checkpoint and "weights" not in stage:
            problems.add(network_keys, None, "is required, unless the stage has weights")
