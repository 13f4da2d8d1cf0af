"""The layers that our networks are made of.

Some wrap a single operation, so that `tuning/kernels.py` can put a faster form in their place.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEAK = 0.2  # LeakyReLU's slope below zero
INITIAL_DEVIATION = 0.02


def conv(in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    """Make a convolution that is padded with zeros, so that it divides the size by exactly `stride`."""
    return nn.Conv2d(in_channels, out_channels, kernel, stride, padding=(kernel - 1) // 2)


def bilinear(factor: int = 2) -> nn.Upsample:
    return nn.Upsample(scale_factor=factor, mode="bilinear")


def add_style(features: Tensor, style: Tensor) -> Tensor:
    """Return features + style, where `style` is (N, C, 1, 1)."""
    # As a subtraction, since OpenCV's dnn takes a sum after a convolution for a residual, which may not broadcast.
    return features - style.neg()


def initialise(network: nn.Module) -> None:
    """Draw the weights as the authors' code does: convolutions from N(0, 0.02), BatchNorm's scales from N(1, 0.02)."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.normal_(module.weight, mean=0, std=INITIAL_DEVIATION)
        elif isinstance(module, nn.BatchNorm2d):
            nn.init.normal_(module.weight, mean=1, std=INITIAL_DEVIATION)


class Unit(nn.Sequential):
    """A 3x3 convolution with its activation and its BatchNorm.

    Args:
        in_channels: The number of channels that it reads.
        width: The number of channels that it gives.
        order: `release` for convolution, LeakyReLU and BatchNorm, or `paper` for convolution, BatchNorm and ReLU.
        normalised: Whether it has the BatchNorm.
    """

    def __init__(self, in_channels: int, width: int, order: str, normalised: bool = True) -> None:
        super().__init__()
        norm = nn.BatchNorm2d(width) if normalised else nn.Identity()
        self.add_module("conv", conv(in_channels, width))
        if order == "release":
            self.add_module("activation", nn.LeakyReLU(LEAK, inplace=True))
            self.add_module("norm", norm)
        else:
            self.add_module("norm", norm)
            self.add_module("activation", nn.ReLU(inplace=True))


class Concatenate(nn.Module):
    """y = [a, b, ...] along the channels, for a convolution to read."""

    def forward(self, *parts: Tensor) -> Tensor:
        return torch.cat(parts, dim=1)


class Modulate(nn.Module):
    """y = x * scale + shift, where `scale` and `shift` are (N, C, 1, 1)."""

    def forward(self, features: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        return features * scale + shift


class AddBlocks(nn.Module):
    """y = x + pixel_shuffle(blocks): an (N, C, H, W) image plus (N, 4C, H/2, W/2) values, four for each 2x2 block."""

    def forward(self, image: Tensor, blocks: Tensor) -> Tensor:
        if not torch.onnx.is_in_onnx_export():
            return image + F.pixel_shuffle(blocks, 2)
        # The same shuffle, one axis at a time, which ONNX Runtime does over twice as fast.
        height, width = blocks.shape[2:]
        wide_rows = blocks.reshape(-1, 2, height * width).mT.reshape(-1, 2, height, 2 * width)
        shuffled = wide_rows.transpose(1, 2).reshape(-1, image.shape[1], 2 * height, 2 * width)
        return image + shuffled


class ColourMap(nn.Module):
    """y = M x + b at each pixel, where `colour` is (N, 12, 1, 1): the 3x3 matrix M by rows, then b."""

    def forward(self, image: Tensor, colour: Tensor) -> Tensor:
        matrix, offset = colour.flatten(2).split([9, 3], dim=1)
        pixels = image.flatten(2)
        return torch.baddbmm(offset, matrix.reshape(-1, 3, 3), pixels).view(image.shape)
