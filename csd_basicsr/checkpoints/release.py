"""Reading the `weight.pth` files that the paper's authors released."""

import re
from collections.abc import Iterator
from pathlib import Path

from torch import Tensor

from csd_basicsr.errors import CSDError
from csd_basicsr.networks.csd import NETWORKS
from csd_basicsr.networks.settings import LOWEST_FLOOR, Settings
from csd_basicsr.networks.settings_record import RECORD_KEY


def is_release(state: dict[str, Tensor]) -> bool:
    """Say whether this is one of the authors' files, in which the keys of IENet start with `attention_`."""
    return "attention_conv10.weight" in state


def named_by_folder(path: Path) -> str | None:
    """Return CSDNet or CSDGAN, if the file's folder is called after exactly one of them, as `CSDNet_LOL` is."""
    words = re.split(r"[^a-z]+", path.absolute().parent.name.lower())
    named = [name for name in ("CSDNet", "CSDGAN") if name.lower() in words]
    return named[0] if len(named) == 1 else None


def identify(state: dict[str, Tensor], path: Path, network_type: str | None) -> str:
    """Return the name of the network that one of the authors' files holds."""
    has_two_encoders = "attention_conv1_1.weight" in state
    has_five_levels = "conv5_1.weight" in state
    if not has_two_encoders:
        return "SLiteCSDNet"
    if not has_five_levels:
        return "LiteCSDNet"
    name = network_type if network_type in ("CSDNet", "CSDGAN") else named_by_folder(path)
    if name is None:
        raise CSDError(
            "the authors' CSDNet and CSDGAN files look alike, so say which this is: keep it in a folder called "
            "CSDNet_LOL, CSDNet_UPE or CSDGAN, or pass network_type='CSDNet' or 'CSDGAN' to load_network"
        )
    return name


def convert(state: dict[str, Tensor], network_type: str) -> dict[str, Tensor]:
    """Rename the weights to ours, leave out the layers that the release never calls, and add the record."""
    # The authors used no floor, and trained the illumination towards a grey that is often below 0.02.
    network = NETWORKS[network_type](guidance="max_edge", floor=LOWEST_FLOOR)
    their_layer = dict(_layer_names(network.settings))
    converted = network.state_dict()
    for key in converted:
        layer, _, tensor = key.rpartition(".")
        if key != RECORD_KEY and tensor != "num_batches_tracked":  # PyTorch 0.4.0 kept no such count
            converted[key] = state[f"{their_layer[layer]}.{tensor}"]
    return converted


def _layer_names(settings: Settings) -> Iterator[tuple[str, str]]:
    """Yield our name and the authors' for every layer that a network of this depth may have.

    They number the encoder's levels from 1, the decoder's up to 9, and the head as 10. `convL_K` and `bnL_K` are
    unit K of level L, and `deconvL` leads from level L to the next.
    """
    depth = len(settings.widths)
    decoder_levels = range(11 - depth, 10)
    for stream, prefix in (("illumination", "attention_"), ("reflectance", "")):
        units = {}
        for stage, level in enumerate(decoder_levels):
            yield f"{stream}_decoder.{stage}.up", f"{prefix}deconv{level - 1}"
            units[f"decoder.{stage}.unit"] = f"{level}_2"  # SLiteCSDNet's illumination has one unit in each stage
            for unit in (0, 1):
                units[f"decoder.{stage}.units.{unit}"] = f"{level}_{unit + 1}"
        for unit in (0, 1):
            for level in range(depth - 1):
                units[f"encoder.levels.{level}.{unit}"] = f"{level + 1}_{unit + 1}"
            units[f"encoder.bottleneck.{unit}"] = f"{depth}_{unit + 1}"
        for ours, theirs in units.items():
            yield f"{stream}_{ours}.conv", f"{prefix}conv{theirs}"
            yield f"{stream}_{ours}.norm", f"{prefix}bn{theirs}"
        yield f"{stream}_head", f"{prefix}conv10"
