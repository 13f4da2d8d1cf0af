"""Loading a file's weights into a network that an option file describes, or saying why they do not fit."""

import re
from contextlib import suppress

from torch import Tensor, nn

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.networks.published import PublishedNetwork
from csd_basicsr.networks.record import RECORD_KEY

EXAMPLES = 3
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


def fitted(weights: dict[str, Tensor], network: nn.Module, strict: bool = True) -> dict[str, Tensor]:
    """Return the weights under the network's own names. Unless `strict`, it is enough that one layer fits."""
    own = {key: value for key, value in network.state_dict().items() if not key.endswith(RECORD_KEY)}
    renamed = max(weights, _from_esrgan(weights), key=lambda candidate: len(candidate.keys() & own.keys()))
    fitting = {key for key in own if key in renamed and _shape(renamed[key]) == _shape(own[key])}

    # A bias or a counter can fit by chance, and would leave the network as good as untrained.
    kernels = {name for name, parameter in network.named_parameters() if parameter.ndim > 1}
    if kernels and not kernels & fitting and not (strict and kernels & renamed.keys()):
        raise CSDError(f"none of its layers fits {type(network).__name__}. {_advice(weights)}")
    if strict and (resized := [key for key in own if key in renamed and key not in fitting]):
        sizes = [f"{key} is {_shape(renamed[key])} in the file and {_shape(own[key])} here" for key in resized]
        heading = f"{len(resized)} of its tensors have other sizes than in this {type(network).__name__}, such as:"
        raise CSDError(listing(heading, sizes[:EXAMPLES]))
    return renamed


def load_strictly(weights: dict[str, Tensor], network: nn.Module) -> None:
    """Name only a few of the keys that differ, where PyTorch would list hundreds."""
    missing, unexpected = network.load_state_dict(fitted(weights, network), strict=False)
    sides = {"the file lacks": missing, "the network has no place for": unexpected}
    differences = [f"{side} {len(keys)} tensors, such as {keys[0]}" for side, keys in sides.items() if keys]
    if differences:
        raise CSDError(f"it does not fit this {type(network).__name__}: {', and '.join(differences)}")


def _shape(value: object) -> tuple[int, ...] | None:
    return tuple(value.shape) if isinstance(value, Tensor) else None


def _from_esrgan(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    # Its files for other scales have other layers at the end, which RRDBNet cannot take.
    if not ({"model.1.sub.0.RDB1.conv1.0.weight", "model.10.weight"} <= weights.keys() or "upconv2.weight" in weights):
        return weights
    renamed = {}
    for key, value in weights.items():
        for old, new in ESRGAN_NAMES.items():
            key = re.sub(f"^(?:{old})", new, key)
        renamed[key] = value
    return renamed


def _advice(weights: dict[str, Tensor]) -> str:
    with suppress(CSDError, KeyError, RuntimeError, ValueError):
        title = PublishedNetwork({key: value for key, value in weights.items() if RECORD_KEY not in key}).title
        return (
            f"It holds a published {title}, which loads by itself as a stage of a chain: "
            "network_g: {type: CSDChain, stages: [{weights: FILE}]}, without path:pretrain_network_g"
        )
    return "Check the network's type and settings"
