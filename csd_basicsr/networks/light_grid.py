"""FastCSDNet's local light: a bilateral grid, read from the photo's thumbnail and sliced by each pixel's brightness."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csd_basicsr.networks.guidance import brightest_channel
from csd_basicsr.networks.layers import LEAK, add_style, bilinear, conv
from csd_basicsr.networks.meter import GREY_LEVEL

LARGEST_LOGARITHM = 3  # a step of 4 could put two tones in the wrong order


class LightGrid(nn.Module):
    """Each of 24x24 cells has one light for its darker pixels and one for its lighter ones. At a pixel of brightness p:

        factor = exp(dark + step p^2 / (p^2 + threshold^2))

    The three maps are smooth and p is not, so the factor jumps at the photo's own edges and leaves no halo.

    Args:
        width: The number of channels in the small U-Net that makes the three maps.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.to_cells = conv(3, width, 4, stride=2)
        self.to_regions = conv(width, 2 * width, stride=2)
        self.at_regions = conv(2 * width, width)
        self.upsample = bilinear()
        self.head = conv(width, 3)
        for layer in (self.to_cells, self.to_regions):
            nn.init.kaiming_normal_(layer.weight)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(
        self, squared_peak: Tensor, thumbnail: Tensor, place: Tensor, need: Tensor, shadow: Tensor, style: Tensor
    ) -> Tensor:
        """Return the factor on the squared illumination, (N, 1, H, W).

        Args:
            squared_peak: p^2 for each pixel of the image, (N, 1, H, W).
            thumbnail: The whole photo's, as in a `View`.
            place: Where the image lies in the photo, as in a `View`.
            need: From the meter's `Reading`.
            shadow: The illumination of the photo's darkest pixels.
            style: The grid's part of the meter's style.
        """
        cells = self._cells(thumbnail, need, shadow, style)

        top, left, height, width = place.split(1, dim=1)
        row_weights = _spline_weights(top, height, squared_peak.shape[2], cells.shape[2])
        column_weights = _spline_weights(left, width, squared_peak.shape[3], cells.shape[3])
        maps = row_weights @ (cells @ column_weights.mT)  # the cells, interpolated to the image's pixels
        dark, step, squared_threshold = maps.split(1, dim=1)

        # dark + step p^2 / (p^2 + threshold^2), with the sum and the division in one pass
        logarithm = dark.addcdiv(step * squared_peak, squared_threshold + squared_peak)
        return logarithm.exp_()

    def _cells(self, thumbnail: Tensor, need: Tensor, shadow: Tensor, style: Tensor) -> Tensor:
        """Return dark, step and the squared threshold for each cell, as (N, 3, 24, 24)."""
        peak = brightest_channel(thumbnail) + GREY_LEVEL
        grey = thumbnail.clamp(0, 1).mean(dim=1, keepdim=True) + GREY_LEVEL
        cues = torch.cat([(peak / shadow).log() + 1, (grey / shadow).log() + 1, 4 * peak - 1], dim=1)

        cells = F.leaky_relu(add_style(self.to_cells(cues), style), LEAK)
        regions = F.leaky_relu(self.to_regions(cells), LEAK)
        regions = self.at_regions(regions)
        features = F.leaky_relu(self.upsample(regions) + cells, LEAK)
        logarithms = LARGEST_LOGARITHM * (self.head(features) / LARGEST_LOGARITHM).tanh()

        middle, step, threshold_shift = logarithms.split(1, dim=1)
        dark = middle - step / 2
        squared_threshold = F.avg_pool2d(peak, 2) ** 2 * threshold_shift.exp()  # it starts at the cell's brightness
        return torch.cat([need * dark, need * step, squared_threshold], dim=1)


def _spline_weights(start: Tensor, extent: Tensor, pixels: int, cells: int) -> Tensor:
    """Return how much each cell counts for each pixel along one axis, as (N, 1, pixels, cells).

    The weights are quadratic B-splines, since straight interpolation would show as creases in a sky.
    """
    pixel_centres = start + extent * (torch.arange(pixels, device=start.device) + 0.5) / pixels
    positions = cells * pixel_centres.clamp(0, 1)[:, None, :, None] - 0.5  # in cells, from the first one's centre
    distance = (positions - torch.arange(cells, device=start.device)).abs()
    weights = (1.5 - distance).relu() ** 2 - 3 * (0.5 - distance).relu() ** 2
    return weights / weights.sum(dim=3, keepdim=True)
