"""Pictures of what a CSD network sees and makes."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from basicsr.utils import imwrite, tensor2img
from torch import Tensor, nn

from csd_basicsr.host.scorecard import named_batches

PANEL_HEIGHT = 128


@torch.no_grad()
def decomposed(network: nn.Module, image: Tensor) -> dict[str, Tensor]:
    """(1, 3, H, W) pictures in 0..1, from the input to the result."""
    was_training = network.training
    parts = network.eval()(image.to(next(network.parameters()).device), decompose=True)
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
    """With the 1st and the 99th percentile at 0 and 1."""
    flat = values.flatten()
    low, high = (flat.kthvalue(1 + int(share * (len(flat) - 1))).values for share in (0.01, 0.99))
    return (values - low) / (high - low).clamp_min(1e-12)


def panel(network: nn.Module, loader: Any) -> Tensor:
    """The first image's pictures, small and side by side."""
    image = loader.dataset[0]["lq"][None]
    size = PANEL_HEIGHT, max(PANEL_HEIGHT * image.shape[3] // image.shape[2], 1)
    return torch.cat([F.adaptive_avg_pool2d(part[0], size) for part in decomposed(network, image).values()], dim=2)


def save_all(network: nn.Module, loader: Any, folder: Path) -> None:
    for name, batch in named_batches(loader):
        for part, picture in decomposed(network, batch["lq"]).items():
            imwrite(tensor2img(picture), str(folder / f"{name}_{part}.png"))
