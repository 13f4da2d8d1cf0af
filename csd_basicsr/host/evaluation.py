"""What surrounds a network while it is tested: padding, tiles and the self-ensemble."""

from collections.abc import Callable
from contextlib import suppress
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.probing import WRONG_SIZE, described_by_trial, one_picture, run_padded, scale_of
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.tuning.devices import is_out_of_memory


class Padded(nn.Module):
    """Pads a picture only if the network cannot take it as it is, so that the scores are otherwise BasicSR's."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        try:
            result = one_picture(self.network, self.network(image))
        except WRONG_SIZE as error:
            if is_out_of_memory(error) or (padded := self._padded(image)) is None:
                raise
            return padded
        return result if scale_of(image, result) or (padded := self._padded(image)) is None else padded

    def _padded(self, image: Tensor) -> Tensor | None:
        with suppress(CSDError):
            return run_padded(self.network, image, described_by_trial(self.network, image))
        return None


class Tiled(nn.Module):
    """Runs a copy of the network as `basicsr enhance` would."""

    def __init__(self, network: nn.Module, side: int, device: torch.device) -> None:
        super().__init__()
        self.enhancer = Enhancer(network, device=device, full_precision=True, tile=side)

    def forward(self, image: Tensor) -> Tensor:
        return torch.from_numpy(self.enhancer(image[0].permute(1, 2, 0).cpu().numpy())).permute(2, 0, 1)[None]


def self_ensemble(model: Any, test: Callable[[], None]) -> None:
    """The mean of the results for the picture's eight turns and mirror images, each turned back."""
    image, results = model.lq, []
    for turns, mirrored in product(range(4), ((), (-1,))):
        model.lq = image.flip(mirrored).rot90(turns, (-2, -1)).contiguous()
        test()
        results.append(model.output.rot90(-turns, (-2, -1)).flip(mirrored))
    model.lq, model.output = image, torch.stack(results).mean(dim=0)
