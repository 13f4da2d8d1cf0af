"""Local light: a bilateral grid, read from a thumbnail of the whole photo and sliced by each pixel's brightness."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csd_basicsr.networks.guidance import brightest_channel
from csd_basicsr.networks.layers import LEAK, bilinear, conv, styled
from csd_basicsr.networks.meter import GREY_LEVEL

REACH = 3  # of the logarithms; a step of 4 could put two tones in the wrong order


class LightGrid(nn.Module):
    """Each of 24x24 cells has one light for its darker pixels and one for its lighter ones. At a pixel of brightness p:

        factor = exp(dark + step p^2 / (p^2 + threshold^2))

    The three maps are smooth and p is not, so the factor jumps at the photo's own edges and leaves no halo.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.to_cells, self.to_regions = conv(3, width, 4, stride=2), conv(width, 2 * width, stride=2)
        self.at_regions, self.upsample, self.head = conv(2 * width, width), bilinear(), conv(width, 3)
        for layer in (self.to_cells, self.to_regions):
            nn.init.kaiming_normal_(layer.weight)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(
        self, squared_peak: Tensor, thumbnail: Tensor, place: Tensor, need: Tensor, shadow: Tensor, style: Tensor
    ) -> Tensor:
        """The factor on the squared illumination, (N, 1, H, W), for an image that lies at `place`."""
        top, left, height, width = place.split(1, dim=1)
        cells = self._cells(thumbnail, need, shadow, style)
        rows = _spline_weights(top, height, squared_peak.shape[2], cells.shape[2])
        columns = _spline_weights(left, width, squared_peak.shape[3], cells.shape[3])
        dark, step, threshold = (rows @ (cells @ columns.mT)).split(1, dim=1)
        return dark.addcdiv(step * squared_peak, threshold + squared_peak).exp_()

    def _cells(self, thumbnail: Tensor, need: Tensor, shadow: Tensor, style: Tensor) -> Tensor:
        """(N, 3, 24, 24): dark, step and the squared threshold, which starts at the cell's own brightness."""
        peak = brightest_channel(thumbnail) + GREY_LEVEL
        grey = thumbnail.clamp(0, 1).mean(dim=1, keepdim=True) + GREY_LEVEL
        cues = torch.cat([(peak / shadow).log() + 1, (grey / shadow).log() + 1, 4 * peak - 1], dim=1)
        cells = F.leaky_relu(styled(self.to_cells(cues), style), LEAK)
        regions = self.at_regions(F.leaky_relu(self.to_regions(cells), LEAK))
        features = F.leaky_relu(self.upsample(regions) + cells, LEAK)
        middle, step, shift = (REACH * (self.head(features) / REACH).tanh()).split(1, dim=1)
        return torch.cat([need * (middle - step / 2), need * step, F.avg_pool2d(peak, 2) ** 2 * shift.exp()], dim=1)


def _spline_weights(start: Tensor, extent: Tensor, pixels: int, cells: int) -> Tensor:
    """(N, 1, pixels, cells): quadratic B-splines, since straight interpolation would show as creases in a sky."""
    centres = start + extent * (torch.arange(pixels, device=start.device) + 0.5) / pixels
    distance = (cells * centres.clamp(0, 1)[:, None, :, None] - 0.5 - torch.arange(cells, device=start.device)).abs()
    weights = (1.5 - distance).relu() ** 2 - 3 * (0.5 - distance).relu() ** 2
    return weights / weights.sum(dim=3, keepdim=True)
