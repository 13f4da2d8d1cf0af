"""What surrounds a network while it is tested: padding, tiles and the self-ensemble."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch
from basicsr.models.sr_model import SRModel
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.probing import WRONG_SIZE, describe_by_trial, one_picture, run_padded, scale_of
from csd_basicsr.host.temporary import temporary_attribute
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.tuning.devices import is_out_of_memory

ENSEMBLE_SIZE = 8  # four quarter turns, each also mirrored
HEIGHT_AND_WIDTH = (-2, -1)


def with_padding_or_tiles(model: SRModel) -> AbstractContextManager[None]:
    """Within a `with` block, have the model test a network that takes any size, by tiles if `val:tile` is set.

    A model with a test of its own may do anything with its network, so that network is left alone.
    """
    tile = model.opt["val"].get("tile")
    model_class = type(model)
    if model_class.test is not SRModel.test or model_class.get_current_visuals is not SRModel.get_current_visuals:
        if tile:
            raise CSDError(f"val:tile cannot be used with {model_class.__name__}, which has a test of its own.")
        return nullcontext()
    attribute = "net_g_ema" if hasattr(model, "net_g_ema") else "net_g"  # as `SRModel.test` chooses
    network = getattr(model, attribute)
    fitted = Tiled(network, tile, model.device) if tile else Padded(network)
    return temporary_attribute(model, attribute, fitted)


class Padded(nn.Module):
    """Pads a picture only if the network cannot take it as it is, so that the scores are otherwise BasicSR's."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        try:
            result = one_picture(self.network, self.network(image))
        except WRONG_SIZE as error:
            if is_out_of_memory(error):
                raise
            padded_result = self._run_padded(image)
            if padded_result is None:
                raise
            return padded_result
        if scale_of(image, result):
            return result
        # Some networks raise no error at an odd size, but return a smaller picture.
        padded_result = self._run_padded(image)
        return result if padded_result is None else padded_result

    def _run_padded(self, image: Tensor) -> Tensor | None:
        """Return the result at a size that the network takes, or None if no such size is found."""
        try:
            description = describe_by_trial(self.network, image)
            return run_padded(self.network, image, description)
        except CSDError:
            return None


class Tiled(nn.Module):
    """Runs a copy of the network on tiles, as `basicsr enhance` would."""

    def __init__(self, network: nn.Module, side: int, device: torch.device) -> None:
        super().__init__()
        self.enhancer = Enhancer(network, device=device, full_precision=True, tile=side)

    def forward(self, image: Tensor) -> Tensor:
        pixels = image[0].permute(1, 2, 0).cpu().numpy()
        enhanced = self.enhancer(pixels)
        return torch.from_numpy(enhanced).permute(2, 0, 1).unsqueeze(0)


def self_ensemble(model: SRModel, test: Callable[[], object]) -> None:
    """Set `model.output` to the mean of the results for the picture's eight orientations, each turned back.

    `test` is the model's method that makes `model.output` from `model.lq`.
    """
    image = model.lq
    results = []
    for turns in range(4):
        for mirrored_axes in ((), (-1,)):
            model.lq = image.flip(mirrored_axes).rot90(turns, HEIGHT_AND_WIDTH).contiguous()
            test()
            results.append(model.output.rot90(-turns, HEIGHT_AND_WIDTH).flip(mirrored_axes))
    model.lq = image
    model.output = torch.stack(results).mean(dim=0)
