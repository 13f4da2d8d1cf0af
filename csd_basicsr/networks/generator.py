"""What every enhancing network of ours has in common."""

from dataclasses import asdict, replace
from typing import Any, NamedTuple

from torch import Tensor, nn

from csd_basicsr.networks.record import encode_record


class Decomposition(NamedTuple):
    enhanced: Tensor  # (N, 3, H, W), nominally 0..1 and not clamped
    reflectance: Tensor  # (N, 3, H, W) in -1..1
    illumination: Tensor  # (N, 1, H, W) in 0..1, before the floor
    guidance: Tensor | None  # (N, 1, h, w)
    undivided: Tensor  # (N, C, h, w), a feature of the decoder
    divided: Tensor  # the same after the CSD connection


class Generator(nn.Module):
    """Enhances (N, 3, H, W) RGB images in 0..1, of any size. Keyword arguments replace fields of `defaults`."""

    defaults: Any
    multiple: int  # sides are padded to a multiple of this
    reach: int  # a pixel of the result depends on no pixel farther away, except through the exposure

    def __init__(self, **changes: Any) -> None:
        super().__init__()
        self.settings = replace(self.defaults, **changes)

    @property
    def options(self) -> dict[str, Any]:
        """What `network_g` would say to build this network."""
        return {"type": type(self).__name__, **asdict(self.settings)}

    def get_extra_state(self) -> Tensor:
        return encode_record(self.options)


def check_rgb(image: Tensor) -> None:
    if image.ndim != 4 or image.shape[1] != 3:
        raise ValueError(f"Expected RGB images of shape (N, 3, H, W), got {tuple(image.shape)}.")
