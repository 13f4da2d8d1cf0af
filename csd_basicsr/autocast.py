"""Leaving mixed precision for a step that needs fp32."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor


def without_autocast(like: Tensor) -> AbstractContextManager[object]:
    """Turn autocast off on this tensor's device. The meta device, on which costs are counted, has no autocast."""
    return nullcontext() if like.is_meta else torch.autocast(like.device.type, enabled=False)
