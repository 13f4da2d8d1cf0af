"""Running one network over a picture of any size."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from csd_basicsr.inference.pixels import Pixels, store, thumbnail_of, to_rgb
from csd_basicsr.inference.tiling import tiles
from csd_basicsr.networks.chain import ChainStage, CSDChain
from csd_basicsr.networks.exposure import Exposure
from csd_basicsr.networks.fast import FastCSDNet
from csd_basicsr.networks.generator import Generator
from csd_basicsr.networks.precision import mixed_dtype

Steady = Callable[[Exposure, Tensor], Exposure]

FOREIGN_REACH = 64  # a guess: other networks do not say how far they see
LARGEST_ROUNDING = 10 ** (-50 / 10)  # a mean squared error; 50 dB on the probe leaves room for 45 on a photo


def flattened(network: nn.Module) -> list[nn.Module]:
    """Our networks and the stages that wrap others', in the order in which they run."""
    if isinstance(network, CSDChain):
        return [part for stage in network.stages for part in flattened(stage)]
    return flattened(network.network) if isinstance(network, ChainStage) and network.pads_itself else [network]


def _tile_side(network: nn.Module, device: torch.device) -> int:
    """Larger tiles overlap less, and need more memory."""
    if device.type == "cuda":
        return 2048
    if isinstance(network, FastCSDNet):
        return 1100
    return 840 if isinstance(network, Generator) and network.settings.widths[0] <= 16 else 640


class Stage:
    def __init__(self, network: Any, device: torch.device, full_precision: bool, tile: int | None) -> None:
        self.network, self.device = network.to(device, memory_format=torch.channels_last), device
        self.tile = tile or _tile_side(network, device)
        self.reach = network.reach if isinstance(network, Generator) else FOREIGN_REACH
        self.dtype = None if full_precision else mixed_dtype(network, device)
        if self.dtype and not self._tolerates(self.dtype):
            self.dtype = None

    @torch.inference_mode()
    def __call__(self, pixels: Pixels, dtype: np.dtype[Any], steady: Steady | None = None) -> Pixels:
        """(H, W, C) -> the same, perhaps enlarged, of type `dtype`. An alpha channel is left for the caller to fill."""
        height, width, channels = pixels.shape
        context = {}
        if isinstance(self.network, FastCSDNet):
            exposure = self.network.meter(thumbnail := thumbnail_of(pixels, self.device))
            context["exposure"] = steady(exposure, thumbnail) if steady else exposure
        result = None
        for rows, columns in tiles(height, width, self.tile, self.reach, self.network.multiple):
            tile = to_rgb(pixels[rows.read, columns.read], self.device)
            enhanced = self._run(tile, self.dtype, **context)
            scale = enhanced.shape[2] // tile.shape[2]
            if result is None:
                result = np.empty((height * scale, width * scale, channels), dtype)
            kept = enhanced[..., rows.in_tile(scale), columns.in_tile(scale)]
            store(kept, result[rows.in_picture(scale), columns.in_picture(scale)])
            del tile, enhanced, kept  # or they would outlive the next tile's run
        assert result is not None
        return result

    def _run(self, image: Tensor, dtype: torch.dtype | None, **context: Exposure) -> Tensor:
        with torch.autocast(self.device.type, dtype, enabled=dtype is not None):
            return self.network(image, **context).float()

    @torch.inference_mode()
    def _tolerates(self, dtype: torch.dtype) -> bool:
        """Whether these weights give the same picture in `dtype`, on noisy patches from very dark to well lit."""
        random = torch.Generator().manual_seed(0)
        patches = nn.functional.interpolate(torch.rand(3, 3, 4, 4, generator=random), 64, mode="bilinear")
        noise = torch.randn(patches.shape, generator=random) / 255
        probe = (patches * torch.tensor([0.04, 0.2, 1]).view(3, 1, 1, 1) + noise).clamp(0, 1).to(self.device)
        error = self._run(probe, dtype).clamp(0, 1) - self._run(probe, None).clamp(0, 1)
        return bool(error.square().mean(dim=(1, 2, 3)).max() <= LARGEST_ROUNDING)
