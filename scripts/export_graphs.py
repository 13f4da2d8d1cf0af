"""Write the graphs that ONNX Runtime runs for the shipped weights. Run it whenever those or their networks change."""

import json
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from csd_basicsr import load_network
from csd_basicsr.geometry.thumbnails import THUMBNAIL_SIDE
from csd_basicsr.inference.export import traced
from csd_basicsr.weights import SHIPPED, graph_file

FREE_SIDES = {2: "height", 3: "width"}


class MethodAsModule(nn.Module):
    """Wraps a network's method as a module for the exporter, which passes the method's keywords by position."""

    def __init__(self, network: nn.Module, method: Callable[..., object], keywords: list[str]) -> None:
        super().__init__()
        self.network = network  # so that the exporter finds the weights
        self.method = method
        self.keywords = keywords

    def forward(self, *inputs: Tensor) -> object:
        return self.method(**dict(zip(self.keywords, inputs, strict=True)))


@torch.no_grad()
def export_graphs(name: str) -> None:
    """Write a graph for each part that these shipped weights have: "context", "brighter" and "tile"."""
    network = load_network(name)
    description = network.description

    def write(part: str, method: Callable[..., object], free_axes: dict[int, str], **inputs: Tensor) -> None:
        module = MethodAsModule(network, method, keywords=list(inputs)).eval()
        graph = traced(module, inputs, free_axes)
        graph.doc_string = json.dumps(description._asdict())
        graph_file(name, part).write_bytes(graph.SerializeToString())

    # The inputs are only examples to trace with.
    image = torch.rand(1, 3, 75, 109)
    thumbnail = torch.rand(1, 3, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    whole_photo_inputs = {}  # what a tile gets beside its own pixels
    if description.has_context:
        write("context", network.read_context, {}, thumbnail=thumbnail)
        whole_photo_inputs["context"] = network.read_context(thumbnail)
    if description.has_map:
        whole_photo_inputs["thumbnail"] = thumbnail
        whole_photo_inputs["place"] = torch.rand(1, 4)
    if description.has_light:
        brighter: Any = network.brighter  # `Generator` does not declare it, since few networks have it
        write("brighter", brighter, FREE_SIDES, result=image, gain=torch.tensor(2.0))
    if description.border:
        # The runner pads the tile, so the graph must not. The example then needs a size that the network can take.
        network.description = description._replace(border=0, multiple=1)
        image = torch.rand(1, 3, 96, 128)
    write("tile", network.forward, FREE_SIDES, image=image, **whole_photo_inputs)


if __name__ == "__main__":
    for name in SHIPPED:
        export_graphs(name)
