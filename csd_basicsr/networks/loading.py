from os import PathLike

from csd_basicsr.errors import CSDError
from csd_basicsr.networks.budget import no_larger_than
from csd_basicsr.networks.catalogue import build_network
from csd_basicsr.networks.checkpoint import loading, read_weights, recorded_options
from csd_basicsr.networks.generator import Generator
from csd_basicsr.weights import locate_existing


def load_network(path: str | PathLike[str], network_type: str | None = None) -> Generator:
    """A network from a shipped name or a checkpoint, on the CPU, in evaluation mode, with EMA weights if it has any.

    `network_type` is for a file that does not say what it holds: the authors' "CSDNet" or "CSDGAN", or bare weights.
    """
    file = locate_existing(path)
    weights = read_weights(file, "params_ema", network_type)
    with loading(file):
        options = recorded_options(weights) or {"type": network_type}
        if not options["type"]:
            raise CSDError("it does not record its network; name that with network_type, or --network-type")
        if network_type not in (None, options["type"]):
            raise CSDError(f"it holds a {options['type']}, not a {network_type}")
        with no_larger_than(weights):
            network = build_network(options)
        network.load_state_dict(weights)
    return network.eval()
