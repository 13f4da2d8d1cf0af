"""Networks run one after another: ours, BasicSR's or a user's own."""

import math
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.networks.checkpoint import blaming, completed, read_weights
from csd_basicsr.networks.csd import NETWORKS
from csd_basicsr.networks.exposure import to_thumbnail
from csd_basicsr.networks.fast import FastCSDNet
from csd_basicsr.networks.generator import Decomposition, Generator
from csd_basicsr.networks.padding import crop_to, pad_to, rounded_up
from csd_basicsr.networks.record import encode_record
from csd_basicsr.weights import locate

LARGEST_TRIED = 128
SMALLEST_SIDE = 32  # other networks may pool a tiny image away to nothing


class ChainStage(nn.Module):
    """One network, with the padding that it needs. `multiple` is found by trial unless it is given."""

    def __init__(
        self, network: dict[str, Any], weights: str | None = None, frozen: bool = False, multiple: int | None = None
    ) -> None:
        super().__init__()
        file = locate(weights) if weights else None
        if file and network["type"] in OUR_GENERATORS:
            network = completed(network, file)
        self.network, self.network_options, self.frozen = build_network(network), network, frozen
        if file:
            state = read_weights(file, "params_ema", network["type"])
            with blaming(file):
                self.network.load_state_dict(state)
        self.pads_itself = isinstance(self.network, Generator | CSDChain)
        self.multiple = multiple or (1 if self.pads_itself else self._working_multiple())
        if frozen:
            self.requires_grad_(False)
        self.train()

    def train(self, mode: bool = True) -> "ChainStage":
        return super().train(mode and not self.frozen)  # or BatchNorm's statistics would drift

    def forward(self, image: Tensor, thumbnail: Tensor | None = None) -> Tensor:
        if self.pads_itself:
            return self.network(image, **whole_photo(self.network, thumbnail))
        height, width = image.shape[2:]
        sides: list[Any] = [torch.sym_max(side, SMALLEST_SIDE) for side in (height, width)]  # symbols, in an export
        padded = pad_to(image, *(rounded_up(side, self.multiple) for side in sides))
        result = self.network(padded)
        return crop_to(result, height, width, scale=result.shape[2] // padded.shape[2]).to(image.dtype)

    @torch.no_grad()
    def _working_multiple(self) -> int:
        """The smallest multiple at which the network runs and gives the same picture, perhaps enlarged."""
        self.network.eval()
        windows = (getattr(module, "window_size", 1) for module in self.network.modules())
        window = max(size for size in (1, *windows) if isinstance(size, int))  # of a transformer such as SwinIR
        failure: object = "its result is not the input's size or a whole multiple of it"
        for multiple in (window * 2**power for power in range(8) if window * 2**power <= LARGEST_TRIED):
            odd = math.ceil(SMALLEST_SIDE / multiple) | 1
            height, width = odd * multiple, (odd + 2) * multiple
            try:
                size = self.network(torch.zeros(1, 3, height, width)).shape[2:]
            except (AssertionError, RuntimeError, ValueError) as error:
                failure = error
                continue
            if (scale := size[0] // height) and size == (scale * height, scale * width):
                return multiple
        raise CSDError(f"{self.network_options['type']} ran on none of the sizes tried; give its `multiple`: {failure}")

    @property
    def options(self) -> dict[str, Any]:
        network = self.network.options if self.pads_itself else self.network_options
        return {"network": network, "frozen": self.frozen, "multiple": self.multiple}


class CSDChain(nn.Module):
    """Each of `stages` has a `network`, and optionally `weights`, `frozen` and `multiple`."""

    def __init__(self, stages: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__()
        if not stages:
            raise CSDError("CSDChain needs `stages`, or a checkpoint of a chain to take them from.")
        self.stages: Any = nn.ModuleList(ChainStage(**stage) for stage in stages)

    def forward(
        self, image: Tensor, decompose: bool = False, thumbnail: Tensor | None = None
    ) -> Tensor | Decomposition:
        """With `decompose`, the first stage's decomposition comes with the last stage's result."""
        first = self.stages[0]
        parts = first.network(image, decompose=True, **whole_photo(first.network, thumbnail)) if decompose else None
        image = parts.enhanced if parts else first(image, thumbnail)
        for number, stage in enumerate(self.stages[1:], 1):
            if thumbnail is not None and any(isinstance(part, FastCSDNet) for part in self.stages[number:].modules()):
                with torch.no_grad():  # a later stage must judge the photo as the earlier ones leave it
                    thumbnail = to_thumbnail(self.stages[number - 1](thumbnail).float())
            image = stage(image.clamp(0, 1), thumbnail)  # what the stage would read from a saved picture
        return parts._replace(enhanced=image) if parts else image

    @property
    def options(self) -> dict[str, Any]:
        return {"type": "CSDChain", "stages": [stage.options for stage in self.stages]}

    def get_extra_state(self) -> Tensor:
        return encode_record(self.options)

    def set_extra_state(self, state: Tensor) -> None:
        """The stages read their own records."""


OUR_GENERATORS: dict[str, type[nn.Module]] = {**NETWORKS, "FastCSDNet": FastCSDNet, "CSDChain": CSDChain}


def build_network(options: dict[str, Any]) -> nn.Module:
    """BasicSR takes seconds to import, so it is asked only for networks that are not ours."""
    arguments = dict(options)
    name = arguments.pop("type")
    if name in OUR_GENERATORS:
        return OUR_GENERATORS[name](**arguments)
    try:
        network = import_module("basicsr.utils.registry").ARCH_REGISTRY.get(name)
    except KeyError as error:
        raise CSDError(f"No network called {name} is registered; import the module that defines it first.") from error
    return network(**arguments)


def decomposer(network: nn.Module) -> Generator | None:
    """The CSD network that answers `network(image, decompose=True)`, if one does."""
    if isinstance(network, CSDChain):
        return decomposer(network.stages[0].network)
    return network if isinstance(network, Generator) else None


def whole_photo(network: nn.Module, thumbnail: Tensor | None) -> dict[str, Tensor]:
    """The argument that tells a network which photo a crop is from, if it takes one."""
    return {"thumbnail": thumbnail} if thumbnail is not None and isinstance(network, FastCSDNet | CSDChain) else {}
