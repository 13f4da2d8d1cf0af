"""Loading a file's weights into a network that an option file describes, or saying why they do not fit."""

import re
from contextlib import suppress

from torch import Tensor, nn

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.foreign.published import PublishedNetwork
from csd_basicsr.networks.settings_record import RECORD_KEY

# From the two layouts of ESRGAN's own releases to BasicSR's RRDBNet.
ESRGAN_NAMES = {
    r"model\.0\.": "conv_first.",
    r"(?:model\.1\.sub|RRDB_trunk)\.(\d+)\.RDB(\d)\.(conv\d)\.(?:0\.)?": r"body.\1.rdb\2.\3.",
    r"model\.1\.sub\.\d+\.(?=weight|bias)|trunk_conv\.": "conv_body.",
    r"model\.3\.|upconv1\.": "conv_up1.",
    r"model\.6\.|upconv2\.": "conv_up2.",
    r"model\.8\.|HRconv\.": "conv_hr.",
    r"model\.10\.": "conv_last.",
}


def load_weights(weights: dict[str, Tensor], network: nn.Module, strict: bool = True) -> dict[str, Tensor]:
    """Load the weights, and return them under the network's own names. Unless `strict`, one layer that fits will do."""
    own = network.state_dict()
    # The file's own names win, unless more of the network's are found once they are translated.
    renamed = max(weights, _from_esrgan(weights), key=lambda candidate: len(candidate.keys() & own.keys()))
    resized = [
        key for key in own if key in renamed and RECORD_KEY not in key and _shape(renamed[key]) != _shape(own[key])
    ]
    # A bias or a counter can fit by chance, and would leave the network as good as untrained.
    kernels = {name for name, parameter in network.named_parameters() if parameter.ndim > 1}

    if not strict:
        usable = {key: value for key, value in renamed.items() if key not in resized}
        outcome = network.load_state_dict(usable, strict=False)
        if kernels and outcome and kernels.issubset(outcome.missing_keys):
            raise CSDError(_nothing_fits(weights, network))
        return renamed
    try:
        network.load_state_dict(renamed)
    except RuntimeError as error:  # it lists every key, and there may be hundreds
        if kernels.isdisjoint(renamed):
            raise CSDError(_nothing_fits(weights, network)) from error
        differences = _differences(renamed, own, resized) or [str(error)]
        raise CSDError(listing(f"it does not fit this {type(network).__name__}:", differences)) from error
    return renamed


def _differences(weights: dict[str, Tensor], own: dict[str, Tensor], resized: list[str]) -> list[str]:
    missing = [key for key in own if key not in weights and RECORD_KEY not in key]
    surplus = [key for key in weights if key not in own]
    lines = []
    if missing:
        lines.append(f"the file lacks {len(missing)} tensors, such as {missing[0]}")
    if surplus:
        lines.append(f"the network has no place for {len(surplus)} tensors, such as {surplus[0]}")
    if resized:
        first = resized[0]
        sizes = f"{first} is {_shape(weights[first])} in the file and {_shape(own[first])} here"
        lines.append(f"{len(resized)} tensors have other sizes; {sizes}")
    return lines


def _shape(value: object) -> tuple[int, ...] | None:
    return tuple(value.shape) if isinstance(value, Tensor) else None


def _from_esrgan(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Give the weights of an x4 ESRGAN the names of BasicSR's RRDBNet. Any others are returned as they are."""
    # Its files for other scales have other layers at the end, which RRDBNet cannot take.
    has_first_layout = "model.1.sub.0.RDB1.conv1.0.weight" in weights and "model.10.weight" in weights
    has_second_layout = "upconv2.weight" in weights
    if not has_first_layout and not has_second_layout:
        return weights
    renamed = {}
    for key, value in weights.items():
        for old, new in ESRGAN_NAMES.items():
            key = re.sub(f"^(?:{old})", new, key)
        renamed[key] = value
    return renamed


def _nothing_fits(weights: dict[str, Tensor], network: nn.Module) -> str:
    problem = f"none of its layers fits {type(network).__name__}."
    with suppress(CSDError, KeyError, RuntimeError, ValueError):
        title = PublishedNetwork({key: value for key, value in weights.items() if RECORD_KEY not in key}).title
        return (
            f"{problem} It holds a published {title}, which loads by itself as a stage of a chain: "
            "network_g: {type: CSDChain, stages: [{weights: FILE}]}, without path:pretrain_network_g"
        )
    return f"{problem} Check the network's type and settings"
