"""Which engine runs a model: ONNX Runtime for shipped weights on the CPU, if it is installed, or else PyTorch."""

from typing import Any, NamedTuple

from csd_basicsr.inference.graph_runner import GraphRunner, has_onnx_runtime
from csd_basicsr.inference.tiling import Runner
from csd_basicsr.tuning.machine import may_have_gpu
from csd_basicsr.weights import SHIPPED

FASTER_IN_PYTORCH = ("lite-lol", "slite-lol")  # ONNX Runtime pads their twelve channels to sixteen


class Engine(NamedTuple):
    runners: list[Runner]
    device: str
    starts_with_ours: bool  # and not with another library's network


def has_graphs(models: list[Any], device: Any, quick_start: bool) -> bool:
    """Whether they can run here, and are the best way to run these models."""
    return has_onnx_runtime() and _suit_graphs(models, device, quick_start)


def _suit_graphs(models: list[Any], device: Any, quick_start: bool) -> bool:
    if not models or not all(isinstance(model, str) and model in SHIPPED for model in models):
        return False
    is_on_cpu = quick_start or not may_have_gpu() if device is None else str(device) == "cpu"
    return is_on_cpu and (quick_start or not set(models).intersection(FASTER_IN_PYTORCH))


def with_graphs(names: list[str], tile: int | None) -> Engine:
    return Engine([GraphRunner(name, tile) for name in names], "cpu", True)


def with_torch(models: list[Any], network_type: str | None, device: Any, full_precision: bool, tile: Any) -> Engine:
    from csd_basicsr.inference.torch_runner import TorchRunner
    from csd_basicsr.loading import load_network
    from csd_basicsr.networks.generator import Generator
    from csd_basicsr.tuning.devices import checked_device, default_device

    device = default_device() if device is None else checked_device(device)
    if device.type == "cpu" and not network_type and _suit_graphs(models, device, quick_start=False):
        if has_onnx_runtime():
            return with_graphs(models, tile)  # a driver was there, but no GPU that works
        full_precision = True  # as in the graphs, so that the picture is the same on every Python
    networks = load_network(models, network_type).parts()
    runners: list[Runner] = [TorchRunner(network, device, full_precision, tile) for network in networks]
    return Engine(runners, device.type, isinstance(networks[0], Generator))
