"""Judging a photo's exposure from a thumbnail of all of it, so that its size, crops and tiles do not matter."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csd_basicsr.networks.guidance import brightest_channel
from csd_basicsr.networks.layers import LEAK, conv

GREY_LEVEL = 1 / 255
WELL_LIT = 0.45  # the mean brightest channel that an untrained meter aims for
HISTOGRAM_STEPS = 16
MAX_LOGIT = 7  # training can no longer correct a sigmoid that is saturated beyond this
NO_PICTURE = 1.25  # a level, in grey levels, below which there is nothing to bring out
EXPOSURE_SIZES = [1, 1, 1, 12]  # need, shadow light, bend and colour


class Meter(nn.Module):
    """Reads a thumbnail's layout with convolutions, and its tones from a histogram and a few statistics.

    With `level` the mean brightest channel and n, a, b, c, s the outputs of a perceptron, it gives, side by side:

        need         = sigmoid(2n + 2)                       0 leaves the photo as it is, 1 is the full treatment
        shadow light = need (log(level / WELL_LIT) + a / 2)  the logarithm of the darkest pixels' illumination
        bend         = need softplus(2b - 2)                 how early the gain falls off towards white
        colour       = c / 4                                 a 3x3 matrix and three offsets
        style        = s                                     steers the two streams, such as how much they denoise

    The other factors of 2 and 4 only bring inputs to about -2..2, and set the untrained meter's pace and start.
    In training, `dropout` hides that share of the layout, which would otherwise identify each photo.
    """

    levels: Tensor

    def __init__(self, styles: int, dropout: float) -> None:
        super().__init__()
        widths, hidden, statistics = (4, 16, 32, 48, 64), 128, 1 + 4 * 3
        self.layout = nn.ModuleList(conv(*step, stride=2) for step in pairwise(widths))
        self.dropout, self.sizes = nn.Dropout(dropout), [*EXPOSURE_SIZES, styles]
        self.register_buffer("levels", torch.linspace(0.05, 0.95, HISTOGRAM_STEPS)[:, None], persistent=False)
        first = nn.Linear(2 * widths[-1] + 3 * HISTOGRAM_STEPS + statistics, hidden)
        middle, last = nn.Linear(hidden, hidden), nn.Linear(hidden, sum(self.sizes))
        self.judge = nn.Sequential(first, nn.SiLU(), middle, nn.SiLU(), last)  # checkpoints know it by this name
        for layer in self.layout:
            nn.init.kaiming_normal_(layer.weight)  # type: ignore[arg-type]
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)

    def forward(self, thumbnail: Tensor) -> Tensor:
        thumbnail = thumbnail.clamp(0, 1)
        peak = brightest_channel(thumbnail)
        level = peak.mean(dim=(2, 3), keepdim=True) + GREY_LEVEL
        # Relative to its own level, a scene looks the same at every exposure.
        relative = torch.cat([thumbnail, peak], dim=1)
        relative = relative / (relative + level)
        cues = [self._layout(relative), self._histogram(thumbnail, peak, relative), _statistics(thumbnail, level)]
        need, aim, bend, colour, style = self.judge(torch.cat(cues, dim=1))[..., None, None].split(self.sizes, dim=1)
        need = (MAX_LOGIT * ((2 * need + 2) / MAX_LOGIT).tanh()).sigmoid()
        need = need * (level / GREY_LEVEL - NO_PICTURE).clamp(0, 1)
        shadow_light = need * ((level / WELL_LIT).log() + aim / 2)
        return torch.cat([need, shadow_light, need * F.softplus(2 * bend - 2), colour / 4, style], dim=1)

    def _layout(self, relative: Tensor) -> Tensor:
        features = 4 * relative - 2
        for layer in self.layout:
            features = F.leaky_relu(layer(features), LEAK)
        return self.dropout(torch.cat([features.mean(dim=(2, 3)), features.amax(dim=(2, 3))], dim=1))

    def _histogram(self, thumbnail: Tensor, peak: Tensor, relative: Tensor) -> Tensor:
        """The share of the photo above each level of brightness, of relative brightness and of saturation."""
        saturation = 1 - thumbnail.amin(dim=1, keepdim=True) / (peak + GREY_LEVEL)
        tones = F.avg_pool2d(torch.cat([peak.sqrt(), relative[:, 3:], saturation], dim=1), 2).flatten(2)[:, :, None]
        above = (2 * HISTOGRAM_STEPS * (tones - self.levels)).sigmoid().mean(dim=3)
        return 4 * above.flatten(1) - 2


def without_glare(thumbnail: Tensor, side: int, ratio: float) -> Tensor:
    """What is narrower than `side` cells, such as a lamp or a stamp, gets at most `ratio` times its surroundings."""
    peak = brightest_channel(thumbnail) + GREY_LEVEL
    surroundings = _largest_nearby(-_largest_nearby(-peak, side), side)
    return thumbnail * (ratio * surroundings / peak).clamp(max=1)


def _largest_nearby(values: Tensor, side: int) -> Tensor:
    for window, padding in (((side, 1), (side // 2, 0)), ((1, side), (0, side // 2))):
        values = F.max_pool2d(values, window, 1, padding)
    return values


def _statistics(thumbnail: Tensor, level: Tensor) -> Tensor:
    """The level, and each channel's darkest, mean, root-mean-square and brightest value against it; as logarithms."""
    values, level = thumbnail.flatten(2) + GREY_LEVEL, level.flatten(1)
    each = [values.amin(dim=2), values.mean(dim=2), values.square().mean(dim=2).sqrt(), values.amax(dim=2)]
    return torch.cat([level.log() + 2, 2 * (torch.cat(each, dim=1) / level).log()], dim=1)
