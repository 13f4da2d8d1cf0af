"""ONNX with free batch size, height and width."""

import logging
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from csd_basicsr import __version__
from csd_basicsr.errors import CSDError
from csd_basicsr.inference.graph_runner import has_onnx_runtime, onnx_runtime
from csd_basicsr.media.extras import require

PACKAGES = "onnx onnxscript"
TRACED_SHAPE, CHECKED_SHAPES = (2, 3, 75, 109), ((1, 3, 128, 96), (1, 3, 37, 203))
LARGEST_DIFFERENCE = 0.5  # in grey levels
OPSET, FREE_AXES = 18, {0: "batch", 2: "height", 3: "width"}
# These also tell the file from an earlier version's, which would be replaced without a record.
NOTES = "Takes image and gives enhanced, both float32 (batch, 3, height, width), RGB in 0..1."


class Clamped(nn.Module):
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
    runtime, model = onnx_runtime(), Clamped(network).eval()
    proto = traced(model, {"image": _dark(TRACED_SHAPE)}, FREE_AXES)
    proto.doc_string = NOTES
    content = proto.SerializeToString()
    try:
        session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
        checks = [(session.run(None, {"image": dark.numpy()})[0], model(dark)) for dark in map(_dark, CHECKED_SHAPES)]
        difference = 255 * float(np.max([np.abs(theirs - ours.numpy()).max() for theirs, ours in checks]))
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise CSDError(f"The export does not run at other sizes, so nothing was written: {error}") from error
    if not difference <= LARGEST_DIFFERENCE:
        raise CSDError(f"The export differs from PyTorch by {difference:.1f} grey levels, so nothing was written.")
    return content, difference


def traced(model: nn.Module, inputs: dict[str, Tensor], free_axes: dict[int, str]) -> Any:
    """The ONNX model of a module that takes `*inputs`. The free axes are those of the first."""
    free = [dict.fromkeys(free_axes, torch.export.Dim.AUTO), *[None] * (len(inputs) - 1)]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about PyTorch's own insides
            program = torch.onnx.export(
                model,
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=["enhanced"],
                dynamic_shapes={"inputs": tuple(free)},
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise CSDError(f"PyTorch cannot export this network: {str(error.__cause__).splitlines()[0]}") from error
    assert program
    proto = program.model_proto
    proto.producer_name, proto.producer_version = "csd_basicsr", __version__
    del proto.graph.value_info[:]  # its sizes go by PyTorch's names for the axes
    for port, prefix in ((proto.graph.input[0], ""), (proto.graph.output[0], "enhanced_")):
        for axis, name in free_axes.items():
            if (dimension := port.type.tensor_type.shape.dim[axis]).dim_param:
                dimension.dim_param = prefix + name if axis else name
    for node in proto.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of whoever exported it
    return proto


def _dark(shape: tuple[int, ...]) -> Tensor:
    """Noise that brightens from left to right."""
    return torch.rand(shape, generator=torch.Generator().manual_seed(0)) * torch.linspace(0.02, 0.5, shape[3])
