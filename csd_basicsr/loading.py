"""From whatever names a model to a network that is ready to run."""

from collections.abc import Sequence
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import Any

from torch import nn

from csd_basicsr.checkpoints.onnx_files import is_onnx
from csd_basicsr.checkpoints.reading import Checkpoint, naming_file, read_checkpoint
from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.chain import CSDChain
from csd_basicsr.foreign.published import PublishedNetwork, UnknownNetworkError
from csd_basicsr.networks.generator import Generator
from csd_basicsr.weights import locate_existing

Model = str | PathLike[str] | nn.Module


def load_network(path: Model | Sequence[Model], network_type: str | None = None) -> Generator:
    """Return a network on the CPU, in evaluation mode, with EMA weights if it has any.

    `path` is a shipped name, a checkpoint, a module to copy, or a list of those to chain. A network that is not ours
    comes as a chain of one. `network_type` is for a file that does not say what it holds and is not recognised.
    """
    models = list(path) if isinstance(path, list | tuple) else [path]
    stages = [_stage(model, network_type, is_alone=len(models) == 1) for model in models]
    if len(stages) == 1 and isinstance(stages[0]["network"], Generator):
        return stages[0]["network"].eval()
    return CSDChain(stages).eval()


def _read(file: Path, network_type: str | None) -> Checkpoint:
    """Read a checkpoint, and explain the mistake if it is an export instead."""
    try:
        return read_checkpoint(file, "params_ema", network_type)
    except CSDError:
        with naming_file(file):
            if is_onnx(file):
                raise CSDError(
                    "it is an ONNX file, which is for other programs to run. "
                    "Give the checkpoint, or the name of the shipped weights, that it was exported from"
                ) from None
        raise


def _stage(model: object, network_type: str | None, is_alone: bool) -> dict[str, Any]:
    """Return the arguments of the `ChainStage` for one model, with its network built."""
    if isinstance(model, nn.Module):
        return {"network": deepcopy(model).cpu().float()}
    if not isinstance(model, str | PathLike):
        raise CSDError(f"Expected a name, a path or a torch.nn.Module as the model, got {type(model).__name__}.")
    file = locate_existing(model)
    checkpoint = _read(file, network_type)
    with naming_file(file):
        options = checkpoint.options
        if is_alone and network_type:  # in a list, it may be meant for another of the files
            options = options or {"type": network_type}
            if options["type"] != network_type:
                raise CSDError(f"it holds a {options['type']}, not a {network_type}")
        if not options:
            try:
                return {"network": PublishedNetwork(checkpoint.weights)}
            except UnknownNetworkError:
                if not network_type:
                    raise
                options = {"type": network_type}
        return {"network": Checkpoint(checkpoint.weights, options).build(), "built_from": options}
