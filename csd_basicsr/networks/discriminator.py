"""CSDGAN's discriminator. The global one and the local one have the same layers."""

from itertools import pairwise

from torch import Tensor, nn

from csd_basicsr.networks.layers import LEAK, initialise

KERNEL = 4
STRIDES = (2, 2, 2, 1)


class CSDPatchDiscriminator(nn.Module):
    """A PatchGAN without normalisation, which gives an (N, 1, h, w) map of scores for RGB images in 0..1.

    Args:
        width: The number of channels after the first convolution. Each of the next three doubles it.
    """

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        channels = [3, width, 2 * width, 4 * width, 8 * width]
        self.layers = nn.Sequential()
        for (in_channels, out_channels), stride in zip(pairwise(channels), STRIDES, strict=True):
            self.layers.append(nn.Conv2d(in_channels, out_channels, KERNEL, stride, padding=2))
            self.layers.append(nn.LeakyReLU(LEAK, inplace=True))
        self.layers.append(nn.Conv2d(channels[-1], 1, KERNEL, padding=2))
        initialise(self)

    def forward(self, image: Tensor) -> Tensor:
        return self.layers(2 * image - 1).float()
