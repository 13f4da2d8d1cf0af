"""Another library's network leaves no seam, however far it sees."""

import numpy as np
import pytest
import torch
from support import scene
from torch import nn

from csd_basicsr import Enhancer
from csd_basicsr.foreign.reach import measured_reach


class BoxBlur(nn.Module):
    def __init__(self, reach):
        super().__init__()
        self.reach = reach

    def forward(self, image):
        return nn.functional.avg_pool2d(image, (1, 2 * self.reach + 1), stride=1, padding=(0, self.reach))


class AutoExposure(nn.Module):
    def forward(self, image):
        return image * 0.4 / (image.mean() + 0.01)


@pytest.mark.parametrize(
    ("network", "scale", "expected"),
    [
        (nn.Identity(), 1, 0),
        (BoxBlur(100), 1, 100),
        (nn.Sequential(BoxBlur(7), nn.Upsample(scale_factor=2)), 2, 7),
        (AutoExposure(), 1, None),
    ],
)
def test_the_reach_is_measured(network, scale, expected):
    assert measured_reach(network, scale, torch.device("cpu")) == expected


@pytest.mark.parametrize("network", [BoxBlur(120), AutoExposure()], ids=["far", "whole picture"])
def test_default_tiles_leave_no_seam(network):
    shading = np.linspace(0.1, 1, 1500)[:, None]
    photo = (scene(0, (300, 1500)) * shading).astype(np.uint8)
    tiled = Enhancer(network, full_precision=True)(photo)
    whole = Enhancer(network, full_precision=True, tile=1500)(photo)
    assert np.abs(tiled.astype(int) - whole).max() <= 1
