"""Running one tile through the exported graphs of shipped weights, in ONNX Runtime."""

import json
import os
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import cv2
import numpy as np

from csd_basicsr.geometry.padding import margin, pad_pixels, padded_place, rounded_up
from csd_basicsr.inference.tiling import Area, Conditioning
from csd_basicsr.media.pixels import Pixels, colours_of, to_planes, white_of
from csd_basicsr.networks.description import Description
from csd_basicsr.tuning.machine import cpu_threads
from csd_basicsr.weights import graph_file

DEFAULT_TILE = 640
OPENCV_DEPTHS = {np.uint8: cv2.CV_8U, np.uint16: cv2.CV_16U}


def has_onnx_runtime() -> bool:
    """Say whether ONNX Runtime is installed, without loading it. It has no build for Python 3.15."""
    return find_spec("onnxruntime") is not None


def onnx_runtime() -> ModuleType:
    """Import ONNX Runtime with its telemetry off. That has to be set before it loads, so import it only here."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = import_module("onnxruntime")
    runtime.disable_telemetry_events()  # some Windows builds heed only this
    return runtime


class Graph:
    """One exported part of shipped weights, to be called with its inputs by name.

    It runs on the caller's thread: whole tiles side by side are faster, and no pool of threads is lost in a fork.
    """

    def __init__(self, name: str, part: str) -> None:
        runtime = onnx_runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every size
        self.session = runtime.InferenceSession(graph_file(name, part), options, providers=["CPUExecutionProvider"])

    def __call__(self, **inputs: Pixels) -> Pixels:
        try:
            return self.session.run(None, inputs)[0]
        except Exception as error:  # ONNX Runtime's errors have no common base, and none is for a lack of memory
            if "alloc" in str(error):
                raise MemoryError(str(error)) from error
            raise


class GraphRunner:
    """A `tiling.Runner` on the CPU. `scripts/export_graphs.py` writes its graphs."""

    def __init__(self, name: str, tile: int | None) -> None:
        self.name = name
        self.tile = tile or DEFAULT_TILE
        self._tile_graph = Graph(name, "tile")
        stored_description = self._tile_graph.session.get_modelmeta().description
        self.description = Description(**json.loads(stored_description))

    def __reduce__(self) -> tuple[type[GraphRunner], tuple[str, int]]:
        """Pickle only the arguments, since ONNX Runtime's sessions cannot be pickled."""
        return GraphRunner, (self.name, self.tile)

    @cached_property
    def _context_graph(self) -> Graph:
        return Graph(self.name, "context")

    @cached_property
    def _brighter_graph(self) -> Graph:
        return Graph(self.name, "brighter")

    def workers(self) -> int:
        return cpu_threads()

    def prepare_to_tile(self) -> None:
        """Do nothing: shipped networks describe themselves, so there is nothing to find out."""

    def read_context(self, thumbnail: Pixels) -> Pixels:
        return self._context_graph(thumbnail=_to_rgb(thumbnail))

    def run(self, tile: Pixels, conditioning: Conditioning, kept: Area, target: Pixels) -> None:
        height, width = tile.shape[:2]
        padded = self._with_border(tile)
        padded_height, padded_width = padded.shape[:2]

        inputs = {"image": _to_rgb(padded)}
        if conditioning.context is not None:
            inputs["context"] = conditioning.context
        if conditioning.thumbnail is not None and conditioning.place:
            place = padded_place(conditioning.place, (height, width), (padded_height, padded_width))
            inputs["thumbnail"] = _to_rgb(conditioning.thumbnail)
            inputs["place"] = np.array([place], np.float32)
        rgb = self._tile_graph(**inputs)

        top = margin(height, padded_height)
        left = margin(width, padded_width)
        rows, columns = kept
        rgb = rgb[..., top:, left:][..., rows, columns]
        if conditioning.gain != 1:
            rgb = self._brighter_graph(result=rgb, gain=np.array(conditioning.gain, np.float32))
        _store(rgb, target)

    def _with_border(self, tile: Pixels) -> Pixels:
        """Mirror the network's border around a tile. The graph leaves this to us, since bytes are many times faster."""
        border = self.description.border
        if not border:
            return tile
        padded_size = [rounded_up(side + 2 * border, self.description.multiple) for side in tile.shape[:2]]
        return pad_pixels(tile, *padded_size)


def _to_rgb(pixels: Pixels) -> Pixels:
    """Return (H, W, C) pixels as (1, 3, H, W) in 0..1. Grey is repeated, and alpha is dropped."""
    if pixels.dtype.kind == "f":
        pixels = pixels.clip(0, 1)
    batch = to_planes(pixels)[None]
    return batch[:, :3] if colours_of(pixels) == 3 else batch[:, [0, 0, 0]]


def _store(rgb: Pixels, target: Pixels) -> None:
    """Write a (1, 3, H, W) result into the colour channels of `target`, clamped and in its type."""
    colours = colours_of(target)
    planes = list(rgb[0])
    if colours == 1:
        planes = [cv2.cvtColor(cv2.merge(planes), cv2.COLOR_RGB2GRAY)]
    depth = OPENCV_DEPTHS.get(target.dtype.type)
    if depth is None:
        planes = [plane.clip(0, 1) for plane in planes]
    else:  # round(white * plane), clamped: addWeighted is OpenCV's one call that does it all
        planes = [cv2.addWeighted(plane, white_of(target), plane, 0, 0, dtype=depth) for plane in planes]
    target[..., :colours] = np.atleast_3d(cv2.merge(planes))
