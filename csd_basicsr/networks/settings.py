"""The default and the permitted values of our networks' arguments. Each network's docstring explains them."""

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
    """The arguments of the paper's networks, with CSDNet's values."""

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
        for name, choices in CHOICES.items():
            _require(self, name, getattr(self, name) in choices, f"one of {', '.join(choices)}")
        are_usable_widths = 2 <= len(self.widths) <= 10 and _are_in_range(self.widths)
        _require(self, "widths", are_usable_widths, f"2 to 10 numbers from 1 to {WIDEST}")
        _require(self, "gamma", 0 < self.gamma <= 1, "above 0 and at most 1")
        _require(self, "encoder_units", 1 <= self.encoder_units <= 64, "from 1 to 64")
        _require(self, "head_kernel", self.head_kernel in range(1, 32, 2), "an odd number up to 31")
        _require_floor(self)


@dataclass(frozen=True)
class FastSettings:
    """The arguments of FastCSDNet."""

    widths: Sequence[int] = (16, 32, 32)
    grid_width: int = 16
    half_kernel: int = 1
    glare_side: int = 7
    glare_ratio: float = 1.5
    dropout: float = 0.0
    floor: float = 0.02

    def __post_init__(self) -> None:
        object.__setattr__(self, "widths", tuple(self.widths))
        are_usable_widths = len(self.widths) == 3 and _are_in_range(self.widths)
        _require(self, "widths", are_usable_widths, f"three numbers from 1 to {WIDEST}")
        _require(self, "grid_width", 0 <= self.grid_width <= WIDEST, f"from 0 to {WIDEST}")
        _require(self, "half_kernel", self.half_kernel in (1, 3), "1 or 3")
        _require(self, "glare_side", self.glare_side in range(1, 48, 2), "an odd number up to 47")
        _require(self, "glare_ratio", 1 <= self.glare_ratio <= 255, "from 1 to 255")
        _require(self, "dropout", 0 <= self.dropout < 1, "at least 0 and below 1")
        _require_floor(self)


def _are_in_range(widths: Sequence[int]) -> bool:
    return all(1 <= width <= WIDEST for width in widths)


def _require_floor(settings: Settings | FastSettings) -> None:
    _require(settings, "floor", LOWEST_FLOOR <= settings.floor < 1, f"at least {LOWEST_FLOOR} and below 1")


def _require(settings: Settings | FastSettings, name: str, holds: bool, expected: str) -> None:
    if not holds:
        raise CSDError(f"The network's {name} is {getattr(settings, name)!r}, but must be {expected}.")
