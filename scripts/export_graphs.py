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


class Calling(nn.Module):
    """One of a network's methods, with its keywords in a row."""

    def __init__(self, network: nn.Module, method: Callable[..., Tensor], keywords: list[str]) -> None:
        super().__init__()
        self.network, self.method, self.keywords = network, method, keywords

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.method(**dict(zip(self.keywords, inputs, strict=True)))


@torch.no_grad()
def export_graphs(name: str) -> None:
    network = load_network(name)
    description, told = network.description, {}

    def write(part: str, method: Any, axes: dict[int, str], **inputs: Tensor) -> None:
        graph = traced(Calling(network, method, list(inputs)).eval(), inputs, axes)
        graph.doc_string = json.dumps(description._asdict())
        graph_file(name, part).write_bytes(graph.SerializeToString())

    image, thumbnail = torch.rand(1, 3, 75, 109), torch.rand(1, 3, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    if description.has_context:
        write("context", network.read_context, {}, thumbnail=thumbnail)
        told = {"context": network.read_context(thumbnail)}
    if description.has_map:
        told |= {"thumbnail": thumbnail, "place": torch.rand(1, 4)}
    if description.has_light:
        write("brighter", network.brighter, FREE_SIDES, result=image, gain=torch.tensor(2.0))
    if description.border:  # which the runner adds
        network.description, image = description._replace(border=0, multiple=1), torch.rand(1, 3, 96, 128)
    write("tile", network.forward, FREE_SIDES, image=image, **told)


if __name__ == "__main__":
    for name in SHIPPED:
        export_graphs(name)
