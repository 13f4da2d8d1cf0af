"""Networks run one after another: ours, BasicSR's, published ones or a user's own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from csd_basicsr.checkpoints.reading import loading, read_checkpoint, read_weights
from csd_basicsr.checkpoints.reconciling import completed
from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.fitting import load_weights
from csd_basicsr.foreign.probing import described_by_trial, run_padded, title_of
from csd_basicsr.foreign.published import PublishedNetwork
from csd_basicsr.geometry.thumbnails_torch import to_thumbnail
from csd_basicsr.networks.catalogue import build_network
from csd_basicsr.networks.description import Description
from csd_basicsr.networks.generator import Decomposition, Generator
from csd_basicsr.weights import locate

LARGEST_MULTIPLE = 256


class ChainStage(nn.Module):
    """One network: built from its options, given ready, or else found from the file `weights`.

    `built_from` has a ready network's options. `prefix` is for a published network in a chain's checkpoint.
    """

    def __init__(
        self,
        network: dict[str, Any] | nn.Module | None = None,
        weights: str | None = None,
        frozen: bool = False,
        multiple: int | None = None,
        built_from: dict[str, Any] | None = None,
        prefix: str = "",
    ) -> None:
        super().__init__()
        if (multiple or 1) not in range(1, LARGEST_MULTIPLE + 1):
            raise CSDError(f"A stage's multiple is {multiple}, but must be from 1 to {LARGEST_MULTIPLE}.")
        options, self.network = _with_options(network, weights, prefix)
        self.network_options = built_from or options
        self.frozen, self.is_ours = frozen, isinstance(self.network, Generator)
        self.pads_itself = isinstance(self.network, Generator | PublishedNetwork)
        rgb = torch.empty(1, 3)
        self.description = (
            self.network.description if self.pads_itself else described_by_trial(self.network, rgb, multiple)
        )
        if frozen:
            self.requires_grad_(False)
        self.train()

    def train(self, mode: bool = True) -> ChainStage:
        return super().train(mode and not self.frozen)  # or BatchNorm's statistics would drift

    def forward(self, image: Tensor, **arguments: Any) -> Any:
        if self.is_ours:
            return self.network(image, **arguments)
        return self.network(image) if self.pads_itself else run_padded(self.network, image, self.description)

    @property
    def options(self) -> dict[str, Any]:
        network = self.network.options if self.is_ours else self.network_options
        return {"network": network, "frozen": self.frozen, "multiple": self.description.multiple}


def _with_options(network: Any, weights: str | None, prefix: str) -> tuple[dict[str, Any] | None, Any]:
    """A published network has no options, since its weights say everything."""
    if isinstance(network, nn.Module):
        return None if isinstance(network, PublishedNetwork) else {"type": type(network).__name__}, network
    if not weights:
        if not network:
            raise CSDError("A stage needs `network`, or `weights`, or both.")
        return network, build_network(network)
    file = locate(weights)
    if not network:
        checkpoint = read_checkpoint(file, "params_ema")
        with loading(file):
            if checkpoint.options and not prefix:
                return checkpoint.options, checkpoint.built()
            return None, PublishedNetwork(checkpoint.under(prefix))
    built = build_network(options := completed(network, file))
    state = read_weights(file, "params_ema", network["type"])
    with loading(file):
        load_weights(state, built)
    return options, built


@dataclass(frozen=True)
class NoSettings:
    """A chain's are those of its stages."""


class CSDChain(Generator):
    """y = last(... clamp(first(x))). Each of `stages` has `network` or `weights`, and perhaps `frozen`, `multiple`."""

    defaults, weightless = NoSettings(), ()

    def __init__(self, stages: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__()
        if not stages:
            raise CSDError("CSDChain needs `stages`, or a checkpoint of a chain to take them from.")
        self.stages: Any = nn.ModuleList(ChainStage(**stage) for stage in stages)
        each: list[Any] = [stage.description for stage in self.stages]
        self.description = Description(math.prod(d.scale for d in each), has_context=any(d.has_context for d in each))

    def forward(  # type: ignore[override]
        self, image: Tensor, decompose: bool = False, thumbnail: Tensor | None = None, place: Tensor | None = None
    ) -> Tensor | Decomposition:
        """With `decompose`, the first stage's decomposition comes with the last stage's result."""
        first = self.stages[0](image, decompose=decompose, thumbnail=thumbnail, place=place)
        image = first.enhanced if decompose else first
        for number, stage in enumerate(self.stages[1:], 1):
            if thumbnail is not None and any(later.description.has_context for later in self.stages[number:]):
                with torch.no_grad():  # a later stage must judge the photo as the earlier ones leave it
                    thumbnail = to_thumbnail(self.stages[number - 1](thumbnail).float())
            image = stage(image.clamp(0, 1), thumbnail=thumbnail, place=place)  # as it would read a saved picture
        return first._replace(enhanced=image) if decompose else image

    def parts(self) -> list[Any]:
        return [part for stage in self.stages for part in (stage.network.parts() if stage.is_ours else [stage])]

    def decomposer(self) -> Generator | None:
        return self.stages[0].network.decomposer() if self.stages[0].is_ours else None

    @property
    def title(self) -> str:
        return " + ".join(title_of(stage.network) for stage in self.stages)

    @property
    def options(self) -> dict[str, Any]:
        return {"type": "CSDChain", "stages": [stage.options for stage in self.stages]}
