"""LPIPS (Zhang et al., 2018) and DISTS (Ding et al., 2020): distances between two pictures' deep features."""

import math
from functools import cache
from threading import Lock
from typing import Any, Literal

import numpy as np
import torch
from torch import nn

from csd_basicsr.errors import CSDError
from csd_basicsr.host.metric_traits import MetricTraits, register_metric
from csd_basicsr.host.options.values import ExistingPath
from csd_basicsr.losses.learned_distances import SMALLEST_SIDE, dists_network, lpips_network
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.tuning.precision import without_tf32

BACKBONES = {"vgg": "VGG-16", "alex": "AlexNet"}
WHOLE = "by torchmetrics, on whole RGB images, clamped and rounded to 8 bits, mean over images"
MOST_PIXELS = 9_000_000  # one of VGG-16's first feature maps then has 2.3 GB, and several are held
_ONE_AT_A_TIME = Lock()  # each uses every core


@cache
def _network(kind: str, backbone: Literal["vgg", "alex"], vgg_weights: str | None) -> nn.Module:
    network = lpips_network(backbone, vgg_weights) if kind == "csd_lpips" else dists_network(vgg_weights)
    device = "cuda" if torch.cuda.is_initialized() else "cpu"  # where the run is
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _load(options: dict[str, Any]) -> nn.Module:
    return _network(options["type"], options.get("backbone", "vgg"), options.get("vgg_weights"))


def _traits(title: str) -> MetricTraits:
    return MetricTraits(
        better="lower",
        needs_reference=True,
        convention=lambda options: f"{title} on torchvision's {BACKBONES[options.get('backbone', 'vgg')]}, {WHOLE}",
        load=_load,
    )


@register_metric(_traits("LPIPS 0.1"))
def csd_lpips(
    img: Pixels, img2: Pixels, backbone: Literal["vgg", "alex"] = "vgg", vgg_weights: ExistingPath | None = None
) -> float:
    return _distance(_network("csd_lpips", backbone, vgg_weights), img, img2, normalize=True)


@register_metric(_traits("DISTS"))
def csd_dists(img: Pixels, img2: Pixels, vgg_weights: ExistingPath | None = None) -> float:
    return _distance(_network("csd_dists", "vgg", vgg_weights), img, img2)


@torch.no_grad()
def _distance(network: nn.Module, *pictures: Pixels, **arguments: Any) -> float:
    height, width = pictures[0].shape[:2]
    if height * width > MOST_PIXELS:
        raise CSDError(f"LPIPS and DISTS take up to {MOST_PIXELS // 10**6} megapixels, not {width}x{height}")
    if min(height, width) < SMALLEST_SIDE:
        return math.nan
    device = next(network.parameters()).device
    rgb = (torch.from_numpy(np.atleast_3d(picture)[..., ::-1] / np.float32(255)).to(device) for picture in pictures)
    with _ONE_AT_A_TIME, without_tf32():
        return float(network(*(each.permute(2, 0, 1).expand(1, 3, -1, -1) for each in rgb), **arguments))
