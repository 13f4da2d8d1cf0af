"""FastCSDNet's exposure meter. It reads a thumbnail of the whole photo, so that size, crops and tiles do not matter."""

from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csd_basicsr.networks.guidance import brightest_channel
from csd_basicsr.networks.layers import LEAK, conv

GREY_LEVEL = 1 / 255
WELL_LIT = 0.45  # the mean brightest channel that an untrained meter aims for
NO_PICTURE = 1.25  # a level, in grey levels, below which there is nothing to bring out
MAX_LOGIT = 7  # training can no longer correct a sigmoid that is saturated beyond this

LAYOUT_WIDTHS = (4, 16, 32, 48, 64)  # from R, G, B and the brightest of them
HISTOGRAMS = 3  # of brightness, relative brightness and saturation
HISTOGRAM_STEPS = 16
STATISTICS = 1 + 4 * 3  # the level, and four values for each colour
HIDDEN_WIDTH = 128
COLOUR_VALUES = 12


class Reading(NamedTuple):
    """What the meter makes of a photo. Each field is (N, C, 1, 1), and side by side they are the network's context."""

    need: Tensor  # 0 leaves the photo as it is, and 1 is the full treatment
    log_shadow: Tensor  # the logarithm of the darkest pixels' illumination
    bend: Tensor  # how early the gain falls off towards white
    colour: Tensor  # a 3x3 matrix and three offsets
    style: Tensor  # steers the rest of the network, such as how much it denoises

    @classmethod
    def split(cls, context: Tensor, style_size: int) -> Reading:
        return cls(*context.split([1, 1, 1, COLOUR_VALUES, style_size], dim=1))


class Meter(nn.Module):
    """Reads a thumbnail's layout with convolutions, and its tones from histograms and a few statistics.

    A perceptron turns those into the numbers n, a, b, c and s. With `level` the photo's mean brightest channel:

        need       = sigmoid(2n + 2)
        log_shadow = need (log(level / WELL_LIT) + a / 2)
        bend       = need softplus(2b - 2)
        colour     = c / 4
        style      = s

    The other factors of 2 and 4 only bring inputs to about -2..2, and set the untrained meter's start and pace.

    Args:
        style_size: The number of values in `style`.
        dropout: The share of the layout that is hidden in training, where it would identify each photo.
    """

    levels: Tensor

    def __init__(self, style_size: int, dropout: float) -> None:
        super().__init__()
        self.style_size = style_size
        self.layout = nn.ModuleList(conv(before, after, stride=2) for before, after in pairwise(LAYOUT_WIDTHS))
        self.dropout = nn.Dropout(dropout)
        self.register_buffer("levels", torch.linspace(0.05, 0.95, HISTOGRAM_STEPS)[:, None], persistent=False)

        cue_size = 2 * LAYOUT_WIDTHS[-1] + HISTOGRAMS * HISTOGRAM_STEPS + STATISTICS
        self.judge = nn.Sequential(  # the perceptron; checkpoints know it by this name
            nn.Linear(cue_size, HIDDEN_WIDTH),
            nn.SiLU(),
            nn.Linear(HIDDEN_WIDTH, HIDDEN_WIDTH),
            nn.SiLU(),
            nn.Linear(HIDDEN_WIDTH, 3 + COLOUR_VALUES + style_size),
        )
        for layer in self.layout:
            nn.init.kaiming_normal_(layer.weight)  # type: ignore[arg-type]
        for parameter in self.judge[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, thumbnail: Tensor) -> Tensor:
        """Return the fields of a `Reading` side by side: (N, 3, 48, 48) -> (N, C, 1, 1)."""
        thumbnail = thumbnail.clamp(0, 1)
        peak = brightest_channel(thumbnail)
        level = peak.mean(dim=(2, 3), keepdim=True) + GREY_LEVEL
        # Relative to its own level, a scene looks the same at every exposure.
        channels = torch.cat([thumbnail, peak], dim=1)
        relative = channels / (channels + level)

        layout = self._layout(relative)
        histograms = self._histograms(thumbnail, peak, relative_peak=relative[:, 3:])
        cues = torch.cat([layout, histograms, _statistics(thumbnail, level)], dim=1)
        raw = Reading.split(self.judge(cues)[..., None, None], self.style_size)

        logit = MAX_LOGIT * ((2 * raw.need + 2) / MAX_LOGIT).tanh()
        has_picture = (level / GREY_LEVEL - NO_PICTURE).clamp(0, 1)
        need = logit.sigmoid() * has_picture
        reading = Reading(
            need=need,
            log_shadow=need * ((level / WELL_LIT).log() + raw.log_shadow / 2),
            bend=need * F.softplus(2 * raw.bend - 2),
            colour=raw.colour / 4,
            style=raw.style,
        )
        return torch.cat(list(reading), dim=1)

    def _layout(self, relative: Tensor) -> Tensor:
        """Return the mean and the maximum of each feature that the convolutions find."""
        features = 4 * relative - 2
        for layer in self.layout:
            features = F.leaky_relu(layer(features), LEAK)
        pooled = torch.cat([features.mean(dim=(2, 3)), features.amax(dim=(2, 3))], dim=1)
        return self.dropout(pooled)

    def _histograms(self, thumbnail: Tensor, peak: Tensor, relative_peak: Tensor) -> Tensor:
        """Return the share of the photo above each level of brightness, of relative brightness and of saturation."""
        saturation = 1 - thumbnail.amin(dim=1, keepdim=True) / (peak + GREY_LEVEL)
        tones = torch.cat([peak.sqrt(), relative_peak, saturation], dim=1)
        tones = F.avg_pool2d(tones, 2).flatten(2)[:, :, None]  # (N, 3, 1, cells), against levels of (steps, 1)
        is_above = (2 * HISTOGRAM_STEPS * (tones - self.levels)).sigmoid()  # a soft comparison, which has a gradient
        shares = is_above.mean(dim=3).flatten(1)
        return 4 * shares - 2


def _statistics(thumbnail: Tensor, level: Tensor) -> Tensor:
    """Return the logarithm of the level, and of four statistics of each colour relative to that level."""
    values = thumbnail.flatten(2) + GREY_LEVEL
    level = level.flatten(1)
    darkest = values.amin(dim=2)
    mean = values.mean(dim=2)
    root_mean_square = values.square().mean(dim=2).sqrt()
    brightest = values.amax(dim=2)
    relative = torch.cat([darkest, mean, root_mean_square, brightest], dim=1) / level
    return torch.cat([level.log() + 2, 2 * relative.log()], dim=1)


def without_glare(thumbnail: Tensor, side: int, ratio: float) -> Tensor:
    """Dim what is narrower than `side` cells, such as a lamp or a time stamp, to `ratio` times its surroundings."""
    peak = brightest_channel(thumbnail) + GREY_LEVEL
    # A morphological opening removes the narrow bright things.
    eroded = -_largest_nearby(-peak, side)
    surroundings = _largest_nearby(eroded, side)
    return thumbnail * (ratio * surroundings / peak).clamp(max=1)


def _largest_nearby(values: Tensor, side: int) -> Tensor:
    """Return the maximum over a square around each cell, taken one axis at a time, which is faster."""
    values = F.max_pool2d(values, (side, 1), stride=1, padding=(side // 2, 0))
    return F.max_pool2d(values, (1, side), stride=1, padding=(0, side // 2))
