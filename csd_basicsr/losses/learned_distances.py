"""torchmetrics' LPIPS and DISTS, on the VGG-16 that the perceptual loss uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torch import nn

from csd_basicsr.errors import CSDError
from csd_basicsr.losses.vgg import load_vgg16

SMALLEST_SIDE = 32


def lpips_network(backbone: str, vgg_weights: str | None) -> nn.Module:
    from torchmetrics.image.lpip import LearnedPerceptualImagePatchSimilarity

    with _our_vgg("torchvision.models.vgg16", vgg_weights):
        return LearnedPerceptualImagePatchSimilarity(net_type=backbone).net  # type: ignore[arg-type]


def dists_network(vgg_weights: str | None) -> nn.Module:
    from torchmetrics.functional.image.dists import DISTSNetwork

    with _our_vgg("torchmetrics.functional.image.dists.vgg16", vgg_weights):
        return DISTSNetwork().requires_grad_(False).eval()


@contextmanager
def _our_vgg(builder: str, file: str | None) -> Iterator[None]:
    """The library would download the same weights a second time, and takes no local file."""

    def vgg16(**_weights: Any) -> Any:
        return SimpleNamespace(features=load_vgg16(file))

    try:
        with patch(builder, vgg16), torch.random.fork_rng(devices=[]):  # a metric must not change a run's weights
            yield
    except OSError as error:
        raise CSDError(f"torchvision could not download the backbone: {error}") from error
