"""Checking a `network_*` section, a chain's stages included."""

from dataclasses import asdict
from typing import Any

from basicsr.utils.registry import ARCH_REGISTRY
from pydantic import TypeAdapter, ValidationError

from csd_basicsr.errors import CSDError
from csd_basicsr.host.options import schema
from csd_basicsr.host.options.components import check_component
from csd_basicsr.host.options.file import Keys
from csd_basicsr.host.options.problems import Problems
from csd_basicsr.host.options.sections import check_section
from csd_basicsr.networks.chain import OUR_GENERATORS


def check_network(problems: Problems, keys: Keys, section: Any, is_pretrained: bool) -> None:
    if not check_component(problems, keys, section, ARCH_REGISTRY):
        return
    if defaults := getattr(OUR_GENERATORS.get(section["type"]), "defaults", None):
        _check_settings(problems, keys, section, defaults)
    elif section["type"] == "CSDChain":
        _check_stages(problems, (*keys, "stages"), section.get("stages", []), is_pretrained)


def _check_settings(problems: Problems, keys: Keys, section: dict[str, Any], defaults: Any) -> None:
    if section.get("guidance", "") is None:
        section["guidance"] = "none"  # --force_yml reads the word as no value
    try:
        settings = TypeAdapter(type(defaults)).validate_python(asdict(defaults) | section)
    except ValidationError as error:
        problems.add_invalid(keys, error)
    except CSDError as error:
        problems.add(keys, None, str(error))
    else:
        if "widths" in section:
            section["widths"] = list(settings.widths)


def _check_stages(problems: Problems, keys: Keys, stages: Any, is_pretrained: bool) -> None:
    if not (isinstance(stages, list) and all(isinstance(stage, dict) for stage in stages)):
        problems.add(keys, stages, "should be a list of sections, each with a network")
        return
    for position, stage in enumerate(stages):
        if check_section(problems, (*keys, str(position)), stage, schema.Stage):
            check_network(problems, (*keys, str(position), "network"), stage["network"], is_pretrained)
            if not is_pretrained:  # a chain's own checkpoint holds every stage's weights
                problems.require_path((*keys, str(position), "weights"), stage)
