"""A network's options inside its own state dict, so that a checkpoint is complete whichever model saves it."""

import json
from typing import Any

import torch
from torch import Tensor

from csd_basicsr.errors import CSDError

FORMAT_VERSION = 3
RECORD_KEY = "_extra_state"  # where PyTorch puts a module's `get_extra_state()`

# The values that FastCSDNet had built in up to each format, so that a record of that format does not hold them.
FIXED_UP_TO: dict[int, dict[str, Any]] = {
    1: {"grid_width": 0, "half_kernel": 3},
    2: {"glare_side": 5, "glare_ratio": 2.0},
}
FIRST_FAST_NETWORK = {"type": "FastCSDNet"} | FIXED_UP_TO[1] | FIXED_UP_TO[2]


def encode_record(options: dict[str, Any]) -> Tensor:
    """Return the options as JSON in a byte tensor, because BasicSR calls `.cpu()` on every value that it saves."""
    text = json.dumps({"format": FORMAT_VERSION} | options)
    return torch.tensor(list(text.encode()), dtype=torch.uint8)


def decode_record(record: Tensor) -> dict[str, Any] | None:
    """Return the network's `type` and settings, as they would stand under `network_g`.

    Averaging two state dicts leaves equal records intact, as floats. One that it has garbled gives None.
    """
    try:
        content = bytes(round(value) for value in record.tolist())
        options: dict[str, Any] = json.loads(content)
    except ValueError:
        return None
    version = options.pop("format")
    if version > FORMAT_VERSION:
        raise CSDError(f"it has format {version}, and this csd_basicsr reads up to {FORMAT_VERSION}; upgrade it")

    fixed: dict[str, Any] = {}
    for last_version, values in FIXED_UP_TO.items():
        if version <= last_version:
            fixed |= values
    return _with_fixed(options, fixed)


def _with_fixed(options: dict[str, Any], fixed: dict[str, Any]) -> dict[str, Any]:
    """Add the values that an earlier format left out to each FastCSDNet, whether it is alone or in a chain."""
    for stage in options.get("stages", ()):
        if stage["network"]:
            stage["network"] = _with_fixed(stage["network"], fixed)
    if options.get("type") == "FastCSDNet":
        return {"type": "FastCSDNet"} | fixed | options
    return options
