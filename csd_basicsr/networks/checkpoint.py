"""Reading checkpoints, ours and the authors', without running code from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from csd_basicsr.errors import CSDError
from csd_basicsr.networks import release
from csd_basicsr.networks.csd import NETWORKS, CSDNetwork
from csd_basicsr.networks.settings import RECORD_KEY, decode_record


def load_network(path: str | PathLike[str], network_type: str | None = None) -> CSDNetwork:
    """Rebuild a network from its checkpoint, on the CPU and in evaluation mode, with EMA weights if there are any.

    `network_type` says whether a file of the authors' is "CSDNet" or "CSDGAN", where its folder's name does not.
    """
    file = Path(path).expanduser()
    weights = read_weights(file, "params_ema", network_type)
    with blaming(file):
        options = recorded_options(weights)
        found = options.pop("type")
        if network_type not in (None, found):
            raise CSDError(f"it holds a {found}, not a {network_type}")
        network = NETWORKS[found](**options)
        network.load_state_dict(weights)
    return network.eval()


def read_weights(path: Path, param_key: str | None, network_type: str | None = None) -> dict[str, Tensor]:
    """The state dict under `param_key`, or else the only one in the file. The authors' come converted to ours."""
    saved = read_saved(path)
    with blaming(path):
        if isinstance(saved, dict) and param_key in (None, "params", "params_ema"):
            saved = next((saved[key] for key in (param_key, "params", "params_ema") if key in saved), saved)
        else:
            saved = saved[param_key] if isinstance(saved, dict) else None
        if not (isinstance(saved, dict) and any(isinstance(value, Tensor) for value in saved.values())):
            raise CSDError("it holds no network weights")
        weights = {key.removeprefix("module."): value for key, value in saved.items()}
        if release.is_release(weights):
            return release.convert(weights, release.identify(weights, path, network_type))
    return weights


def recorded_options(weights: dict[str, Tensor]) -> dict[str, Any]:
    if RECORD_KEY not in weights:
        raise CSDError("its weights are not those of a CSD network")
    return decode_record(weights[RECORD_KEY])


def read_saved(path: Path) -> Any:
    """Whatever `torch.save` wrote, as long as it is only tensors and plain values."""
    with blaming(path), path.open("rb") as file:
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # damage surfaces as anything from EOFError to KeyError
            raise CSDError("it is cut off, damaged, or not a PyTorch file of tensors and plain values") from error


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn what goes wrong with a file's contents into an error that names the file."""
    try:
        yield
    except KeyError as error:
        raise CSDError(f"Cannot load {path}: {error} is missing.") from error
    except OSError as error:
        raise CSDError(f"Cannot load {path}: {error.strerror}.") from error
    except (CSDError, AttributeError, RuntimeError, TypeError, ValueError) as error:
        raise CSDError(f"Cannot load {path}: {str(error).rstrip('. ')}.") from error
