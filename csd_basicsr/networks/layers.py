"""The pieces that both streams of a CSD network are made of."""

from collections import OrderedDict
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from csd_basicsr.networks.kernels import Conv, Norm, max_pool, upsample
from csd_basicsr.networks.settings import Settings


class Stage(NamedTuple):
    """What a decoder stage gives, and one of its two inputs on either side of the division."""

    output: Tensor
    undivided: Tensor
    divided: Tensor


def divide(features: Tensor, gate: Tensor | None) -> Tensor:
    """The CSD connection. The gate is fp32, so the division is too."""
    return features if gate is None else (features / gate).to(features.dtype)


def initialise(network: nn.Module) -> None:
    """Draw the weights as the authors' release does."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d):
            nn.init.normal_(module.weight, mean=0 if isinstance(module, nn.Conv2d) else 1, std=0.02)


class Unit(nn.Sequential):
    """Convolution, LeakyReLU, BatchNorm in the authors' release; convolution, BatchNorm, ReLU in the paper's text."""

    def __init__(self, in_channels: int, width: int, order: str, normalised: bool = True) -> None:
        conv = Conv(in_channels, width)
        norm = Norm(width) if normalised else nn.Identity()
        if order == "release":
            super().__init__(OrderedDict(conv=conv, activation=nn.LeakyReLU(0.2, inplace=True), norm=norm))
        else:
            super().__init__(OrderedDict(conv=conv, norm=norm, activation=nn.ReLU(inplace=True)))


class InputUnit(Unit):
    """A unit that ignores autocast: bf16 would merge neighbouring grey levels of a dark photo."""

    def forward(self, image: Tensor) -> Tensor:
        device = image.device.type
        with torch.autocast(device, enabled=False):
            features: Tensor = super().forward(image)
        return features.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else features


class Head(Conv):
    """A last convolution that ignores autocast, since the final division magnifies its rounding."""

    def forward(self, features: Tensor) -> Tensor:  # type: ignore[override]
        with torch.autocast(features.device.type, enabled=False):
            return super().forward(features.to(self.weight.dtype))


class Encoder(nn.Module):
    """The contracting half of a U-Net. Its deepest level always has two units."""

    def __init__(self, in_channels: int, settings: Settings) -> None:
        super().__init__()
        (*widths, deepest), order = settings.widths, settings.unit_order
        first_units = [InputUnit(in_channels, widths[0], order), *(Unit(*pair, order) for pair in pairwise(widths))]
        self.levels = nn.ModuleList(
            nn.Sequential(first, *(Unit(width, width, order) for _ in range(settings.encoder_units - 1)))
            for first, width in zip(first_units, widths, strict=True)
        )
        self.bottleneck = nn.ModuleList([Unit(widths[-1], deepest, order), Unit(deepest, deepest, order)])

    def forward(self, features: Tensor, gate: Tensor | None = None) -> tuple[Tensor, list[Tensor]]:
        """Return the deepest output and the skips, deepest last. A gate divides between the two deepest units."""
        skips = []
        for level in self.levels:
            skips.append(level(features))
            features = max_pool(skips[-1])
        before, after = self.bottleneck
        return after(divide(before(features), gate)), skips


class SkipStage(nn.Module):
    """A decoder stage that joins the upsampled features with a skip, either or both divided by a gate."""

    def __init__(self, in_channels: int, width: int, order: str, last: bool) -> None:
        super().__init__()
        self.up = Conv(in_channels, width)
        self.units = nn.Sequential(Unit(2 * width, width, order), Unit(width, width, order, normalised=not last))

    def forward(self, features: Tensor, skip: Tensor, gate: Tensor | None = None, half: str = "both") -> Stage:
        before = {"upsampled": self.up(upsample(features)), "skip": skip}
        after = {name: divide(part, gate) if half in (name, "both") else part for name, part in before.items()}
        shown = "skip" if half == "skip" else "upsampled"
        return Stage(self.units(list(after.values())), before[shown], after[shown])


class PlainStage(nn.Module):
    """A decoder stage with no skip: the illumination's, when the streams share an encoder."""

    def __init__(self, in_channels: int, width: int, order: str, last: bool) -> None:
        super().__init__()
        self.unit = Unit(in_channels, width, order, normalised=not last)

    def forward(self, features: Tensor, _skip: Tensor) -> Stage:
        upsampled = upsample(features)
        return Stage(self.unit(upsampled), upsampled, upsampled)


def decoder(stage: type[SkipStage | PlainStage], in_channels: int, settings: Settings) -> nn.ModuleList:
    """Stages that lead from the deepest level back to the first."""
    steps = list(pairwise([in_channels, *reversed(settings.widths[:-1])]))
    order = settings.unit_order
    return nn.ModuleList(stage(*step, order, last=number == len(steps)) for number, step in enumerate(steps, 1))
