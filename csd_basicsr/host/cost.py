"""How much arithmetic a network does."""

from copy import deepcopy

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

COUNTED_SIDE = 256  # as in most papers' tables


@torch.no_grad()
def multiply_adds(network: nn.Module, channels: int = 3) -> int | None:
    """Count the multiply-adds in convolutions and matrix products, on a square picture.

    A copy of the network runs on the meta device, which has shapes but no values. Return None if it cannot.
    """
    try:
        meta_network = deepcopy(network).to("meta").eval()  # there our fast layers take their ordinary forms, too
        with FlopCounterMode(display=False) as counter:
            meta_network(torch.empty(1, channels, COUNTED_SIDE, COUNTED_SIDE, device="meta"))
    except Exception:  # any network may come here, and its scores must not depend on this
        return None
    return counter.get_total_flops() // 2  # PyTorch counts a multiply-add as two operations
