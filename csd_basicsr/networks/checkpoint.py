"""Reading checkpoints, ours and the authors', without running code from them."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from csd_basicsr.errors import CSDError
from csd_basicsr.networks import release
from csd_basicsr.networks.budget import no_larger_than
from csd_basicsr.networks.catalogue import GENERATORS, build_network
from csd_basicsr.networks.csd import NETWORKS
from csd_basicsr.networks.record import RECORD_KEY, decode_record

MOST_COMPRESSION = 10  # torch.save does not compress, and weights hardly can be


def read_weights(path: Path, param_key: str | None, network_type: str | None = None) -> dict[str, Tensor]:
    """The state dict under `param_key`, or else the only one in the file. The authors' come converted to ours."""
    saved = read_saved(path)
    with loading(path):
        if isinstance(saved, dict) and param_key in (None, "params", "params_ema"):
            saved = next((saved[key] for key in (param_key, "params", "params_ema") if key in saved), saved)
        else:
            saved = saved[param_key] if isinstance(saved, dict) else None
        if not (isinstance(saved, dict) and any(isinstance(value, Tensor) for value in saved.values())):
            raise CSDError("it holds no network weights")
        weights = {key.removeprefix("module."): value for key, value in saved.items()}
        if broken := non_finite(weights):
            raise CSDError(f"{broken} is not finite (NaN or infinity)")
        if release.is_release(weights):
            return release.convert(weights, release.identify(weights, path, network_type))
    return weights


def non_finite(weights: dict[str, Any]) -> str | None:
    """The key of the first broken tensor. An attention mask may hold minus infinity on purpose."""
    tensors = ((key, value) for key, value in weights.items() if isinstance(value, Tensor) and "mask" not in key)
    # A tensor that is larger than its storage is an expanded view, of which one copy of each value will do.
    return next((key for key, tensor in tensors if not _stored(tensor).isfinite().all()), None)


def _stored(tensor: Tensor) -> Tensor:
    is_expanded = tensor.numel() * tensor.element_size() > tensor.untyped_storage().nbytes()
    return tensor.new_empty(0).set_(tensor.untyped_storage()) if is_expanded else tensor


def recorded_options(weights: dict[str, Tensor]) -> dict[str, Any] | None:
    return decode_record(weights[RECORD_KEY]) if RECORD_KEY in weights else None


def completed(asked: dict[str, Any], checkpoint: Path, strict: bool = True) -> dict[str, Any]:
    """A network's options, with those that an option file leaves out taken from its checkpoint.

    A contradiction is an error, unless loading is not strict: then the option file wins.
    """
    if asked["type"] not in GENERATORS:
        return asked
    weights = read_weights(checkpoint, "params", release.named_by_folder(checkpoint) or asked["type"])
    with loading(checkpoint):
        recorded = recorded_options(weights)
        if recorded and recorded["type"] == asked["type"]:  # a trial, since the caller builds it with no limit
            with no_larger_than(weights), torch.random.fork_rng(devices=[]):
                build_network(recorded)
        return _merged(recorded or asked, asked, strict)


def _merged(recorded: dict[str, Any], asked: dict[str, Any], strict: bool) -> dict[str, Any]:
    if len(asked.get("stages", ())) == len(recorded.get("stages", ())) > 0:
        # A chain's checkpoint holds every stage's weights, but which stages are frozen is a new run's choice.
        stages = [
            new | {"network": _merged(old["network"], new["network"], strict), "weights": None}
            for old, new in zip(recorded["stages"], asked["stages"], strict=True)
        ]
        return asked | {"stages": stages}
    if differing := [key for key, value in asked.items() if strict and recorded.get(key, value) != value]:
        theirs, ours = (", ".join(f"{key}: {side[key]}" for key in differing) for side in (recorded, asked))
        raise CSDError(f"it was made with {theirs}, but the options say {ours}")
    if recorded["type"] != asked["type"]:
        shared = ("gamma", "guidance", "floor") if {recorded["type"], asked["type"]} <= NETWORKS.keys() else ()
        recorded = {key: value for key, value in recorded.items() if key in shared}
    return recorded | asked


def read_saved(path: Path) -> Any:
    """Whatever `torch.save` wrote, as long as it is only tensors and plain values."""
    with loading(path), path.open("rb") as file:
        try:
            if zipfile.is_zipfile(file):
                _check_archive(zipfile.ZipFile(file), path.stat().st_size)
            file.seek(0)
            return torch.load(file, map_location="cpu", weights_only=True)
        except CSDError:
            raise
        except Exception as error:  # damage surfaces as anything from EOFError to KeyError
            raise CSDError("it is cut off, damaged, or not a PyTorch file of tensors and plain values") from error


def _check_archive(archive: zipfile.ZipFile, size: int) -> None:
    """torch.load looks neither at the checksums, which torch.save can be told to leave at 0, nor at the sizes."""
    if sum(entry.file_size for entry in archive.infolist()) > MOST_COMPRESSION * size:
        raise CSDError(f"it would unpack to more than {MOST_COMPRESSION} times its size")
    if any(entry.CRC for entry in archive.infolist()) and archive.testzip():
        raise CSDError("it is damaged: its checksum is wrong")


@contextmanager
def loading(path: Path) -> Iterator[None]:
    """Turn what goes wrong with a file's contents into an error that names the file."""
    try:
        yield
    except KeyError as error:
        raise CSDError(f"Cannot load {path}: {error} is missing.") from error
    except OSError as error:
        raise CSDError(f"Cannot load {path}: {error.strerror}.") from error
    except (CSDError, AttributeError, RuntimeError, TypeError, ValueError) as error:
        raise CSDError(f"Cannot load {path}: {str(error).rstrip('. ')}.") from error
