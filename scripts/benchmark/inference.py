"""The sides that enhance arrays and files. Each imports only what it needs, so that its memory is its own."""

import subprocess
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
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = csd_basicsr.load_network(model).to(device)
    return _array_to_array(
        torch.no_grad()(lambda image: network(torch.from_numpy(image).to(device)).cpu().numpy()), size
    )


def onnx_runtime(file: Path, size: Size) -> Work:
    runtime, model = import_module("onnxruntime"), import_module("onnx").load(file)
    runtime.disable_telemetry_events()
    del model.graph.value_info[:]
    for port in (model.graph.input[0], model.graph.output[0]):
        for axis, length in zip(port.type.tensor_type.shape.dim[2:], size[::-1], strict=True):
            axis.dim_value = length
    session = runtime.InferenceSession(model.SerializeToString())
    return _array_to_array(lambda image: session.run(None, {model.graph.input[0].name: image})[0], size)


def openvino(file: Path, size: Size, precision: str | None) -> Work:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or importing OpenVINO reports itself
    core = import_module("openvino").Core()
    model = core.read_model(file)
    model.reshape([1, 3, *size[::-1]])
    compiled = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": precision} if precision else {})
    return _array_to_array(lambda image: compiled(image, share_outputs=True)[0], size)


def _array_to_array(run: Callable[[Any], Any], size: Size) -> Work:
    photo = dark_photo(size)

    def work() -> Any:
        result = run(np.array(photo.transpose(2, 0, 1)[None], np.float32, order="C") / 255)[0]
        return np.stack(list((result.clip(0, 1) * 255).round().astype(np.uint8)), axis=2)

    return work


def write_photos(folder: Path, count: int) -> None:
    """Each of another size, from 0.2 to 2 megapixels."""
    from PIL import Image

    folder.mkdir()
    for seed, size in enumerate(np.random.default_rng(0).integers((500, 400), (1700, 1200), (count, 2)).tolist()):
        Image.fromarray(dark_photo(tuple(size), seed)).save(folder / f"{seed}.jpg", quality=92)


def write_clip(file: Path, frames: int) -> None:
    av, scene = import_module("av"), dark_photo((1920 + frames, 1080))
    with av.open(file, "w") as clip:
        stream = clip.add_stream("libx264", 30, options={"preset": "veryfast"}, width=1920, height=1080)
        for left in range(frames):
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(scene[:, left : left + 1920].copy())))
        clip.mux(stream.encode())


def enhance_command(source: Path) -> Work:
    """In this process, so without the imports."""
    from csd_basicsr.cli import main

    def work() -> None:
        if main(["enhance", str(source), "-o", f"{source}-out", "--overwrite"]):
            raise RuntimeError(f"Enhancing {source} failed.")

    return work


def photos_step_by_step(folder: Path) -> Work:
    """Decoding, enhancing and encoding with no overlap, so that the time is their sum."""
    from csd_basicsr.media.codecs import jpeg
    from csd_basicsr.media.frames import MOST_PIXELS

    enhance = csd_basicsr.Enhancer()

    def work() -> None:
        for file in folder.iterdir():
            with file.open("rb") as source:
                [frame] = jpeg.read(source, MOST_PIXELS)
            frame.pixels = enhance(frame.pixels)
            with folder.with_suffix(".jpg").open("wb") as target:
                jpeg.write([frame], target)

    return work


def clip_step_by_step(file: Path) -> Work:
    from csd_basicsr.media.formats import VideoFormat
    from csd_basicsr.media.video import VideoReader, av
    from csd_basicsr.media.video_writer import VideoWriter

    enhance = csd_basicsr.Enhancer()

    def work() -> None:
        with av.open(file) as source, av.open(file.with_stem("steps"), "w") as target:
            clip = VideoReader(source)
            decoded = list(clip)
            enhanced = [enhance(frame.rgb) for frame in decoded]
            writer = VideoWriter(target, VideoFormat(".mp4", "mp4"), clip, decoded[0].original, enhanced[0].shape)
            for frame, rgb in zip(decoded, enhanced, strict=True):
                writer.write(frame, rgb)
            writer.finish()

    return work


def python(*arguments: str | Path) -> Work:
    return lambda: subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
