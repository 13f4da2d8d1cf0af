"""Running one tile through the exported graphs of shipped weights, in ONNX Runtime."""

import json
import os
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np

from csd_basicsr.geometry.padding import margin, padded_place, rounded_up
from csd_basicsr.inference.tiling import Whole
from csd_basicsr.media.pixels import Pixels, colours_of, to_planes, white_of
from csd_basicsr.networks.description import Description
from csd_basicsr.tuning.machine import cpu_threads
from csd_basicsr.weights import graph_file

TILE = 640
DEPTHS = {np.uint8: cv2.CV_8U, np.uint16: cv2.CV_16U}


def has_onnx_runtime() -> bool:
    """It has no build for Python 3.15."""
    return find_spec("onnxruntime") is not None


def onnx_runtime() -> Any:
    """Unless it is told not to before it loads, it reports to its maker."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = import_module("onnxruntime")
    runtime.disable_telemetry_events()  # some Windows builds heed only this
    return runtime


class Graph:
    """It runs on the caller's thread: whole tiles side by side are faster, and no pool is lost in a fork."""

    def __init__(self, name: str, part: str) -> None:
        runtime = onnx_runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every size
        self.session = runtime.InferenceSession(graph_file(name, part), options, providers=["CPUExecutionProvider"])

    def __call__(self, **inputs: Pixels) -> Pixels:
        try:
            return self.session.run(None, inputs)[0]
        except Exception as error:  # its errors have no common base, and none of their own for this
            if "alloc" in str(error):
                raise MemoryError(str(error)) from error
            raise


class GraphRunner:
    """A `tiling.Runner` on the CPU. The graphs are those of `scripts/export_graphs.py`."""

    def __init__(self, name: str, tile: int | None) -> None:
        self.name, self.tile, self.graph = name, tile or TILE, Graph(name, "tile")
        self.description = Description(**json.loads(self.graph.session.get_modelmeta().description))

    def __reduce__(self) -> Any:
        return GraphRunner, (self.name, self.tile)

    @cached_property
    def meter(self) -> Graph:
        return Graph(self.name, "context")

    @cached_property
    def brighter(self) -> Graph:
        return Graph(self.name, "brighter")

    def workers(self) -> int:
        return cpu_threads()

    def prepare_to_tile(self) -> None:
        """Shipped networks describe themselves, so there is nothing to find out."""

    def read_context(self, thumbnail: Pixels) -> Pixels:
        return self.meter(thumbnail=_to_rgb(thumbnail))

    def run(self, tile: Pixels, whole: Whole, kept: tuple[slice, slice], target: Pixels) -> None:
        size, told = tile.shape[:2], {} if whole.context is None else {"context": whole.context}
        tile = self._with_border(tile)
        if whole.thumbnail is not None and whole.place:
            place = np.array([padded_place(whole.place, size, tile.shape[:2])], np.float32)
            told |= {"thumbnail": _to_rgb(whole.thumbnail), "place": place}
        top, left = map(margin, size, tile.shape[:2], strict=True)
        rgb = self.graph(image=_to_rgb(tile), **told)[..., top:, left:][..., kept[0], kept[1]]
        _store(rgb if whole.gain == 1 else self.brighter(result=rgb, gain=np.array(whole.gain, np.float32)), target)

    def _with_border(self, tile: Pixels) -> Pixels:
        """The graph leaves this to us, since bytes are mirrored many times faster."""
        if not (border := self.description.border):
            return tile
        sides = [(side, rounded_up(side + 2 * border, self.description.multiple)) for side in tile.shape[:2]]
        (top, bottom), (left, right) = ((margin(*side), side[1] - side[0] - margin(*side)) for side in sides)
        return np.atleast_3d(cv2.copyMakeBorder(tile, top, bottom, left, right, cv2.BORDER_REFLECT_101))


def _to_rgb(pixels: Pixels) -> Pixels:
    """(H, W, C) -> (1, 3, H, W) in 0..1."""
    planes = to_planes(pixels.clip(0, 1) if pixels.dtype.kind == "f" else pixels)[None]
    return planes[:, :3] if colours_of(pixels) == 3 else planes[:, [0, 0, 0]]


def _store(rgb: Pixels, target: Pixels) -> None:
    colours, planes = colours_of(target), list(rgb[0])
    if colours == 1:
        planes = [cv2.cvtColor(cv2.merge(planes), cv2.COLOR_RGB2GRAY)]
    if (depth := DEPTHS.get(target.dtype.type)) is None:
        planes = [plane.clip(0, 1) for plane in planes]
    else:  # OpenCV's one call that scales, rounds and clamps
        planes = [cv2.addWeighted(plane, white_of(target), plane, 0, 0, dtype=depth) for plane in planes]
    target[..., :colours] = np.atleast_3d(cv2.merge(planes))
