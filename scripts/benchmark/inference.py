"""The sides that enhance arrays. Each imports only what it needs, so that its memory is its own."""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import csd_basicsr
from benchmark.harness import Work

if TYPE_CHECKING:
    from torch import Tensor


class Size(NamedTuple):
    """The size of a picture, in Pillow's order."""

    width: int
    height: int

    @property
    def pixels(self) -> int:
        return self.width * self.height

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


def dark_photo(size: Size, seed: int = 0) -> np.ndarray:
    """Return one of scikit-image's photos in 8-bit RGB: resized, darkened, and with a little noise."""
    from PIL import Image
    from skimage import data

    photo = Image.fromarray(data.stereo_motorcycle()[seed % 2])  # the left or the right view
    dark = np.asarray(photo.resize(size)) // 6
    return dark + np.random.default_rng(seed).integers(0, 3, dark.shape, np.uint8)


def enhancer(model: str, size: Size) -> Work:
    """Enhance a photo with our `Enhancer`."""
    enhance = csd_basicsr.Enhancer(model)
    photo = dark_photo(size)
    return lambda: enhance(photo)


def plain(model: str, size: Size) -> Work:
    """Enhance a photo in plain PyTorch: eager, in fp32 and NCHW, and on the whole image."""
    network = csd_basicsr.load_network(model).to(_device())
    return _in_pytorch(network, size)


def onnx_runtime(file: Path, size: Size) -> Work:
    """Run another project's ONNX file in ONNX Runtime, with its sides fixed to the photo's."""
    from csd_basicsr.inference import graph_runner

    runtime = graph_runner.onnx_runtime()
    model = import_module("onnx").load(file)
    del model.graph.value_info[:]  # the inner shapes, which may be for another size
    for tensor in (model.graph.input[0], model.graph.output[0]):
        _, _, height, width = tensor.type.tensor_type.shape.dim
        height.dim_value = size.height
        width.dim_value = size.width
    session = runtime.InferenceSession(model.SerializeToString())
    input_name = model.graph.input[0].name
    return _array_to_array(lambda image: session.run(None, {input_name: image})[0], size)


def exported(file: Path, size: Size) -> Work:
    """Run another project's network, as `torch.export.save` wrote it."""
    import torch
    from torch.export.passes import move_to_device_pass

    program = move_to_device_pass(torch.export.load(file), _device())
    return _in_pytorch(program.module(), size)


def openvino(file: Path, size: Size, precision: str | None) -> Work:
    """Run another project's ONNX file in OpenVINO. Without a `precision`, OpenVINO chooses one."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or importing OpenVINO reports itself
    core = import_module("openvino").Core()
    model = core.read_model(file)
    model.reshape([1, 3, size.height, size.width])
    settings = {"INFERENCE_PRECISION_HINT": precision} if precision else {}
    compiled = core.compile_model(model, "CPU", settings)
    return _array_to_array(lambda image: compiled(image, share_outputs=True)[0], size)


def _device() -> str:
    """Return the device for a baseline. It gets the GPU if there is one, since our side takes it too."""
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _in_pytorch(network: Callable[[Tensor], Tensor], size: Size) -> Work:
    import torch

    device = _device()

    @torch.no_grad()
    def run(image: np.ndarray) -> np.ndarray:
        return network(torch.from_numpy(image).to(device)).cpu().numpy()

    return _array_to_array(run, size)


def _array_to_array(run: Callable[[np.ndarray], np.ndarray], size: Size) -> Work:
    """Wrap a function of NCHW floats so that it goes from an 8-bit photo to an 8-bit photo, as `Enhancer` does."""
    photo = dark_photo(size)

    def work() -> np.ndarray:
        channels_first = photo.transpose(2, 0, 1)[None]
        result = run(np.array(channels_first, np.float32, order="C") / 255)[0]
        planes = (result.clip(0, 1) * 255).round().astype(np.uint8)
        return np.stack(list(planes), axis=2)

    return work
