"""How much arithmetic a network does."""

from copy import deepcopy

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

COUNTED_SIDE = 256  # as in most papers' tables


@torch.no_grad()
def multiply_adds(network: nn.Module, channels: int = 3) -> int | None:
    """In convolutions and matrix products, on a square picture. None for a network that cannot run on shapes alone."""
    try:
        hollow = deepcopy(network).to("meta").eval()  # where our fast layers take their ordinary forms, too
        with FlopCounterMode(display=False) as counter:
            hollow(torch.empty(1, channels, COUNTED_SIDE, COUNTED_SIDE, device="meta"))
    except Exception:  # any network may come here, and its scores must not depend on this
        return None
    return counter.get_total_flops() // 2
