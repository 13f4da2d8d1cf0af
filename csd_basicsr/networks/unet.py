"""The encoder and the decoder of a U-Net, of which IENet and RENet are both made."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from torch import Tensor, nn

from csd_basicsr.networks.layers import Concatenate, Unit, bilinear, conv
from csd_basicsr.networks.settings import Settings


class StreamOutputs(NamedTuple):
    """What the two U-Nets give for a padded image."""

    illumination: Tensor  # (N, 1, H, W), before the sigmoid
    reflectance: Tensor  # (N, 3, H, W), before the tanh
    undivided: Tensor  # (N, C, H, W), an input of RENet's last stage
    divided: Tensor  # the same after the CSD connection


class Encoder(nn.Module):
    """The contracting half. Each level is some units and a 2x2 max pool, and the bottleneck is two units."""

    def __init__(self, in_channels: int, settings: Settings) -> None:
        super().__init__()
        *widths, deepest = settings.widths
        order = settings.unit_order

        # Every level's first unit is made before any other, since the order decides a seed's initial biases.
        self.levels = nn.ModuleList()
        for channels, width in pairwise([in_channels, *widths]):
            self.levels.append(nn.Sequential(Unit(channels, width, order)))
        for level, width in zip(self.levels, widths, strict=True):
            for place in range(1, settings.encoder_units):
                level.add_module(str(place), Unit(width, width, order))

        self.pool = nn.MaxPool2d(2)
        self.bottleneck = nn.ModuleList([Unit(widths[-1], deepest, order), Unit(deepest, deepest, order)])

    def forward(self, image: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the bottleneck's output, and each level's output for the skip connections, deepest last."""
        features, skips = self.up_to_last_unit(image)
        return self.last_unit(features), skips

    def up_to_last_unit(self, image: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Stop between the bottleneck's two units, which is where RENet is divided."""
        features = image
        skips = []
        for level in self.levels:
            skip = level(features)
            skips.append(skip)
            features = self.pool(skip)
        return self.bottleneck[0](features), skips

    def last_unit(self, features: Tensor) -> Tensor:
        return self.bottleneck[1](features)


class DecoderStage(nn.Module):
    """One level of the expanding half: y = units([conv(upsample(x)), skip]).

    Args:
        in_channels: The number of channels that come from the stage below.
        width: The number of channels in the skip, and in the result.
        unit_order: As for `Unit`.
        is_last: Whether this is the full-size stage, whose last unit has no BatchNorm.
    """

    def __init__(self, in_channels: int, width: int, unit_order: str, is_last: bool) -> None:
        super().__init__()
        self.upsample = bilinear()
        self.up = conv(in_channels, width)
        self.concatenate = Concatenate()
        self.units = nn.Sequential(
            Unit(2 * width, width, unit_order),
            Unit(width, width, unit_order, normalised=not is_last),
        )

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        return self.merge(self.enlarge(features), skip)

    def enlarge(self, features: Tensor) -> Tensor:
        """Bring the features of the stage below to the skip's size and width."""
        return self.up(self.upsample(features))

    def merge(self, upsampled: Tensor, skip: Tensor) -> Tensor:
        return self.units(self.concatenate(upsampled, skip))


def build_decoder(
    make_stage: Callable[[int, int, str, bool], nn.Module], in_channels: int, settings: Settings
) -> nn.ModuleList:
    """Build the expanding half, from the level above the bottleneck back to full size."""
    widths = list(reversed(settings.widths[:-1]))
    stages = nn.ModuleList()
    for channels, width in pairwise([in_channels, *widths]):
        is_last = len(stages) == len(widths) - 1
        stages.append(make_stage(channels, width, settings.unit_order, is_last))
    return stages


def reach_of(settings: Settings) -> int:
    """Return how many pixels away the input can still change the result, which is how far tiles must overlap.

    It is followed backwards from the head, and counted from the edge of a block that the bottleneck sees as one pixel.
    """
    halvings = len(settings.widths) - 1
    reach = settings.head_kernel // 2
    for _ in range(halvings):
        reach = (reach + 3) // 2 + 1  # a decoder stage's three convolutions, and its upsampling
    reach += 3  # the bottleneck's two units, and the detour through a gate
    for _ in range(halvings):
        reach = 2 * reach + settings.encoder_units
    return reach + 1  # the guidance map
