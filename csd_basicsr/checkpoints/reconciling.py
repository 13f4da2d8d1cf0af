"""Reconciling an option file's network with what its checkpoint records."""

from pathlib import Path
from typing import Any

import torch

from csd_basicsr.checkpoints import release
from csd_basicsr.checkpoints.reading import loading, read_checkpoint
from csd_basicsr.checkpoints.size_limit import no_larger_than
from csd_basicsr.errors import CSDError
from csd_basicsr.networks.catalogue import GENERATORS, build_network
from csd_basicsr.networks.csd import NETWORKS


def completed(asked: dict[str, Any], checkpoint: Path, strict: bool = True) -> dict[str, Any]:
    """A network's options, with those that an option file leaves out taken from its checkpoint.

    A contradiction is an error, unless loading is not strict: then the option file wins.
    """
    if asked["type"] not in GENERATORS:
        return asked
    weights, recorded = read_checkpoint(checkpoint, "params", release.named_by_folder(checkpoint) or asked["type"])
    with loading(checkpoint):
        if recorded and recorded["type"] == asked["type"]:  # a trial, since the caller builds it with no limit
            with no_larger_than(weights), torch.random.fork_rng(devices=[]):
                build_network(recorded)
        return _merged(recorded or asked, asked, strict)


def _merged(recorded: dict[str, Any], asked: dict[str, Any], strict: bool) -> dict[str, Any]:
    if len(asked.get("stages", ())) == len(recorded.get("stages", ())) > 0:
        # A chain's checkpoint holds every stage's weights, but which stages are frozen is a new run's choice.
        stages = [
            new | {"network": _merged(old["network"], new.get("network") or old["network"], strict), "weights": None}
            if old["network"]
            else new | {key: old[key] for key in ("network", "weights", "prefix")}
            for old, new in zip(recorded["stages"], asked["stages"], strict=True)
        ]
        return asked | {"stages": stages}
    if differing := [key for key, value in asked.items() if strict and recorded.get(key, value) != value]:
        theirs, ours = (", ".join(f"{key}: {side[key]}" for key in differing) for side in (recorded, asked))
        raise CSDError(f"it was made with {theirs}, but the options say {ours}")
    if recorded["type"] != asked["type"]:
        shared = ("gamma", "guidance", "floor") if {recorded["type"], asked["type"]} <= NETWORKS.keys() else ()
        recorded = {key: value for key, value in recorded.items() if key in shared}
    return recorded | asked
