"""Networks run one after another: ours, BasicSR's or a user's own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.networks.catalogue import build_network
from csd_basicsr.networks.checkpoint import completed, loading, read_weights
from csd_basicsr.networks.description import Description, rounded_up
from csd_basicsr.networks.generator import Decomposition, Generator
from csd_basicsr.networks.padding import crop_to, pad_to
from csd_basicsr.networks.thumbnail import to_thumbnail
from csd_basicsr.weights import locate

LARGEST_TRIED, LARGEST_MULTIPLE = 128, 256
SMALLEST_SIDE = 32  # other networks may pool a tiny image away to nothing


class ChainStage(nn.Module):
    """One network. Another library's gets a `Description` by trial, and the padding that it needs."""

    def __init__(
        self, network: dict[str, Any], weights: str | None = None, frozen: bool = False, multiple: int | None = None
    ) -> None:
        super().__init__()
        if (multiple or 1) not in range(1, LARGEST_MULTIPLE + 1):
            raise CSDError(f"A stage's multiple is {multiple}, but must be from 1 to {LARGEST_MULTIPLE}.")
        file = locate(weights) if weights else None
        self.network_options, self.frozen = completed(network, file) if file else network, frozen
        self.network = build_network(self.network_options)
        if file:
            state = read_weights(file, "params_ema", network["type"])
            with loading(file):
                self.network.load_state_dict(state)
        self.is_ours = isinstance(self.network, Generator)
        self.description = self.network.description if self.is_ours else self._described_by_trial(multiple)
        if frozen:
            self.requires_grad_(False)
        self.train()

    def train(self, mode: bool = True) -> "ChainStage":
        return super().train(mode and not self.frozen)  # or BatchNorm's statistics would drift

    def forward(self, image: Tensor, **arguments: Any) -> Any:
        if self.is_ours:
            return self.network(image, **arguments)
        height, width = image.shape[2:]
        sides: list[Any] = [torch.sym_max(side, SMALLEST_SIDE) for side in (height, width)]  # symbols, in an export
        result = self.network(pad_to(image, *(rounded_up(side, self.description.multiple) for side in sides)))
        return crop_to(result, height, width, self.description.scale).to(image.dtype)

    @torch.no_grad()
    def _described_by_trial(self, given: int | None) -> Description:
        """At the smallest multiple at which the network runs and gives the same picture, perhaps enlarged."""
        self.network.eval()
        windows = (getattr(module, "window_size", 1) for module in self.network.modules())
        first = given or max(size for size in (1, *windows) if isinstance(size, int))  # of a transformer such as SwinIR
        failure: object = "its result is not the input's size or a whole multiple of it"
        for multiple in (first * 2**power for power in range(8) if first * 2**power <= max(LARGEST_TRIED, first)):
            odd = math.ceil(SMALLEST_SIDE / multiple) | 1
            height, width = odd * multiple, (odd + 2) * multiple
            try:
                size = self.network(torch.zeros(1, 3, height, width)).shape[2:]
            except (AssertionError, RuntimeError, ValueError) as error:
                failure = error
                continue
            if (scale := size[0] // height) and size == (scale * height, scale * width):
                return Description(scale, given or multiple)
        raise CSDError(f"{self.network_options['type']} ran on none of the sizes tried; give its `multiple`: {failure}")

    @property
    def options(self) -> dict[str, Any]:
        network = self.network.options if self.is_ours else self.network_options
        return {"network": network, "frozen": self.frozen, "multiple": self.description.multiple}


@dataclass(frozen=True)
class NoSettings:
    """A chain's are those of its stages."""


class CSDChain(Generator):
    """y = last(... clamp(first(x))). Each of `stages` has a `network`, and perhaps `weights`, `frozen`, `multiple`."""

    defaults, weightless = NoSettings(), ()

    def __init__(self, stages: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__()
        if not stages:
            raise CSDError("CSDChain needs `stages`, or a checkpoint of a chain to take them from.")
        self.stages: Any = nn.ModuleList(ChainStage(**stage) for stage in stages)
        each: list[Any] = [stage.description for stage in self.stages]
        self.description = Description(math.prod(d.scale for d in each), has_context=any(d.has_context for d in each))

    def forward(  # type: ignore[override]
        self, image: Tensor, decompose: bool = False, thumbnail: Tensor | None = None
    ) -> Tensor | Decomposition:
        """With `decompose`, the first stage's decomposition comes with the last stage's result."""
        first = self.stages[0](image, decompose=decompose, thumbnail=thumbnail)
        image = first.enhanced if decompose else first
        for number, stage in enumerate(self.stages[1:], 1):
            if thumbnail is not None and any(later.description.has_context for later in self.stages[number:]):
                with torch.no_grad():  # a later stage must judge the photo as the earlier ones leave it
                    thumbnail = to_thumbnail(self.stages[number - 1](thumbnail).float())
            image = stage(image.clamp(0, 1), thumbnail=thumbnail)  # what the stage would read from a saved picture
        return first._replace(enhanced=image) if decompose else image

    def parts(self) -> list[Any]:
        return [part for stage in self.stages for part in (stage.network.parts() if stage.is_ours else [stage])]

    def decomposer(self) -> Generator | None:
        return self.stages[0].network.decomposer() if self.stages[0].is_ours else None

    @property
    def options(self) -> dict[str, Any]:
        return {"type": "CSDChain", "stages": [stage.options for stage in self.stages]}
