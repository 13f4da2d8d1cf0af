"""Which engine runs a model, ONNX Runtime or PyTorch, and on which device.

`choose_engine` is the one place that decides. Importing PyTorch takes longer than enhancing a phone's photo, so it
is imported only if it runs the model, or if nothing else can say whether a GPU works.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from csd_basicsr.inference.graph_runner import GraphRunner, has_onnx_runtime
from csd_basicsr.inference.tiling import Runner
from csd_basicsr.media.formats import is_video
from csd_basicsr.tuning.machine import may_have_gpu
from csd_basicsr.weights import SHIPPED

if TYPE_CHECKING:
    import torch

    from csd_basicsr.loading import Model

type Device = str | torch.device  # an alias is lazy, so a signature that has it can be read without torch

SMALL_JOB_BYTES = 5 * 10**6  # about one photo from a phone
FASTER_IN_PYTORCH = ("lite-lol", "slite-lol")  # ONNX Runtime pads their twelve channels to sixteen


class Engine(NamedTuple):
    """What runs a model, where, and whether in fp32 only."""

    name: Literal["onnxruntime", "pytorch"]
    device: Device
    full_precision: bool


ONNX_RUNTIME = Engine("onnxruntime", "cpu", full_precision=True)


def choose_engine(
    models: Sequence[Model], *, network_type: str | None, device: Device | None, full_precision: bool, quick_start: bool
) -> Engine:
    """Return the engine for these arguments of `Enhancer`.

    The numbers are the rows of the table "Which engine runs" in docs/enhancing.md. The first that applies decides.
    """
    is_shipped = not network_type and _are_shipped_names(models)
    is_photo_or_lol = is_shipped and not any(model in FASTER_IN_PYTORCH for model in models)
    asks_for_cpu = str(device) == "cpu"

    # 1. Without ONNX Runtime: PyTorch. It uses fp32 where ONNX Runtime would, so every Python gives the same picture.
    if not has_onnx_runtime():
        torch_device = _working_device(device)
        replaces_onnx_runtime = is_photo_or_lol and torch_device.type == "cpu"
        return Engine("pytorch", torch_device, full_precision or replaces_onnx_runtime)

    # 2. Any shipped name, for a small job that asks for no device but the CPU: ONNX Runtime.
    if is_shipped and quick_start and (device is None or asks_for_cpu):
        return ONNX_RUNTIME

    # Row 4 is taken early where a GPU is ruled out already, since asking PyTorch about one would import it.
    if is_photo_or_lol and (asks_for_cpu or (device is None and not may_have_gpu())):
        return ONNX_RUNTIME

    # 3. Any model, where there is a GPU that works: PyTorch.
    torch_device = _working_device(device)
    if torch_device.type != "cpu":
        return Engine("pytorch", torch_device, full_precision)

    # 4. `photo` and `lol` on the CPU: ONNX Runtime.
    if is_photo_or_lol:
        return ONNX_RUNTIME

    # 5. The lite networks, a checkpoint, a module, or a chain that has one of those: PyTorch.
    return Engine("pytorch", torch_device, full_precision)


def is_small_job(files: Sequence[Path]) -> bool:
    """Say whether these files would be done before PyTorch had started. The command then asks for `quick_start`."""
    if any(is_video(file) or not file.is_file() for file in files):
        return False
    return sum(file.stat().st_size for file in files) <= SMALL_JOB_BYTES


class LoadedModel(NamedTuple):
    """A model that is ready to run on its engine."""

    runners: list[Runner]  # one for each of its networks, in order
    device_type: str  # such as cpu or cuda
    starts_with_ours: bool  # and not with another library's network


def load_on(engine: Engine, models: Sequence[Model], network_type: str | None, tile: int | None) -> LoadedModel:
    """Load a chain of models for the engine that `choose_engine` gave."""
    if engine.name == "onnxruntime":
        return LoadedModel([GraphRunner(str(name), tile) for name in models], "cpu", starts_with_ours=True)

    import torch

    from csd_basicsr.inference.torch_runner import TorchRunner
    from csd_basicsr.loading import load_network
    from csd_basicsr.networks.generator import Generator

    device = torch.device(engine.device)
    networks = load_network(models, network_type).parts()
    runners: list[Runner] = [TorchRunner(network, device, engine.full_precision, tile) for network in networks]
    return LoadedModel(runners, device.type, starts_with_ours=isinstance(networks[0], Generator))


def _are_shipped_names(models: Sequence[Model]) -> bool:
    return bool(models) and all(isinstance(model, str) and model in SHIPPED for model in models)


def _working_device(device: Device | None) -> torch.device:
    """Return the device that was asked for, once it has run something, or else the best one. This imports PyTorch."""
    from csd_basicsr.tuning.devices import checked_device, default_device

    return default_device() if device is None else checked_device(device)
