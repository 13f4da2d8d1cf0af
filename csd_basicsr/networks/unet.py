"""The halves of the U-Nets that both streams of the paper's networks are."""

from itertools import pairwise
from typing import NamedTuple

from torch import Tensor, nn

from csd_basicsr.networks.layers import Concatenate, Unit, bilinear, conv
from csd_basicsr.networks.settings import Settings


class Decoded(NamedTuple):
    """What a decoder block gives, and one of its two inputs on either side of the division."""

    output: Tensor
    undivided: Tensor
    divided: Tensor


def divide(features: Tensor, gate: Tensor | None) -> Tensor:
    """The CSD connection: the reflectance's features over the illumination's gate, element by element."""
    return features if gate is None else features / gate


class Encoder(nn.Module):
    """The contracting half. Each level is some units and a 2x2 max pool, and the deepest is always two units."""

    def __init__(self, in_channels: int, settings: Settings) -> None:
        super().__init__()
        (*widths, deepest), order = settings.widths, settings.unit_order
        first_units = [Unit(*step, order) for step in pairwise([in_channels, *widths])]
        self.levels = nn.ModuleList(
            nn.Sequential(first, *(Unit(width, width, order) for _ in range(settings.encoder_units - 1)))
            for first, width in zip(first_units, widths, strict=True)
        )
        self.pool = nn.MaxPool2d(2)
        self.bottleneck = nn.ModuleList([Unit(widths[-1], deepest, order), Unit(deepest, deepest, order)])

    def forward(self, features: Tensor, gate: Tensor | None = None) -> tuple[Tensor, list[Tensor]]:
        """Return the deepest output and the skips, deepest last. A gate divides between the two deepest units."""
        skips = []
        for level in self.levels:
            skips.append(level(features))
            features = self.pool(skips[-1])
        before, after = self.bottleneck
        return after(divide(before(features), gate)), skips


class SkipBlock(nn.Module):
    """y = units([conv(upsample(x)) / gate, skip / gate]), where `half` says which of the two are divided."""

    def __init__(self, in_channels: int, width: int, order: str, last: bool) -> None:
        super().__init__()
        self.upsample, self.up, self.concatenate = bilinear(), conv(in_channels, width), Concatenate()
        self.units = nn.Sequential(Unit(2 * width, width, order), Unit(width, width, order, normalised=not last))

    def forward(self, features: Tensor, skip: Tensor, gate: Tensor | None = None, half: str = "both") -> Decoded:
        before = {"upsampled": self.up(self.upsample(features)), "skip": skip}
        after = {name: divide(part, gate) if half in (name, "both") else part for name, part in before.items()}
        shown = "skip" if half == "skip" else "upsampled"
        return Decoded(self.units(self.concatenate(*after.values())), before[shown], after[shown])


class SkiplessBlock(nn.Module):
    """y = unit(upsample(x)): the illumination's, when the streams share an encoder."""

    def __init__(self, in_channels: int, width: int, order: str, last: bool) -> None:
        super().__init__()
        self.upsample, self.unit = bilinear(), Unit(in_channels, width, order, normalised=not last)

    def forward(self, features: Tensor, _skip: Tensor) -> Decoded:
        upsampled = self.upsample(features)
        return Decoded(self.unit(upsampled), upsampled, upsampled)


def decoder(block: type[SkipBlock | SkiplessBlock], in_channels: int, settings: Settings) -> nn.ModuleList:
    """The expanding half, from the deepest level back to the first. Its very last unit has no BatchNorm."""
    steps = list(pairwise([in_channels, *reversed(settings.widths[:-1])]))
    order = settings.unit_order
    return nn.ModuleList(block(*step, order, last=number == len(steps)) for number, step in enumerate(steps, 1))
