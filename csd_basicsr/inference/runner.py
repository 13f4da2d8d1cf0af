"""Running one tile through a network, in PyTorch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.media.pixels import Pixels, colours_of, white_of
from csd_basicsr.networks.guidance import to_grey
from csd_basicsr.tuning.precision import mixed_dtype
from csd_basicsr.tuning.tune import tune

GPU_TILE = 2048
LARGEST_ROUNDING = 10 ** (-50 / 10)  # a mean squared error; 50 dB on the probe leaves a margin for 45 on a photo


def usable_device(device: str | torch.device | None) -> torch.device:
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=device).device
    except (AssertionError, RuntimeError) as error:
        raise CSDError(f"Cannot use the device {device}: {str(error).splitlines()[0]}") from error


class TorchRunner:
    """A `tiling.Runner` for one of a network's `parts()`."""

    def __init__(self, network: Any, device: torch.device, full_precision: bool, tile: int | None) -> None:
        self.network, self.device, self.description = tune(network.to(device)), device, network.description
        self.tile = tile or (GPU_TILE if device.type == "cuda" else self.description.tile)
        self.dtype = None if full_precision else mixed_dtype(network, device)
        if self.dtype and not self._tolerates(self.dtype):
            self.dtype = None

    @torch.inference_mode()
    def read_context(self, thumbnail: Pixels) -> Tensor:
        return self.network.read_context(self._to_rgb(thumbnail))

    @torch.inference_mode()
    def run(self, tile: Pixels, context: Any, kept: tuple[slice, slice], target: Pixels) -> None:
        rgb = self._forward(self._to_rgb(tile), self.dtype, context)[..., kept[0], kept[1]]
        white, destination = white_of(target), torch.from_numpy(target)
        rounding = rgb.new_full((), 0 if destination.is_floating_point() else 0.5)  # a cast cuts the fraction off
        planes = rounding.add(rgb if colours_of(target) == 3 else to_grey(rgb), alpha=white).clamp_(0, white)
        if planes.sum().isnan():
            raise CSDError("The network's result is not finite, so its weights are broken.")
        if destination.dtype == torch.uint8 and not planes.is_cpu:
            planes = planes.byte()  # a quarter as much to fetch
        for channel, plane in enumerate(planes[0].cpu()):
            destination[..., channel] = plane

    def _to_rgb(self, pixels: Pixels) -> Tensor:
        """(H, W, C) -> (1, 3, H, W) in 0..1. Bytes travel as they are, and other types as float32."""
        values = torch.from_numpy(np.array(pixels, np.uint8 if pixels.dtype == np.uint8 else np.float32, order="C"))
        values = (values.clamp_(0, 1) if pixels.dtype.kind == "f" else values).to(self.device)
        planes = values.permute(2, 0, 1)[: colours_of(pixels)].to(torch.float32, memory_format=torch.contiguous_format)
        return planes.div_(white_of(pixels)).expand(1, 3, -1, -1)

    def _forward(self, image: Tensor, dtype: torch.dtype | None, context: Tensor | None = None) -> Tensor:
        with torch.autocast(self.device.type, dtype, enabled=dtype is not None):
            return self.network(image, context=context).float()

    @torch.inference_mode()
    def _tolerates(self, dtype: torch.dtype) -> bool:
        """Whether these weights give the same picture in `dtype`, on noisy patches from very dark to well lit."""
        random = torch.Generator().manual_seed(0)
        patches = nn.functional.interpolate(torch.rand(3, 3, 4, 4, generator=random), 64, mode="bilinear")
        noise = torch.randn(patches.shape, generator=random) / 255
        probe = (patches * torch.tensor([0.04, 0.2, 1]).view(3, 1, 1, 1) + noise).clamp(0, 1).to(self.device)
        error = self._forward(probe, dtype).clamp(0, 1) - self._forward(probe, None).clamp(0, 1)
        return bool(error.square().mean(dim=(1, 2, 3)).max() <= LARGEST_ROUNDING)
