"""Reconciling an option file's network with what its checkpoint records."""

from pathlib import Path
from typing import Any

import torch

from csd_basicsr.checkpoints import release
from csd_basicsr.checkpoints.reading import naming_file, read_checkpoint
from csd_basicsr.checkpoints.size_limit import no_larger_than
from csd_basicsr.errors import CSDError
from csd_basicsr.networks.catalogue import GENERATORS, build_network
from csd_basicsr.networks.csd import NETWORKS

SHARED_SETTINGS = "gamma", "guidance", "floor"  # these carry over from one of the paper's networks to another

type Options = dict[str, Any]


def with_recorded_options(asked: Options, checkpoint: Path, strict: bool = True) -> Options:
    """Return a network's options, with those that the option file leaves out taken from its checkpoint.

    A contradiction is an error, unless loading is not strict: then the option file wins.
    """
    if asked["type"] not in GENERATORS:
        return asked
    network_type = release.named_by_folder(checkpoint) or asked["type"]
    weights, recorded = read_checkpoint(checkpoint, "params", network_type)
    with naming_file(checkpoint):
        if recorded and recorded["type"] == asked["type"]:
            # The caller builds the network with no limit on its size, so an oversized record must be refused here.
            with no_larger_than(weights), torch.random.fork_rng(devices=[]):
                build_network(recorded)
        return _merged(recorded or asked, asked, strict)


def _merged(recorded: Options, asked: Options, strict: bool) -> Options:
    recorded_stages = recorded.get("stages", ())
    asked_stages = asked.get("stages", ())
    if asked_stages and len(asked_stages) == len(recorded_stages):
        pairs = zip(recorded_stages, asked_stages, strict=True)
        return asked | {"stages": [_merged_stage(old, new, strict) for old, new in pairs]}

    if strict:
        _refuse_contradictions(recorded, asked)
    if recorded["type"] == asked["type"]:
        return recorded | asked
    if recorded["type"] in NETWORKS and asked["type"] in NETWORKS:
        return {key: value for key, value in recorded.items() if key in SHARED_SETTINGS} | asked
    return dict(asked)


def _merged_stage(recorded: Options, asked: Options, strict: bool) -> Options:
    """Take a stage's network from the chain's checkpoint. Whether it is frozen remains the new run's choice."""
    is_published = not recorded["network"]
    if is_published:
        return asked | {key: recorded[key] for key in ("network", "weights", "prefix")}
    network = _merged(recorded["network"], asked.get("network") or recorded["network"], strict)
    return asked | {"network": network, "weights": None}  # the chain's checkpoint holds the stage's weights


def _refuse_contradictions(recorded: Options, asked: Options) -> None:
    differing = [key for key, value in asked.items() if recorded.get(key, value) != value]
    if differing:
        in_file = ", ".join(f"{key}: {recorded[key]}" for key in differing)
        in_options = ", ".join(f"{key}: {asked[key]}" for key in differing)
        raise CSDError(f"it was made with {in_file}, but the options say {in_options}")
