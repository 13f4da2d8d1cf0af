"""Networks run one after another: ours, BasicSR's, published ones or a user's own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from csd_basicsr.checkpoints.reading import naming_file, read_checkpoint, read_weights
from csd_basicsr.checkpoints.reconciling import Options, with_recorded_options
from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.fitting import load_weights
from csd_basicsr.foreign.probing import describe_by_trial, run_padded, title_of
from csd_basicsr.foreign.published import PublishedNetwork
from csd_basicsr.geometry.thumbnails_torch import to_thumbnail
from csd_basicsr.networks.catalogue import build_network
from csd_basicsr.networks.description import Description
from csd_basicsr.networks.generator import Decomposition, Generator
from csd_basicsr.weights import locate

LARGEST_MULTIPLE = 256


class ChainStage(nn.Module):
    """One network of a chain, which it makes take pictures of any size.

    Args:
        network: The network's options, or the network itself. Without it, the file `weights` decides.
        weights: A shipped name or a checkpoint.
        frozen: Whether training leaves its weights and its BatchNorm statistics alone.
        multiple: What a foreign network's sides must be a multiple of. Without it, that is found by trial.
        built_from: The options of a `network` that is given ready, for the chain's checkpoint to record.
        prefix: Where a published network's keys start, if `weights` is the checkpoint of a whole chain.
    """

    def __init__(
        self,
        network: Options | nn.Module | None = None,
        weights: str | None = None,
        frozen: bool = False,
        multiple: int | None = None,
        built_from: Options | None = None,
        prefix: str = "",
    ) -> None:
        super().__init__()
        if multiple and multiple not in range(1, LARGEST_MULTIPLE + 1):
            raise CSDError(f"A stage's multiple is {multiple}, but must be from 1 to {LARGEST_MULTIPLE}.")
        self.network, options = _network_and_options(network, weights, prefix)
        self.network_options = built_from or options
        if isinstance(self.network, Generator | PublishedNetwork):
            self.description = self.network.description
        else:
            self.description = describe_by_trial(self.network, torch.empty(1, 3), multiple)
        self.frozen = frozen
        if frozen:
            self.requires_grad_(False)
        self.train()

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)  # or BatchNorm's statistics would drift

    def forward(self, image: Tensor, **arguments: Tensor | bool | None) -> Any:
        """Run the network. Only ours take the further arguments of `Generator.forward`."""
        if isinstance(self.network, Generator):
            return self.network(image, **arguments)
        if isinstance(self.network, PublishedNetwork):
            return self.network(image)
        return run_padded(self.network, image, self.description)

    @property
    def options(self) -> Options:
        network = self.network.options if isinstance(self.network, Generator) else self.network_options
        return {"network": network, "frozen": self.frozen, "multiple": self.description.multiple}


def _network_and_options(
    network: Options | nn.Module | None, weights: str | None, prefix: str
) -> tuple[nn.Module, Options | None]:
    """Build or load a stage's network. A published network has no options, since its weights say everything."""
    if isinstance(network, PublishedNetwork):
        return network, None
    if isinstance(network, nn.Module):
        return network, {"type": type(network).__name__}
    if not weights:
        if not network:
            raise CSDError("A stage needs `network`, or `weights`, or both.")
        return build_network(network), network

    file = locate(weights)
    if not network:
        checkpoint = read_checkpoint(file, "params_ema")
        with naming_file(file):
            if checkpoint.options and not prefix:
                return checkpoint.build(), checkpoint.options
            return PublishedNetwork(checkpoint.weights_under(prefix)), None

    options = with_recorded_options(network, file)
    built = build_network(options)
    state = read_weights(file, "params_ema", network["type"])
    with naming_file(file):
        load_weights(state, built)
    return built, options


@dataclass(frozen=True)
class NoSettings:
    """A chain has no settings but those of its stages."""


class CSDChain(Generator):
    """Runs each stage on the clamped result of the one before.

    Args:
        stages: The arguments of each `ChainStage`, in the order in which they run.
    """

    defaults = NoSettings()
    loaded_settings = ()

    def __init__(self, stages: Sequence[Options] = ()) -> None:
        super().__init__()
        if not stages:
            raise CSDError("CSDChain needs `stages`, or a checkpoint of a chain to take them from.")
        built = [ChainStage(**stage) for stage in stages]
        self.stages: Sequence[ChainStage] = nn.ModuleList(built)  # type: ignore[assignment]
        self.description = Description(
            scale=math.prod(stage.description.scale for stage in built),
            has_context=any(stage.description.has_context for stage in built),
        )

    def forward(  # type: ignore[override]
        self, image: Tensor, decompose: bool = False, thumbnail: Tensor | None = None, place: Tensor | None = None
    ) -> Tensor | Decomposition:
        """Run the chain. With `decompose`, the first stage's decomposition comes with the last stage's result."""
        first = self.stages[0](image, decompose=decompose, thumbnail=thumbnail, place=place)
        image = first.enhanced if decompose else first
        for number in range(1, len(self.stages)):
            is_thumbnail_needed = any(stage.description.has_context for stage in self.stages[number:])
            if thumbnail is not None and is_thumbnail_needed:
                with torch.no_grad():  # a later stage must judge the photo as the earlier ones leave it
                    thumbnail = to_thumbnail(self.stages[number - 1](thumbnail).float())
            image = image.clamp(0, 1)  # as the stage would read a saved picture
            image = self.stages[number](image, thumbnail=thumbnail, place=place)
        return first._replace(enhanced=image) if decompose else image

    def parts(self) -> list[Any]:
        """Return our generators, and the `ChainStage` of each other network. Both have a `description`."""
        parts: list[Generator | ChainStage] = []
        for stage in self.stages:
            if isinstance(stage.network, Generator):
                parts.extend(stage.network.parts())
            else:
                parts.append(stage)
        return parts

    def decomposer(self) -> Generator | None:
        first = self.stages[0].network
        return first.decomposer() if isinstance(first, Generator) else None

    @property
    def title(self) -> str:
        return " + ".join(title_of(stage.network) for stage in self.stages)

    @property
    def options(self) -> Options:
        return {"type": "CSDChain", "stages": [stage.options for stage in self.stages]}
