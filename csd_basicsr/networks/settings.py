"""Everything about a CSD network but its weights."""

from collections.abc import Sequence
from dataclasses import dataclass

from csd_basicsr.errors import CSDError
from csd_basicsr.networks.guidance import GUIDANCE

LOWEST_FLOOR = 1e-6  # five divisions in a row by anything smaller can overflow fp32
WIDEST = 4096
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
            "widths": (2 <= len(self.widths) <= 10 and _are_widths(self.widths), f"2 to 10 numbers from 1 to {WIDEST}"),
            "gamma": (0 < self.gamma <= 1, "above 0 and at most 1"),
            "encoder_units": (1 <= self.encoder_units <= 64, "from 1 to 64"),
            "head_kernel": (self.head_kernel in range(1, 32, 2), "an odd number up to 31"),
        }
        _enforce(self, rules)


@dataclass(frozen=True)
class FastSettings:
    """The keys that FastCSDNet takes."""

    widths: Sequence[int] = (16, 32, 32)
    grid_width: int = 16
    half_kernel: int = 1
    glare_side: int = 7
    glare_ratio: float = 1.5
    dropout: float = 0.0
    floor: float = 0.02

    def __post_init__(self) -> None:
        object.__setattr__(self, "widths", tuple(self.widths))
        rules = {
            "widths": (len(self.widths) == 3 and _are_widths(self.widths), f"three numbers from 1 to {WIDEST}"),
            "grid_width": (0 <= self.grid_width <= WIDEST, f"from 0 to {WIDEST}"),
            "half_kernel": (self.half_kernel in (1, 3), "1 or 3"),
            "glare_side": (self.glare_side in range(1, 48, 2), "an odd number up to 47"),
            "glare_ratio": (1 <= self.glare_ratio <= 255, "from 1 to 255"),
            "dropout": (0 <= self.dropout < 1, "at least 0 and below 1"),
        }
        _enforce(self, rules)


def _are_widths(widths: Sequence[int]) -> bool:
    return all(1 <= width <= WIDEST for width in widths)


def _enforce(settings: Settings | FastSettings, rules: dict[str, tuple[bool, str]]) -> None:
    floor = {"floor": (LOWEST_FLOOR <= settings.floor < 1, f"at least {LOWEST_FLOOR} and below 1")}
    for key, (holds, expected) in (rules | floor).items():
        if not holds:
            raise CSDError(f"The network's {key} is {getattr(settings, key)!r}, but must be {expected}.")
