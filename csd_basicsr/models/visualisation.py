"""Pictures of what a CSD network sees and makes."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from basicsr.utils import imwrite, tensor2img
from torch import Tensor, nn
from torch.utils.data import DataLoader

from csd_basicsr.host.scorecard import named_batches

PANEL_HEIGHT = 128


@torch.no_grad()
def decomposed(network: nn.Module, image: Tensor) -> dict[str, Tensor]:
    """Return each step from the input to the result by name, as a (1, 3, H, W) picture in 0..1."""
    device = next(network.parameters()).device
    was_training = network.training
    parts = network.eval()(image.to(device), decompose=True)
    network.train(was_training)
    channel = int(parts.divided[0].var(dim=(1, 2), correction=0).argmax())  # the one with the most to show
    pictures = {
        "input": image,
        "guidance": None if parts.guidance is None else _stretched(parts.guidance),
        "illumination": parts.illumination,
        "reflectance": (parts.reflectance + 1) / 2,
        "feature_before": _stretched(parts.undivided[:, [channel]]),
        "feature_after": _stretched(parts.divided[:, [channel]]),
        "result": parts.enhanced,
    }
    return {name: part.cpu().expand(1, 3, -1, -1).clamp(0, 1) for name, part in pictures.items() if part is not None}


def _stretched(values: Tensor) -> Tensor:
    """Scale the values so that their 1st and 99th percentiles are 0 and 1."""
    low = _quantile(values, 0.01)
    high = _quantile(values, 0.99)
    return (values - low) / (high - low).clamp_min(1e-12)


def _quantile(values: Tensor, share: float) -> Tensor:
    rank = 1 + int(share * (values.numel() - 1))
    return values.flatten().kthvalue(rank).values  # `torch.quantile` refuses a large picture


def panel(network: nn.Module, loader: DataLoader[Any]) -> Tensor:
    """Return the first image's pictures, small and side by side, for TensorBoard."""
    image = loader.dataset[0]["lq"][None]
    height, width = image.shape[2:]
    size = PANEL_HEIGHT, max(PANEL_HEIGHT * width // height, 1)
    small = [F.adaptive_avg_pool2d(picture[0], size) for picture in decomposed(network, image).values()]
    return torch.cat(small, dim=2)


def save_all(network: nn.Module, loader: DataLoader[Any], folder: Path) -> None:
    """Write every image's pictures, as `<image>_<part>.png`."""
    for name, batch in named_batches(loader):
        for part, picture in decomposed(network, batch["lq"]).items():
            imwrite(tensor2img(picture), str(folder / f"{name}_{part}.png"))
