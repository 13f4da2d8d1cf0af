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
    """A mixin that makes a layer ignore autocast. `in_float32` puts it before the layer's own class."""

    def forward(self, *inputs: Tensor) -> Tensor:
        with without_autocast(inputs[0]):
            return super().forward(*(each.float() for each in inputs))

    def __reduce_ex__(self, _protocol: Any) -> Any:
        # Pickle cannot find the mixed class by its name, so it gets the layer's own, and a way to mix it again.
        _mixin, layer = type(self).__bases__
        return _unpickled, (layer,), self.__dict__


@cache
def in_float32(layer: type) -> type:
    """Return a subclass of the layer that always computes in fp32."""
    if issubclass(layer, InFloat32):
        return layer
    return type(layer.__name__, (InFloat32, layer), {})


def _unpickled(layer: type) -> object:
    return object.__new__(in_float32(layer))


@contextmanager
def without_tf32() -> Iterator[None]:
    """Make fp32 convolutions exact. From Ampere on, cuDNN otherwise rounds their inputs to 10 bits."""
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
    """Return the type for autocast, or None to stay in fp32."""
    if device.type not in ("cpu", "cuda"):
        return None
    if device.type == "cpu":
        # oneDNN also offers bf16 on CPUs that only emulate it, more slowly than fp32.
        native = torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        return torch.bfloat16 if native else None
    # The threads of DataParallel autocast to fp16 whatever they are asked for.
    if torch.cuda.is_bf16_supported(including_emulation=False) and not isinstance(network, nn.DataParallel):
        return torch.bfloat16
    generators = [module for module in network.modules() if isinstance(module, Generator)]
    lowest_floor = min((getattr(generator.settings, "floor", 1) for generator in generators), default=1)
    has_tensor_cores = torch.cuda.get_device_capability(device) >= (7, 0)
    return torch.float16 if has_tensor_cores and lowest_floor >= LOWEST_FP16_FLOOR else None
