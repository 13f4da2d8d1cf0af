"""Reading checkpoints, ours, the authors' and other people's, without running code from them."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from csd_basicsr.checkpoints import release
from csd_basicsr.checkpoints.legacy_format import is_legacy, read_legacy
from csd_basicsr.checkpoints.size_limit import no_larger_than
from csd_basicsr.errors import CSDError
from csd_basicsr.networks.catalogue import build_network
from csd_basicsr.networks.settings_record import RECORD_KEY, WITHOUT_GRID, decode_record

USUAL_KEYS = "params", "params_ema", "params-ema", "model_state_dict", "state_dict", "model", "net"
WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")  # from DataParallel and torch.compile
MOST_COMPRESSION = 10  # torch.save does not compress, and weights hardly can be


class Checkpoint(NamedTuple):
    weights: dict[str, Tensor]
    options: Any  # as under `network_g`, if the file records them

    def built(self) -> Any:
        with no_larger_than(self.weights):
            network = build_network(self.options)
        network.load_state_dict(self.weights)
        return network

    def under(self, prefix: str) -> dict[str, Tensor]:
        return {key.removeprefix(prefix): value for key, value in self.weights.items() if key.startswith(prefix)}


def read_checkpoint(path: Path, param_key: str | None, network_type: str | None = None) -> Checkpoint:
    """The state dict under `param_key`, or else under a usual key. The authors' come converted to ours."""
    saved = read_saved(path)
    with loading(path):
        state = _unwrapped(saved, param_key)
        if not (isinstance(state, dict) and any(isinstance(value, Tensor) for value in state.values())):
            raise CSDError("it holds no network weights")
        weights = {WRAPPERS.sub("", key): value for key, value in state.items()}
        if broken := non_finite(weights):
            raise CSDError(f"{broken} is not finite (NaN or infinity)")
        if release.is_release(weights):
            weights = release.convert(weights, release.identify(weights, path, network_type))
        record = weights.get(RECORD_KEY, saved.get(RECORD_KEY))  # another library's network has it beside its weights
        options = None if record is None else _pointed_at(path, decode_record(record))
        is_without_grid = "meter.judge.0.weight" in weights and "grid.head.weight" not in weights
        return Checkpoint(weights, options or (dict(WITHOUT_GRID) if is_without_grid else None))


def read_weights(path: Path, param_key: str | None, network_type: str | None = None) -> dict[str, Tensor]:
    return read_checkpoint(path, param_key, network_type).weights


def _unwrapped(saved: Any, param_key: str | None) -> Any:
    if not isinstance(saved, dict):
        return None
    if param_key not in (None, *USUAL_KEYS):
        return saved[param_key]
    keys = (param_key, *USUAL_KEYS, *(saved if len(saved) == 1 else ()))
    return next((saved[key] for key in keys if isinstance(saved.get(key), dict)), saved)


def _pointed_at(file: Path, options: Any, prefix: str = "") -> Any:
    """A chain's published stages can only be built from their weights, so they are told where those are."""
    for number, stage in enumerate((options or {}).get("stages", ())):
        inner = f"{prefix}stages.{number}.network."
        if _pointed_at(file, stage["network"], inner) is None:
            stage |= {"weights": str(file), "prefix": f"{inner}model."}
    return options


def non_finite(weights: dict[str, Any]) -> str | None:
    """The key of the first broken tensor. An attention mask may hold minus infinity on purpose."""
    tensors = ((key, value) for key, value in weights.items() if isinstance(value, Tensor) and "mask" not in key)
    # A tensor that is larger than its storage is an expanded view, of which one copy of each value will do.
    return next((key for key, tensor in tensors if not _stored(tensor).isfinite().all()), None)


def _stored(tensor: Tensor) -> Tensor:
    is_expanded = tensor.numel() * tensor.element_size() > tensor.untyped_storage().nbytes()
    return tensor.new_empty(0).set_(tensor.untyped_storage()) if is_expanded else tensor


def read_saved(path: Path) -> Any:
    """A safetensors file, or whatever `torch.save` wrote, as long as it is only tensors and plain values."""
    with loading(path), path.open("rb") as file:
        try:
            if path.suffix.lower() == ".safetensors":
                return safetensors.torch.load(file.read())
            if is_legacy(file):
                return read_legacy(file)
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
