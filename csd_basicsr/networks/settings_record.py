"""A network's options inside its own state dict, so that a checkpoint is complete whichever model saves it."""

import json
from typing import Any

import torch
from torch import Tensor

from csd_basicsr.errors import CSDError

FORMAT_VERSION = 3
# The settings that FastCSDNet had up to each format, which does not record them.
FIXED_UP_TO: dict[int, dict[str, Any]] = {
    1: {"grid_width": 0, "half_kernel": 3},
    2: {"glare_side": 5, "glare_ratio": 2.0},
}
WITHOUT_GRID = {"type": "FastCSDNet"} | FIXED_UP_TO[1] | FIXED_UP_TO[2]  # as every one of format 1 is
RECORD_KEY = "_extra_state"  # where PyTorch puts a module's `get_extra_state()`


def encode_record(options: dict[str, Any]) -> Tensor:
    """JSON in a byte tensor, because BasicSR calls `.cpu()` on every value of a state dict that it saves."""
    return torch.tensor(list(json.dumps({"format": FORMAT_VERSION} | options).encode()), dtype=torch.uint8)


def decode_record(record: Tensor) -> dict[str, Any] | None:
    """The network's `type` and settings, as they would stand under `network_g`.

    Averaging two state dicts leaves equal records intact, as floats. One that it has garbled gives None.
    """
    try:
        options: dict[str, Any] = json.loads(bytes(map(round, record.tolist())))
    except ValueError:
        return None
    if (version := options.pop("format")) > FORMAT_VERSION:
        raise CSDError(f"it has format {version}, and this csd_basicsr reads up to {FORMAT_VERSION}; upgrade it")
    fixed = {key: value for last, each in FIXED_UP_TO.items() if version <= last for key, value in each.items()}
    return _with_fixed(options, fixed)


def _with_fixed(options: dict[str, Any], fixed: dict[str, Any]) -> dict[str, Any]:
    """For a FastCSDNet, alone or as a chain's stage."""
    for stage in options.get("stages", ()):
        stage["network"] = stage["network"] and _with_fixed(stage["network"], fixed)
    return {"type": "FastCSDNet"} | fixed | options if options.get("type") == "FastCSDNet" else options
