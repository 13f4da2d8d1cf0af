"""torchmetrics' LPIPS and DISTS, on the VGG-16 that the perceptual loss uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Literal

import torch
import torchvision.models
from torch import nn

from csd_basicsr.checkpoints.reading import read_saved
from csd_basicsr.errors import CSDError
from csd_basicsr.host.temporary import temporary_attribute
from csd_basicsr.losses.vgg import load_vgg16

SMALLEST_SIDE = 32


def lpips_network(backbone: Literal["vgg", "alex"], vgg_weights: str | None) -> nn.Module:
    from torchmetrics.functional.image.lpips import _NoTrainLpips

    with _our_vgg(torchvision.models, vgg_weights):
        network = _NoTrainLpips(pretrained=False, net=backbone)
    _load_heads(network, f"lpips_models/{backbone}.pth")
    return network


def dists_network(vgg_weights: str | None) -> nn.Module:
    from torchmetrics.functional.image import dists

    with _our_vgg(dists, vgg_weights):
        network = dists.DISTSNetwork(load_weights=False)
    _load_heads(network, "dists_models/weights.pt")
    return network.requires_grad_(False).eval()


def _load_heads(network: nn.Module, name: str) -> None:
    """Load the weights that come with torchmetrics. It cannot do so itself, since they are from before PyTorch 1.6."""
    file = Path(str(files("torchmetrics.functional.image") / name))
    unused = network.load_state_dict(read_saved(file), strict=False).unexpected_keys
    if unused:
        raise CSDError(f"{file} has {unused[0]}, for which this version of torchmetrics has no place.")


@contextmanager
def _our_vgg(module: ModuleType, file: str | None) -> Iterator[None]:
    """Have the module's `vgg16` give ours. It would download the weights a second time, and takes no local file."""

    def vgg16(**_weights: object) -> SimpleNamespace:
        return SimpleNamespace(features=load_vgg16(file))

    try:
        # Building the network draws random numbers, and a metric must not change a run's weights.
        with temporary_attribute(module, "vgg16", vgg16), torch.random.fork_rng(devices=[]):
            yield
    except OSError as error:
        raise CSDError(f"torchvision could not download the backbone: {error}") from error
