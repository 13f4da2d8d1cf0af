"""The sides that enhance arrays. Each imports only what it needs, so that its memory is its own."""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import csd_basicsr
from benchmark.harness import Work

Size = tuple[int, int]  # width and height


def dark_photo(size: Size, seed: int = 0) -> Any:
    from PIL import Image
    from skimage import data

    scene = np.asarray(Image.fromarray(data.stereo_motorcycle()[seed % 2]).resize(size)) // 6
    return scene + np.random.default_rng(seed).integers(0, 3, scene.shape, np.uint8)


def enhancer(model: str, size: Size) -> Work:
    enhance, photo = csd_basicsr.Enhancer(model), dark_photo(size)
    return lambda: enhance(photo)


def plain(model: str, size: Size) -> Work:
    """Eager fp32, NCHW, on the whole image."""
    return _in_pytorch(csd_basicsr.load_network(model).to(_device()), size)


def onnx_runtime(file: Path, size: Size) -> Work:
    from csd_basicsr.inference import graph_runner

    runtime, model = graph_runner.onnx_runtime(), import_module("onnx").load(file)
    del model.graph.value_info[:]
    for port in (model.graph.input[0], model.graph.output[0]):
        for axis, length in zip(port.type.tensor_type.shape.dim[2:], size[::-1], strict=True):
            axis.dim_value = length
    session = runtime.InferenceSession(model.SerializeToString())
    return _array_to_array(lambda image: session.run(None, {model.graph.input[0].name: image})[0], size)


def exported(file: Path, size: Size) -> Work:
    import torch
    from torch.export.passes import move_to_device_pass

    program = move_to_device_pass(torch.export.load(file), _device())
    return _in_pytorch(program.module(), size)


def openvino(file: Path, size: Size, precision: str | None) -> Work:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or importing OpenVINO reports itself
    core = import_module("openvino").Core()
    model = core.read_model(file)
    model.reshape([1, 3, *size[::-1]])
    compiled = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": precision} if precision else {})
    return _array_to_array(lambda image: compiled(image, share_outputs=True)[0], size)


def _device() -> str:
    """A baseline gets the GPU too, since ours takes it."""
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _in_pytorch(network: Callable[[Any], Any], size: Size) -> Work:
    import torch

    device = _device()

    @torch.no_grad()
    def run(image: Any) -> Any:
        return network(torch.from_numpy(image).to(device)).cpu().numpy()

    return _array_to_array(run, size)


def _array_to_array(run: Callable[[Any], Any], size: Size) -> Work:
    photo = dark_photo(size)

    def work() -> Any:
        result = run(np.array(photo.transpose(2, 0, 1)[None], np.float32, order="C") / 255)[0]
        return np.stack(list((result.clip(0, 1) * 255).round().astype(np.uint8)), axis=2)

    return work
