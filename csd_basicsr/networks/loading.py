from os import PathLike

from torch import nn

from csd_basicsr.errors import CSDError
from csd_basicsr.networks.chain import build_network
from csd_basicsr.networks.checkpoint import blaming, read_weights, recorded_options
from csd_basicsr.weights import SHIPPED, locate


def load_network(path: str | PathLike[str], network_type: str | None = None) -> nn.Module:
    """A network from a shipped name or a checkpoint, on the CPU, in evaluation mode, with EMA weights if it has any.

    `network_type` says whether a file of the authors' is "CSDNet" or "CSDGAN", where its folder's name does not.
    """
    file = locate(path)
    if not file.exists():
        raise CSDError(f"Cannot load {path}: No such file. The shipped weights are {', '.join(SHIPPED)}.")
    weights = read_weights(file, "params_ema", network_type)
    with blaming(file):
        options = recorded_options(weights)
        if network_type not in (None, options["type"]):
            raise CSDError(f"it holds a {options['type']}, not a {network_type}")
        network = build_network(options)
        network.load_state_dict(weights)
    return network.eval()
