"""Which number format is fast, and safe, on a device."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from csd_basicsr.autocast import without_autocast
from csd_basicsr.networks.generator import Generator

LOWEST_FP16_FLOOR = 0.01  # fp16 ends at 65504, and features are divided by as little as the floor


class InFloat32(nn.Module):
    """Listed before a layer's class, it makes the layer ignore autocast."""

    def forward(self, *inputs: Tensor) -> Tensor:
        with without_autocast(inputs[0]):
            return super().forward(*(each.float() for each in inputs))

    def __reduce_ex__(self, _protocol: Any) -> Any:
        return _unpickled, (type(self).__bases__[1],), self.__dict__  # pickle cannot find our class by its name


@cache
def in_float32(layer: type) -> type:
    return layer if issubclass(layer, InFloat32) else type(layer.__name__, (InFloat32, layer), {})


def _unpickled(layer: type) -> Any:
    return object.__new__(in_float32(layer))


@contextmanager
def without_tf32() -> Iterator[None]:
    """From Ampere on, cuDNN rounds the inputs of an fp32 convolution to 10 bits unless it is told not to."""
    cudnn: Any = torch.backends.cudnn
    # Reading and restoring the public values would pin those that the program had left to follow a general one.
    earlier = torch.backends._get_fp32_precision_state()
    cudnn.allow_tf32 = False  # PyTorch raises where this older switch is read while it disagrees with the next two
    cudnn.conv.fp32_precision = cudnn.rnn.fp32_precision = "ieee"
    try:
        yield
    finally:
        torch.backends._set_fp32_precision_state(earlier)


def mixed_dtype(network: nn.Module, device: torch.device) -> torch.dtype | None:
    """The type for autocast, or None to stay in fp32."""
    if device.type not in ("cpu", "cuda"):
        return None
    if device.type == "cpu":
        # oneDNN also offers bf16 on CPUs that only emulate it, more slowly than fp32.
        native = torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        return torch.bfloat16 if native else None
    # The threads of DataParallel autocast to fp16 whatever they are asked for.
    if torch.cuda.is_bf16_supported(including_emulation=False) and not isinstance(network, nn.DataParallel):
        return torch.bfloat16
    floors = [getattr(module.settings, "floor", 1) for module in network.modules() if isinstance(module, Generator)]
    has_tensor_cores = torch.cuda.get_device_capability(device) >= (7, 0)
    return torch.float16 if has_tensor_cores and min(floors, default=1) >= LOWEST_FP16_FLOOR else None
