"""Judging a photo's exposure from a thumbnail of all of it, so that its size, crops and tiles do not matter."""

from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

THUMBNAIL_SIDE = 48
BLACK = 1 / 255  # added before a logarithm
WELL_LIT = 0.45  # the mean brightest channel that an untrained meter aims for
HISTOGRAM_STEPS = 16
SUREST = 7  # as a logit


def cell_shares(length: int, like: Tensor) -> Tensor:
    """(THUMBNAIL_SIDE, length): how much each pixel of a row or column counts towards each cell of the thumbnail."""
    pixel_edges = torch.arange(length + 1, device=like.device) * THUMBNAIL_SIDE
    cell_starts = torch.arange(THUMBNAIL_SIDE, device=like.device)[:, None] * length
    covered = ((pixel_edges - cell_starts).to(like.dtype) / length).clamp(0, 1)
    return covered[:, 1:] - covered[:, :-1]


def to_thumbnail(image: Tensor) -> Tensor:
    """The mean of each cell: (..., H, W) -> (..., 48, 48)."""
    with torch.autocast(image.device.type, enabled=False):
        return cell_shares(image.shape[-2], image) @ image @ cell_shares(image.shape[-1], image).T


def brightest_channel(image: Tensor) -> Tensor:
    """(N, 3, H, W) -> (N, 1, H, W) in 0..1."""
    red, green, blue = image.split(1, dim=1)
    return red.maximum(green).maximum(blue).clamp_(0, 1)


class Exposure(NamedTuple):
    """All that FastCSDNet knows of the photo as a whole. Each field has the shape (N, C, 1, 1)."""

    need: Tensor  # 0 leaves the photo exactly as it is, 1 is the full treatment
    shadow_light: Tensor  # the logarithm of the illumination of the darkest pixels
    bend: Tensor  # how early the gain falls off towards white
    colour: Tensor  # a 3x3 matrix and three offsets
    style: Tensor  # steers the two streams, such as how much they denoise


class Meter(nn.Module):
    """Reads a thumbnail's layout with convolutions, and its tones from a histogram and a few statistics.

    In training, `dropout` hides that share of the layout, which would otherwise identify each photo.
    """

    levels: Tensor

    def __init__(self, styles: int, dropout: float) -> None:
        super().__init__()
        widths, hidden = (4, 16, 32, 48, 64), 128
        self.layout = nn.ModuleList(nn.Conv2d(*step, 3, stride=2, padding=1) for step in pairwise(widths))
        self.dropout = dropout
        self.register_buffer("levels", torch.linspace(0.05, 0.95, HISTOGRAM_STEPS)[:, None], persistent=False)
        self.sizes = [1, 1, 1, 12, styles]
        self.judge = nn.Sequential(
            nn.Linear(2 * widths[-1] + 3 * HISTOGRAM_STEPS + 4 * 3 + 1, hidden),
            nn.SiLU(),
            nn.Linear(hidden, hidden),
            nn.SiLU(),
            last := nn.Linear(hidden, sum(self.sizes)),
        )
        for conv in self.layout:
            nn.init.kaiming_normal_(conv.weight)  # type: ignore[arg-type]
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)

    def forward(self, thumbnail: Tensor) -> Exposure:
        with torch.autocast(thumbnail.device.type, enabled=False):
            thumbnail = thumbnail.clamp(0, 1).contiguous()
            peak = brightest_channel(thumbnail)
            level = peak.mean(dim=(2, 3), keepdim=True) + BLACK
            # Relative to its own level, a scene looks the same at every exposure.
            relative = torch.cat([thumbnail, peak], dim=1)
            relative = relative / (relative + level)
            cues = [self._layout(relative), self._histogram(thumbnail, peak, relative), _statistics(thumbnail, level)]
            verdict = self.judge(torch.cat(cues, dim=1))[..., None, None]
            need, aim, bend, colour, style = verdict.split(self.sizes, dim=1)
            # Bounded, since a verdict that is sure beyond this can no longer be corrected by training.
            need = (SUREST * ((2 * need + 2) / SUREST).tanh()).sigmoid()
            need = need * (level / BLACK - 1.25).clamp(0, 1)  # below one grey level there is no picture to bring out
            shadow_light = need * ((level / WELL_LIT).log() + aim / 2)
            return Exposure(need, shadow_light, need * F.softplus(2 * bend - 2), colour / 4, style)

    def _layout(self, relative: Tensor) -> Tensor:
        features = (4 * relative - 2).contiguous(memory_format=torch.channels_last)
        for conv in self.layout:
            features = F.leaky_relu(conv(features), 0.2)
        return F.dropout(
            torch.cat([features.mean(dim=(2, 3)), features.amax(dim=(2, 3))], 1), self.dropout, self.training
        )

    def _histogram(self, thumbnail: Tensor, peak: Tensor, relative: Tensor) -> Tensor:
        """The share of the photo above each level of brightness, of relative brightness and of saturation."""
        saturation = 1 - thumbnail.amin(dim=1, keepdim=True) / (peak + BLACK)
        tones = F.avg_pool2d(torch.cat([peak.sqrt(), relative[:, 3:], saturation], dim=1), 2).flatten(2)[:, :, None]
        above = (tones - self.levels).mul_(2 * HISTOGRAM_STEPS).sigmoid_().mean(dim=3)
        return 4 * above.flatten(1) - 2


def _statistics(thumbnail: Tensor, level: Tensor) -> Tensor:
    """The level, and each channel's darkest, mean, root-mean-square and brightest value against it; as logarithms."""
    values, level = thumbnail.flatten(2) + BLACK, level.flatten(1)
    each = [values.amin(dim=2), values.mean(dim=2), values.square().mean(dim=2).sqrt(), values.amax(dim=2)]
    return torch.cat([level.log() + 2, 2 * (torch.cat(each, dim=1) / level).log()], dim=1)
