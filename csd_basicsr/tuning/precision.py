"""Which number format is fast, and safe, on a device."""

import torch
from torch import Tensor, nn

from csd_basicsr.networks.generator import Generator

LOWEST_FP16_FLOOR = 0.01  # fp16 ends at 65504, and features are divided by as little as the floor


class InFloat32(nn.Module):
    """Listed before a layer's class, it makes the layer ignore autocast."""

    def forward(self, *inputs: Tensor) -> Tensor:
        with torch.autocast(inputs[0].device.type, enabled=False):
            return super().forward(*(each.float() for each in inputs))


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
