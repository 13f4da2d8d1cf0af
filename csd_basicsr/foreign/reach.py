"""Measuring how far a network sees, which is how much its tiles must overlap."""

import torch
from torch import nn

HEIGHT = 32
CHANGED_WIDTH = 128  # enough of the strip to move a network that pools all of it
WATCHED_WIDTH = 256
VISIBLE = 0.25 / 255


@torch.inference_mode()
def measured_reach(network: nn.Module, scale: int, device: torch.device) -> int | None:
    """Brighten one end of a dim strip, and return how many pixels further the result changes.

    Return None if it changes all along the strip, as it does for a network that judges the whole picture.
    """
    random = torch.Generator().manual_seed(0)
    dim = 0.1 + 0.1 * torch.rand(1, 3, HEIGHT, CHANGED_WIDTH + WATCHED_WIDTH, generator=random)
    partly_lit = dim.clone()
    partly_lit[..., :CHANGED_WIDTH] += 0.7

    change = (network(partly_lit.to(device)) - network(dim.to(device))).abs()
    by_column = change.amax(dim=(0, 1, 2))[CHANGED_WIDTH * scale :]
    moved_columns = (by_column > VISIBLE).nonzero()
    reach = int(moved_columns.max()) // scale + 1 if len(moved_columns) else 0
    return reach if reach < WATCHED_WIDTH else None
