"""LPIPS (Zhang et al., 2018) and DISTS (Ding et al., 2020): distances between two pictures' deep features."""

import math
from functools import cache
from threading import Lock
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.host.metric_traits import MetricTraits, register_metric
from csd_basicsr.host.options.values import ExistingPath
from csd_basicsr.losses.learned_distances import SMALLEST_SIDE, dists_network, lpips_network
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.tuning.precision import without_tf32

BACKBONES = {"vgg": "VGG-16", "alex": "AlexNet"}
CONVENTION = "by torchmetrics, on whole RGB images, clamped and rounded to 8 bits, mean over images"
MAX_PIXELS = 9_000_000  # one of VGG-16's first feature maps then has 2.3 GB, and several are held
_ONE_AT_A_TIME = Lock()  # each distance uses every core


@cache
def _network(kind: str, backbone: Literal["vgg", "alex"], vgg_weights: str | None) -> nn.Module:
    """Return the network of the metric `kind`, which is loaded only once."""
    network = lpips_network(backbone, vgg_weights) if kind == "csd_lpips" else dists_network(vgg_weights)
    device = "cuda" if torch.cuda.is_initialized() else "cpu"  # use a GPU only if the run does
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _load(options: dict[str, Any]) -> nn.Module:
    """Load a metric's network ahead of its first use, so that missing weights stop a run at its start."""
    return _network(options["type"], options.get("backbone", "vgg"), options.get("vgg_weights"))


def _traits(title: str) -> MetricTraits:
    def convention(options: dict[str, Any]) -> str:
        backbone = BACKBONES[options.get("backbone", "vgg")]
        return f"{title} on torchvision's {backbone}, {CONVENTION}"

    return MetricTraits(better="lower", needs_reference=True, convention=convention, load=_load)


@register_metric(_traits("LPIPS 0.1"))
def csd_lpips(
    img: Pixels, img2: Pixels, backbone: Literal["vgg", "alex"] = "vgg", vgg_weights: ExistingPath | None = None
) -> float:
    """Return the LPIPS distance. `vgg_weights` names a local VGG-16, to use in place of a download."""
    network = _network("csd_lpips", backbone, vgg_weights)
    return _distance(network, img, img2, normalize=True)


@register_metric(_traits("DISTS"))
def csd_dists(img: Pixels, img2: Pixels, vgg_weights: ExistingPath | None = None) -> float:
    """Return the DISTS distance. `vgg_weights` names a local VGG-16, to use in place of a download."""
    network = _network("csd_dists", "vgg", vgg_weights)
    return _distance(network, img, img2)


@torch.no_grad()
def _distance(network: nn.Module, result: Pixels, reference: Pixels, **arguments: bool) -> float:
    """Return the network's distance between two pictures, or NaN if they are too small for it."""
    height, width = result.shape[:2]
    if height * width > MAX_PIXELS:
        raise CSDError(f"LPIPS and DISTS take up to {MAX_PIXELS // 10**6} megapixels, not {width}x{height}")
    if min(height, width) < SMALLEST_SIDE:
        return math.nan
    device = next(network.parameters()).device
    with _ONE_AT_A_TIME, without_tf32():
        distance = network(_rgb_tensor(result, device), _rgb_tensor(reference, device), **arguments)
        return float(distance)


def _rgb_tensor(picture: Pixels, device: torch.device) -> Tensor:
    """Turn an 8-bit BGR or grey picture into a 1x3xHxW tensor in 0..1."""
    rgb_or_grey = np.atleast_3d(picture)[..., ::-1] / np.float32(255)
    channels_first = torch.from_numpy(rgb_or_grey).to(device).permute(2, 0, 1)
    return channels_first.expand(1, 3, -1, -1)
