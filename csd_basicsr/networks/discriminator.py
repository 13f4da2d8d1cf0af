from itertools import pairwise

from torch import Tensor, nn

from csd_basicsr.networks.layers import LEAK, initialise


class CSDPatchDiscriminator(nn.Module):
    """A PatchGAN without normalisation: RGB images of any size in 0..1 -> an (N, 1, h, w) map of scores."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for channels, stride in zip(pairwise([3, width, 2 * width, 4 * width, 8 * width]), (2, 2, 2, 1), strict=True):
            self.layers.extend([nn.Conv2d(*channels, 4, stride, padding=2), nn.LeakyReLU(LEAK, inplace=True)])
        self.layers.append(nn.Conv2d(8 * width, 1, 4, padding=2))
        initialise(self)

    def forward(self, image: Tensor) -> Tensor:
        return self.layers(2 * image - 1).float()
