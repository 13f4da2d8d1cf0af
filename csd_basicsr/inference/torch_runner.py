"""Running one tile through a network, in PyTorch."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.reach import measured_reach
from csd_basicsr.inference.tiling import SMALLEST_TILE, Area, Conditioning
from csd_basicsr.media.pixels import Pixels, colours_of, white_of
from csd_basicsr.networks.generator import Generator
from csd_basicsr.networks.guidance import to_grey
from csd_basicsr.tuning.devices import is_out_of_memory
from csd_basicsr.tuning.precision import mixed_dtype, without_tf32
from csd_basicsr.tuning.tune import tune

_GPU_LOCK = Lock()
LARGEST_TILE = 2048
PROBE_SIDE = 64  # of the test pictures that measure a network's memory and rounding
CPU_MEMORY = 4 * 2**30  # in bytes, for the tiles of a network whose every result depends on all of its input
WORKING_SETS = 8  # a network's peak memory, at most, in multiples of its largest feature map
LARGEST_ROUNDING = 10 ** (-50 / 10)  # a mean squared error; 50 dB on the probe leaves a margin for 45 on a photo


class TorchRunner:
    """A `tiling.Runner` in PyTorch.

    Args:
        network: One of a model's `parts()`: a `Generator`, or a chain's stage that holds another library's network.
        device: Where to run it. The network is moved there.
        full_precision: Whether to use fp32 even where bf16 or fp16 would give the same picture.
        tile: The side of a tile, or None to choose one.
    """

    def __init__(self, network: Any, device: torch.device, full_precision: bool, tile: int | None) -> None:
        _allow_forking()
        self.device = device
        self.description = network.description
        self._knows_overlap = isinstance(network, Generator)
        self._may_grow_tile = tile is None and device.type == "cpu"
        with self._holding_device():
            self.network = tune(network.to(device))
            self.dtype = None if full_precision else mixed_dtype(network, device)
            if self.dtype and not self._tolerates(self.dtype):
                self.dtype = None
            if tile:
                self.tile = tile
            elif device.type == "cuda":
                free_bytes, _total_bytes = torch.cuda.mem_get_info(device)
                self.tile = self._largest_tile(free_bytes)
            else:
                self.tile = self.description.tile

    def prepare_to_tile(self) -> None:
        """Measure the receptive field of another library's network. That takes seconds, so it waits until now."""
        if self._knows_overlap:
            return
        with self._holding_device():
            radius = measured_reach(self.network, self.description.scale, self.device)
            if radius is not None:
                self.description = self.description._replace(overlap=max(radius, self.description.overlap))
            elif self._may_grow_tile:  # no overlap hides its seams, so have as few as the memory allows
                self.tile = max(self.tile, self._largest_tile(CPU_MEMORY))
        self._knows_overlap = True

    @contextmanager
    def _holding_device(self) -> Iterator[None]:
        """Hold the device, in true fp32, and raise a MemoryError if it runs out of memory.

        Threads take turns on a GPU: MPS aborts otherwise, and on CUDA each would want the free memory.
        """
        with ExitStack() as stack:
            if self.device.type != "cpu":
                stack.enter_context(_GPU_LOCK)
                stack.enter_context(without_tf32())
            try:
                yield
            except RuntimeError as error:
                if is_out_of_memory(error):
                    raise MemoryError(str(error)) from error
                raise

    def _largest_tile(self, free_bytes: int) -> int:
        """Return the side of the largest tile that fits the free memory, together with its overlap."""
        bytes_per_pixel = WORKING_SETS * _largest_feature_bytes(self.network, self.device)
        side_with_overlap = math.isqrt(int(free_bytes / bytes_per_pixel))
        side = side_with_overlap - 2 * self.description.overlap
        return min(max(side, SMALLEST_TILE), LARGEST_TILE)

    def workers(self) -> int:
        return 1  # PyTorch spreads one tile over the cores itself

    @torch.inference_mode()
    def read_context(self, thumbnail: Pixels) -> Tensor:
        with self._holding_device():
            return self.network.read_context(self._to_rgb(thumbnail)).cpu()

    @torch.inference_mode()
    def run(self, tile: Pixels, conditioning: Conditioning, kept: Area, target: Pixels) -> None:
        with self._holding_device():
            keywords = {}
            if conditioning.context is not None:
                keywords["context"] = conditioning.context.to(self.device)
            if conditioning.thumbnail is not None:
                keywords["thumbnail"] = self._to_rgb(conditioning.thumbnail)
                keywords["place"] = torch.tensor([conditioning.place], device=self.device)
            rows, columns = kept
            rgb = self._forward(self._to_rgb(tile), self.dtype, **keywords)[..., rows, columns]
            if conditioning.gain != 1:
                rgb = self.network.brighter(rgb, conditioning.gain)
            self._store(rgb, target)

    def _store(self, rgb: Tensor, target: Pixels) -> None:
        """Write a (1, 3, H, W) result into the colour channels of `target`, clamped and in its type."""
        white = white_of(target)
        destination = torch.from_numpy(target)
        colours = rgb if colours_of(target) == 3 else to_grey(rgb)
        rounding = rgb.new_full((), 0 if destination.is_floating_point() else 0.5)  # a cast cuts the fraction off
        planes = rounding.add(colours, alpha=white)  # rounding + white * colours, in one pass
        planes.clamp_(0, white)
        if planes.sum().isnan():
            raise CSDError("The network's result is not finite, so its weights are broken.")
        if destination.dtype == torch.uint8 and not planes.is_cpu:
            planes = planes.byte()  # a quarter as much to fetch
        for channel, plane in enumerate(planes[0].cpu()):
            destination[..., channel] = plane

    def _to_rgb(self, pixels: Pixels) -> Tensor:
        """Return (H, W, C) pixels as (1, 3, H, W) in 0..1, on the device. Grey is repeated, and alpha is dropped."""
        transfer_dtype = np.uint8 if pixels.dtype == np.uint8 else np.float32  # bytes are a quarter as much to send
        values = torch.from_numpy(np.array(pixels, transfer_dtype, order="C"))
        if pixels.dtype.kind == "f":
            values.clamp_(0, 1)
        planes = values.to(self.device).permute(2, 0, 1)[: colours_of(pixels)]
        planes = planes.to(torch.float32, memory_format=torch.contiguous_format)
        return planes.div_(white_of(pixels)).expand(1, 3, -1, -1)

    def _forward(self, image: Tensor, dtype: torch.dtype | None, **keywords: Tensor) -> Tensor:
        """Run the network with autocast to `dtype`, or in fp32 for None. The result is fp32 either way."""
        with torch.autocast(self.device.type, dtype, enabled=dtype is not None):
            return self.network(image, **keywords).float()

    @torch.inference_mode()
    def _tolerates(self, dtype: torch.dtype) -> bool:
        """Say whether these weights give the same pictures in `dtype` as in fp32."""
        probe = _precision_probe().to(self.device)
        rounded = self._forward(probe, dtype).clamp(0, 1)
        exact = self._forward(probe, None).clamp(0, 1)
        mean_squared_errors = (rounded - exact).square().mean(dim=(1, 2, 3))
        return bool(mean_squared_errors.max() <= LARGEST_ROUNDING)


def _precision_probe() -> Tensor:
    """Return three pictures of smooth patches with noise: a very dark one, a dim one and a well-lit one."""
    random = torch.Generator().manual_seed(0)
    colours = torch.rand(3, 3, 4, 4, generator=random)
    patches = nn.functional.interpolate(colours, PROBE_SIDE, mode="bilinear")
    noise = torch.randn(patches.shape, generator=random) / 255
    exposures = torch.tensor([0.04, 0.2, 1]).view(3, 1, 1, 1)
    return (patches * exposures + noise).clamp(0, 1)


@torch.inference_mode()
def _largest_feature_bytes(network: nn.Module, device: torch.device) -> float:
    """Return the size of the network's largest feature map in fp32, in bytes for each pixel of the input."""
    sizes = [0]

    def record_size(_module: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, Tensor):
            sizes.append(output.nbytes)

    with ExitStack() as hooks:
        for module in network.modules():
            hooks.enter_context(module.register_forward_hook(record_size))
        network(torch.zeros(1, 3, PROBE_SIDE, PROBE_SIDE, device=device))
    return max(sizes) / PROBE_SIDE**2


@cache
def _allow_forking() -> None:
    """Have forked processes run PyTorch on one thread.

    OpenMP's threads do not survive a fork, and a child that wants more than one would wait for them for ever.
    """
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=partial(torch.set_num_threads, 1))
