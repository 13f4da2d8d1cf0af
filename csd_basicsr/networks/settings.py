"""Everything about a CSD network but its weights, and how a state dict carries it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor

from csd_basicsr.errors import CSDError
from csd_basicsr.networks.guidance import GUIDANCE

FORMAT_VERSION = 1
RECORD_KEY = "_extra_state"  # where PyTorch puts a module's `get_extra_state()`
LOWEST_FLOOR = 1e-6  # five divisions in a row by anything smaller can overflow fp32


@dataclass(frozen=True)
class Settings:
    """The keys that `network_g` takes, with CSDNet's values."""

    widths: Sequence[int] = (32, 64, 128, 256, 512)
    encoder_units: int = 2
    shared_encoder: bool = False
    divide_bottleneck: bool = True
    head_kernel: int = 1
    residual: bool = False
    guidance: str = "difference"
    floor: float = 0.02

    def __post_init__(self) -> None:
        object.__setattr__(self, "widths", tuple(self.widths))  # YAML and JSON give a list, which compares unequal
        rules = {
            "widths": (len(self.widths) >= 2 and min(self.widths) >= 1, "two or more positive numbers"),
            "encoder_units": (self.encoder_units >= 1, "1 or more"),
            "divide_bottleneck": (not (self.divide_bottleneck and self.shared_encoder), "false with a shared encoder"),
            "head_kernel": (self.head_kernel >= 1 and self.head_kernel % 2 == 1, "an odd number"),
            "guidance": (self.guidance in GUIDANCE, f"one of {', '.join(GUIDANCE)}"),
            "floor": (LOWEST_FLOOR <= self.floor < 1, f"at least {LOWEST_FLOOR} and below 1"),
        }
        for key, (holds, expected) in rules.items():
            if not holds:
                raise CSDError(f"The network's {key} is {getattr(self, key)!r}, but must be {expected}.")


def encode_record(network_type: str, settings: Settings) -> Tensor:
    """JSON in a byte tensor, because BasicSR calls `.cpu()` on every value of a state dict that it saves."""
    text = json.dumps({"format": FORMAT_VERSION, "type": network_type, **asdict(settings)})
    return torch.tensor(list(text.encode()), dtype=torch.uint8)


def decode_record(record: Tensor) -> dict[str, Any]:
    """The network's `type` and settings, as they would stand under `network_g`."""
    options: dict[str, Any] = json.loads(bytes(record.tolist()))
    if (version := options.pop("format")) > FORMAT_VERSION:
        raise CSDError(f"it has format {version}, and this csd_basicsr reads up to {FORMAT_VERSION}; upgrade it")
    return options
