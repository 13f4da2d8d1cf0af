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
from csd_basicsr.inference.tiling import SMALLEST_TILE, Whole
from csd_basicsr.media.pixels import Pixels, colours_of, white_of
from csd_basicsr.networks.generator import Generator
from csd_basicsr.networks.guidance import to_grey
from csd_basicsr.tuning.devices import is_out_of_memory
from csd_basicsr.tuning.precision import mixed_dtype, without_tf32
from csd_basicsr.tuning.tune import tune

_GPU_LOCK = Lock()
LARGEST_TILE, PROBE_SIDE = 2048, 64
CPU_MEMORY = 4 * 2**30  # that the tiles of a network may take if it sees all of its input
WORKING_SETS = 8  # a network's peak memory, at most, in multiples of its largest feature map
LARGEST_ROUNDING = 10 ** (-50 / 10)  # a mean squared error; 50 dB on the probe leaves a margin for 45 on a photo


class TorchRunner:
    """A `tiling.Runner` for one of a network's `parts()`."""

    def __init__(self, network: Any, device: torch.device, full_precision: bool, tile: int | None) -> None:
        _allow_forking()
        self.device, self.description = device, network.description
        self._knows_reach = isinstance(network, Generator)
        self._may_grow_tile = tile is None and device.type == "cpu"
        with self._turn():
            self.network = tune(network.to(device))
            self.dtype = None if full_precision else mixed_dtype(network, device)
            if self.dtype and not self._tolerates(self.dtype):
                self.dtype = None
            self.tile = tile or (self._largest_tile() if device.type == "cuda" else self.description.tile)

    def prepare_to_tile(self) -> None:
        """Measure how far another library's network sees. That can take seconds, so it waits until it matters."""
        if self._knows_reach:
            return
        with self._turn():
            reach = measured_reach(self.network, self.description.scale, self.device)
            if reach is not None:
                self.description = self.description._replace(overlap=max(reach, self.description.overlap))
            elif self._may_grow_tile:
                self.tile = max(self.tile, self._largest_tile())
        self._knows_reach = True

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Threads take turns on a GPU: MPS aborts otherwise, and on CUDA each would want the free memory."""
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

    def _largest_tile(self) -> int:
        free = torch.cuda.mem_get_info(self.device)[0] if self.device.type == "cuda" else CPU_MEMORY
        side = math.isqrt(int(free / (WORKING_SETS * largest_feature_bytes(self.network, self.device))))
        return min(max(side - 2 * self.description.overlap, SMALLEST_TILE), LARGEST_TILE)

    def workers(self) -> int:
        return 1

    @torch.inference_mode()
    def read_context(self, thumbnail: Pixels) -> Tensor:
        with self._turn():
            return self.network.read_context(self._to_rgb(thumbnail)).cpu()

    @torch.inference_mode()
    def run(self, tile: Pixels, whole: Whole, kept: tuple[slice, slice], target: Pixels) -> None:
        with self._turn():
            told = {} if whole.context is None else {"context": whole.context.to(self.device)}
            if whole.thumbnail is not None:
                place = torch.tensor([whole.place], device=self.device)
                told |= {"thumbnail": self._to_rgb(whole.thumbnail), "place": place}
            rgb = self._forward(self._to_rgb(tile), self.dtype, **told)[..., kept[0], kept[1]]
            self._store(rgb if whole.gain == 1 else self.network.brighter(rgb, whole.gain), target)

    def _store(self, rgb: Tensor, target: Pixels) -> None:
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

    def _forward(self, image: Tensor, dtype: torch.dtype | None, **told: Tensor) -> Tensor:
        with torch.autocast(self.device.type, dtype, enabled=dtype is not None):
            return self.network(image, **told).float()

    @torch.inference_mode()
    def _tolerates(self, dtype: torch.dtype) -> bool:
        """Whether these weights give the same picture in `dtype`, on noisy patches from very dark to well lit."""
        random = torch.Generator().manual_seed(0)
        patches = nn.functional.interpolate(torch.rand(3, 3, 4, 4, generator=random), 64, mode="bilinear")
        noise = torch.randn(patches.shape, generator=random) / 255
        probe = (patches * torch.tensor([0.04, 0.2, 1]).view(3, 1, 1, 1) + noise).clamp(0, 1).to(self.device)
        error = self._forward(probe, dtype).clamp(0, 1) - self._forward(probe, None).clamp(0, 1)
        return bool(error.square().mean(dim=(1, 2, 3)).max() <= LARGEST_ROUNDING)


@torch.inference_mode()
def largest_feature_bytes(network: nn.Module, device: torch.device) -> float:
    """For each pixel of the input, in fp32."""
    sizes = [0]

    def note(_module: nn.Module, _inputs: Any, output: Any) -> None:
        sizes.append(output.nbytes if isinstance(output, Tensor) else 0)

    with ExitStack() as hooks:
        for module in network.modules():
            hooks.enter_context(module.register_forward_hook(note))
        network(torch.zeros(1, 3, PROBE_SIDE, PROBE_SIDE, device=device))
    return max(sizes) / PROBE_SIDE**2


@cache
def _allow_forking() -> None:
    """OpenMP's threads do not survive a fork, and a child that wants more than one would wait for them for ever."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=partial(torch.set_num_threads, 1))
