"""Exporting a network as ONNX, with free batch size, height and width, and checking the file against PyTorch."""

import logging
import warnings
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from csd_basicsr import __version__
from csd_basicsr.errors import CSDError
from csd_basicsr.inference.graph_runner import has_onnx_runtime, onnx_runtime
from csd_basicsr.media.extras import require

if TYPE_CHECKING:
    from onnx import ModelProto, ValueInfoProto

PACKAGES = "onnx onnxscript"
OPSET = 18
FREE_AXES = {0: "batch", 2: "height", 3: "width"}
TRACED_SHAPE = (2, 3, 75, 109)
CHECKED_SHAPES = ((1, 3, 128, 96), (1, 3, 37, 203))
LARGEST_DIFFERENCE = 0.5  # in grey levels
# This also tells the file from an earlier version's, which would be replaced without a record.
DOC_STRING = "Takes image and gives enhanced, both float32 (batch, 3, height, width), RGB in 0..1."


class Clamped(nn.Module):
    """A network whose result is clamped to 0..1."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.network(*inputs).clamp(0, 1)


@torch.no_grad()
def export(network: nn.Module) -> tuple[bytes, float]:
    """Return the file's content, if it agrees with the network, and their largest difference in grey levels."""
    if not has_onnx_runtime():
        raise CSDError(
            "Export checks its file with onnxruntime, which is not installed. It has no build for Python 3.15 yet, "
            "so export from Python 3.14."
        )
    require("onnxscript", "Export", PACKAGES)
    runtime = onnx_runtime()
    model = Clamped(network).eval()
    proto = traced(model, {"image": _dark_noise(TRACED_SHAPE)}, FREE_AXES)
    proto.doc_string = DOC_STRING
    content = proto.SerializeToString()

    differences = []
    try:
        session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
        for shape in CHECKED_SHAPES:
            image = _dark_noise(shape)
            exported_result = session.run(None, {"image": image.numpy()})[0]
            differences.append(np.abs(exported_result - model(image).numpy()).max())
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise CSDError(f"The export does not run at other sizes, so nothing was written: {error}") from error
    difference = 255 * float(np.max(differences))
    if not difference <= LARGEST_DIFFERENCE:  # written so, it refuses NaN too
        raise CSDError(f"The export differs from PyTorch by {difference:.1f} grey levels, so nothing was written.")
    return content, difference


def traced(model: nn.Module, inputs: dict[str, Tensor], free_axes: dict[int, str]) -> ModelProto:
    """Return the ONNX model of a module whose `forward` takes `*inputs`.

    `inputs` has an example of each, by its name. `free_axes` names the axes of the first that may have any size.
    """
    first_shape = dict.fromkeys(free_axes, torch.export.Dim.AUTO)
    fixed_shapes = [None] * (len(inputs) - 1)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they are about PyTorch's own code
            program = torch.onnx.export(
                model,
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=["enhanced"],
                dynamic_shapes={"inputs": (first_shape, *fixed_shapes)},
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__).splitlines()[0]
        raise CSDError(f"PyTorch cannot export this network: {reason}") from error
    assert program

    proto = program.model_proto
    proto.producer_name = "csd_basicsr"
    proto.producer_version = __version__
    del proto.graph.value_info[:]  # its sizes go by PyTorch's names for the axes
    _name_axes(proto.graph.input[0], free_axes, prefix="")
    _name_axes(proto.graph.output[0], free_axes, prefix="enhanced_")
    for node in proto.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of whoever exported it
    return proto


def _name_axes(port: ValueInfoProto, free_axes: dict[int, str], prefix: str) -> None:
    """Give an input's or output's free axes our names. The batch gets no prefix, since it is the same in both."""
    for axis, name in free_axes.items():
        dimension = port.type.tensor_type.shape.dim[axis]
        if dimension.dim_param:
            dimension.dim_param = name if axis == 0 else prefix + name


def _dark_noise(shape: tuple[int, ...]) -> Tensor:
    """Return noise that brightens from left to right, the same in every call."""
    noise = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    return noise * torch.linspace(0.02, 0.5, shape[3])
