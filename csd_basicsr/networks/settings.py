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
    gamma: float = 1.0
    guidance: str = "difference"
    floor: float = 0.02

    def __post_init__(self) -> None:
        object.__setattr__(self, "widths", tuple(self.widths))  # YAML and JSON give a list, which compares unequal
        rules = {key: (getattr(self, key) in names, f"one of {', '.join(names)}") for key, names in CHOICES.items()}
        rules |= {
            "widths": (len(self.widths) >= 2 and min(self.widths) >= 1, "two or more positive numbers"),
            "gamma": (0 < self.gamma <= 1, "above 0 and at most 1"),
            "encoder_units": (self.encoder_units >= 1, "1 or more"),
            "head_kernel": (self.head_kernel >= 1 and self.head_kernel % 2 == 1, "an odd number"),
        }
        _enforce(self, rules)


@dataclass(frozen=True)
class FastSettings:
    """The keys that FastCSDNet takes."""

    widths: Sequence[int] = (16, 32, 32)
    dropout: float = 0.0
    floor: float = 0.02

    def __post_init__(self) -> None:
        object.__setattr__(self, "widths", tuple(self.widths))
        rules = {
            "widths": (len(self.widths) == 3 and min(self.widths) >= 1, "three positive numbers"),
            "dropout": (0 <= self.dropout < 1, "at least 0 and below 1"),
        }
        _enforce(self, rules)


def _enforce(settings: Settings | FastSettings, rules: dict[str, tuple[bool, str]]) -> None:
    floor = {"floor": (LOWEST_FLOOR <= settings.floor < 1, f"at least {LOWEST_FLOOR} and below 1")}
    for key, (holds, expected) in (rules | floor).items():
        if not holds:
            raise CSDError(f"The network's {key} is {getattr(settings, key)!r}, but must be {expected}.")
