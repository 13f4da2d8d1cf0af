"""From a file to a state dict, and to the options of its network if it records them."""

import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn

from csd_basicsr.checkpoints import release
from csd_basicsr.checkpoints.legacy_format import is_legacy, read_legacy
from csd_basicsr.checkpoints.size_limit import no_larger_than
from csd_basicsr.errors import CSDError
from csd_basicsr.networks.catalogue import build_network
from csd_basicsr.networks.settings_record import FIRST_FAST_NETWORK, RECORD_KEY, decode_record

USUAL_KEYS = "params", "params_ema", "params-ema", "model_state_dict", "state_dict", "model", "net"
WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")  # from DataParallel and torch.compile
MOST_COMPRESSION = 10  # torch.save does not compress, and weights hardly can be


class Checkpoint(NamedTuple):
    weights: dict[str, Tensor]
    options: dict[str, Any] | None  # as under `network_g`, if the file records them

    def build(self) -> nn.Module:
        """Build the network that the options describe, and load the weights into it."""
        assert self.options
        with no_larger_than(self.weights):
            network = build_network(self.options)
        network.load_state_dict(self.weights)
        return network

    def weights_under(self, prefix: str) -> dict[str, Tensor]:
        """Return the state dict of one part of the network, such as a chain's stage."""
        return {key.removeprefix(prefix): value for key, value in self.weights.items() if key.startswith(prefix)}


def read_checkpoint(path: Path, param_key: str | None, network_type: str | None = None) -> Checkpoint:
    """Read the state dict under `param_key`, or else under a usual key. The authors' files are converted to ours."""
    saved = read_saved(path)
    with naming_file(path):
        state = _state_dict_in(saved, param_key)
        if not isinstance(state, dict) or not any(isinstance(value, Tensor) for value in state.values()):
            raise CSDError("it holds no network weights")
        weights = {WRAPPERS.sub("", key): value for key, value in state.items()}
        if broken_key := non_finite(weights):
            raise CSDError(f"{broken_key} is not finite (NaN or infinity)")
        if release.is_release(weights):
            weights = release.convert(weights, release.identify(weights, path, network_type))
        return Checkpoint(weights, _recorded_options(path, saved, weights))


def read_weights(path: Path, param_key: str | None, network_type: str | None = None) -> dict[str, Tensor]:
    return read_checkpoint(path, param_key, network_type).weights


def _state_dict_in(saved: object, param_key: str | None) -> object:
    """Find the state dict in what a file holds. It may be under a key, or be the whole of it."""
    if not isinstance(saved, dict):
        return None
    if param_key is not None and param_key not in USUAL_KEYS:
        return saved[param_key]
    keys = [param_key, *USUAL_KEYS]
    if len(saved) == 1:
        keys.extend(saved)
    for key in keys:
        if isinstance(saved.get(key), dict):
            return saved[key]
    return saved


def _recorded_options(path: Path, saved: dict[str, Any], weights: dict[str, Tensor]) -> dict[str, Any] | None:
    record = weights.get(RECORD_KEY, saved.get(RECORD_KEY))  # another library's network has it beside its weights
    options = None if record is None else decode_record(record)
    if options:
        _locate_published_stages(options, path)
        return options
    is_first_fast_network = "meter.judge.0.weight" in weights and "grid.head.weight" not in weights
    return dict(FIRST_FAST_NETWORK) if is_first_fast_network else None


def _locate_published_stages(options: dict[str, Any], file: Path, prefix: str = "") -> None:
    """Tell each published stage of a chain where its weights are, since it can only be built from those."""
    for number, stage in enumerate(options.get("stages", ())):
        stage_prefix = f"{prefix}stages.{number}.network."
        if stage["network"] is None:
            stage |= {"weights": str(file), "prefix": f"{stage_prefix}model."}
        else:
            _locate_published_stages(stage["network"], file, stage_prefix)


def non_finite(weights: Mapping[str, object]) -> str | None:
    """Return the key of the first tensor that holds NaN or infinity, if there is one."""
    for key, value in weights.items():
        is_mask = "mask" in key  # an attention mask may hold minus infinity on purpose
        if isinstance(value, Tensor) and not is_mask and not _stored_values(value).isfinite().all():
            return key
    return None


def _stored_values(tensor: Tensor) -> Tensor:
    """Return each value once. An expanded view can claim far more of them than its storage holds."""
    storage = tensor.untyped_storage()
    is_expanded = tensor.numel() * tensor.element_size() > storage.nbytes()
    return tensor.new_empty(0).set_(storage) if is_expanded else tensor


def read_saved(path: Path) -> Any:
    """Read a safetensors file, or whatever `torch.save` wrote, as long as it is only tensors and plain values."""
    with naming_file(path), path.open("rb") as file:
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


def _check_archive(archive: zipfile.ZipFile, file_size: int) -> None:
    """Check the sizes and the checksums, at neither of which `torch.load` looks."""
    if sum(entry.file_size for entry in archive.infolist()) > MOST_COMPRESSION * file_size:
        raise CSDError(f"it would unpack to more than {MOST_COMPRESSION} times its size")
    has_checksums = any(entry.CRC for entry in archive.infolist())  # `torch.save` can be told to leave them at 0
    if has_checksums and archive.testzip():
        raise CSDError("it is damaged: its checksum is wrong")


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Turn what goes wrong with a file's contents into an error that names the file."""
    try:
        yield
    except KeyError as error:
        raise CSDError(f"Cannot load {path}: {error} is missing.") from error
    except OSError as error:
        raise CSDError(f"Cannot load {path}: {error.strerror}.") from error
    except (CSDError, AttributeError, RuntimeError, TypeError, ValueError) as error:
        raise CSDError(f"Cannot load {path}: {str(error).rstrip('. ')}.") from error
