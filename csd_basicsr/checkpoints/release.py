"""Reading the `weight.pth` files that the paper's authors released."""

import re
from collections.abc import Iterator
from pathlib import Path

from torch import Tensor

from csd_basicsr.errors import CSDError
from csd_basicsr.networks.csd import NETWORKS
from csd_basicsr.networks.settings import LOWEST_FLOOR, Settings
from csd_basicsr.networks.settings_record import RECORD_KEY

# The authors used no floor, and trained the illumination towards a grey that is often below 0.02.
RELEASE_SETTINGS = {"guidance": "max_edge", "floor": LOWEST_FLOOR}


def is_release(state: dict[str, Tensor]) -> bool:
    return "attention_conv10.weight" in state


def named_by_folder(path: Path) -> str | None:
    """CSDNet or CSDGAN, if the file's folder is called after exactly one of them, as `CSDNet_LOL` is."""
    words = re.split(r"[^a-z]+", path.absolute().parent.name.lower())
    named = [name for name in ("CSDNet", "CSDGAN") if name.lower() in words]
    return named[0] if len(named) == 1 else None


def identify(state: dict[str, Tensor], path: Path, network_type: str | None) -> str:
    if "attention_conv1_1.weight" not in state:
        return "SLiteCSDNet"
    if "conv5_1.weight" not in state:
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
    network = NETWORKS[network_type](**RELEASE_SETTINGS)
    their_layer = dict(_layer_names(network.settings))
    converted = network.state_dict()
    for key in converted:
        layer, _, tensor = key.rpartition(".")
        if key != RECORD_KEY and tensor != "num_batches_tracked":  # PyTorch 0.4.0 kept no such count
            converted[key] = state[f"{their_layer[layer]}.{tensor}"]
    return converted


def _layer_names(settings: Settings) -> Iterator[tuple[str, str]]:
    """Our name and the release's for every layer that a network of this depth may have."""
    depth = len(settings.widths)
    for stream, prefix in (("illumination", "attention_"), ("reflectance", "")):
        units = {}
        for level, number in enumerate(range(11 - depth, 10)):  # their decoders all end at level 9
            yield f"{stream}_decoder.{level}.up", f"{prefix}deconv{number - 1}"
            units[f"decoder.{level}.unit"] = f"{number}_2"
            for unit in (0, 1):
                units[f"decoder.{level}.units.{unit}"] = f"{number}_{unit + 1}"
                units[f"encoder.levels.{level}.{unit}"] = f"{level + 1}_{unit + 1}"
                units[f"encoder.bottleneck.{unit}"] = f"{depth}_{unit + 1}"
        for ours, theirs in units.items():
            yield f"{stream}_{ours}.conv", f"{prefix}conv{theirs}"
            yield f"{stream}_{ours}.norm", f"{prefix}bn{theirs}"
        yield f"{stream}_head", f"{prefix}conv10"
