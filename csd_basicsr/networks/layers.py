"""The pieces that both streams of a CSD network are made of."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def divide(features: Tensor, gate: Tensor | None) -> Tensor:
    """The CSD connection. The gate is fp32, so the division is too."""
    return features if gate is None else (features / gate).to(features.dtype)


def upsample(features: Tensor) -> Tensor:
    # Autocast on CUDA would widen the features to fp32, only for the next convolution to narrow them again.
    with torch.autocast(features.device.type, enabled=False):
        return F.interpolate(features, scale_factor=2, mode="bilinear", align_corners=False)


class Unit(nn.Sequential):
    """Convolution, LeakyReLU, BatchNorm: the order that the paper's results came from."""

    def __init__(self, in_channels: int, width: int, norm: bool = True) -> None:
        super().__init__(
            OrderedDict(
                conv=nn.Conv2d(in_channels, width, 3, padding=1),
                activation=nn.LeakyReLU(0.2, inplace=True),
                norm=nn.BatchNorm2d(width) if norm else nn.Identity(),
            )
        )


class InputUnit(Unit):
    """A unit that ignores autocast: bf16 would merge neighbouring grey levels of a dark photo."""

    def forward(self, image: Tensor) -> Tensor:
        device = image.device.type
        with torch.autocast(device, enabled=False):
            features: Tensor = super().forward(image)
        return features.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else features


class Head(nn.Conv2d):
    """A last convolution that ignores autocast, since the final division magnifies its rounding."""

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return super().forward(features.to(self.weight.dtype))


class Encoder(nn.Module):
    """The contracting half of a U-Net. Its deepest level always has two units."""

    def __init__(self, in_channels: int, widths: Sequence[int], units: int) -> None:
        super().__init__()
        first_units = [InputUnit(in_channels, widths[0]), *(Unit(*pair) for pair in pairwise(widths[:-1]))]
        self.levels = nn.ModuleList(
            nn.Sequential(first, *(Unit(width, width) for _ in range(units - 1)))
            for first, width in zip(first_units, widths[:-1], strict=True)
        )
        self.bottleneck = nn.ModuleList([Unit(widths[-2], widths[-1]), Unit(widths[-1], widths[-1])])

    def forward(self, features: Tensor, gate: Tensor | None = None) -> tuple[Tensor, list[Tensor]]:
        """Return the deepest output and the skips, deepest first. A gate divides between the two deepest units."""
        skips = []
        for level in self.levels:
            skips.append(level(features))
            features = F.max_pool2d(skips[-1], 2)
        before, after = self.bottleneck
        return after(divide(before(features), gate)), skips[::-1]


class SkipStage(nn.Module):
    """A decoder stage that joins the upsampled features with a skip, both divided by the gate if there is one."""

    def __init__(self, in_channels: int, width: int, last: bool) -> None:
        super().__init__()
        self.up = nn.Conv2d(in_channels, width, 3, padding=1)
        self.units = nn.Sequential(Unit(2 * width, width), Unit(width, width, norm=not last))

    def forward(self, features: Tensor, skip: Tensor, gate: Tensor | None = None) -> Tensor:
        halves = [divide(half, gate) for half in (self.up(upsample(features)), skip)]
        return self.units(torch.cat(halves, dim=1))


class PlainStage(nn.Module):
    """A decoder stage with no skip: the illumination's, when the streams share an encoder."""

    def __init__(self, in_channels: int, width: int, last: bool) -> None:
        super().__init__()
        self.unit = Unit(in_channels, width, norm=not last)

    def forward(self, features: Tensor, _skip: Tensor) -> Tensor:
        return self.unit(upsample(features))


def decoder(stage: type[SkipStage | PlainStage], in_channels: int, widths: Sequence[int]) -> nn.ModuleList:
    """Stages that lead from the deepest of the encoder's `widths` back to the first."""
    steps = list(pairwise([in_channels, *reversed(widths[:-1])]))
    return nn.ModuleList(stage(*step, last=number == len(steps)) for number, step in enumerate(steps, 1))
