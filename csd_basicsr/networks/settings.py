"""Everything about a CSD network but its weights."""

from collections.abc import Sequence
from dataclasses import dataclass

from csd_basicsr.errors import CSDError
from csd_basicsr.networks.guidance import GUIDANCE

LOWEST_FLOOR = 1e-6  # five divisions in a row by anything smaller can overflow fp32
CHOICES = {
    "layout": ("two_unets", "shared_encoder", "one_unet"),
    "join": ("csd", "loss"),
    "divide": ("both", "upsampled", "skip"),
    "unit_order": ("release", "paper"),
    "guidance": tuple(GUIDANCE),
}


@dataclass(frozen=True)
class Settings:
    """The keys that `network_g` takes, with CSDNet's values. docs/networks.md explains each."""

    widths: Sequence[int] = (32, 64, 128, 256, 512)
    encoder_units: int = 2
    head_kernel: int = 1
    unit_order: str = "release"
    layout: str = "two_unets"
    join: str = "csd"
    divide: str = "both"
    divide_bottleneck: bool = True
    residual: bool = False
    guidance: str = "difference"
    floor: float = 0.02

    def __post_init__(self) -> None:
        object.__setattr__(self, "widths", tuple(self.widths))  # YAML and JSON give a list, which compares unequal
        rules = {key: (getattr(self, key) in names, f"one of {', '.join(names)}") for key, names in CHOICES.items()}
        rules |= {
            "widths": (len(self.widths) >= 2 and min(self.widths) >= 1, "two or more positive numbers"),
            "encoder_units": (self.encoder_units >= 1, "1 or more"),
            "head_kernel": (self.head_kernel >= 1 and self.head_kernel % 2 == 1, "an odd number"),
            "floor": (LOWEST_FLOOR <= self.floor < 1, f"at least {LOWEST_FLOOR} and below 1"),
        }
        for key, (holds, expected) in rules.items():
            if not holds:
                raise CSDError(f"The network's {key} is {getattr(self, key)!r}, but must be {expected}.")
