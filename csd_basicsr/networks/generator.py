"""What every enhancing network of ours has in common."""

from dataclasses import asdict, replace
from typing import Any, NamedTuple

from torch import Tensor, nn

from csd_basicsr.geometry.thumbnails_torch import View, to_thumbnail, view_of
from csd_basicsr.networks.description import Description
from csd_basicsr.networks.settings_record import RECORD_KEY, decode_record, encode_record


class Decomposition(NamedTuple):
    enhanced: Tensor  # (N, 3, H, W), nominally 0..1 and not clamped
    reflectance: Tensor  # (N, 3, H, W) in -1..1
    illumination: Tensor  # (N, 1, H, W) in 0..1, before the floor
    guidance: Tensor | None  # (N, 1, h, w)
    undivided: Tensor  # (N, C, h, w), a feature of the decoder
    divided: Tensor  # the same after the CSD connection


class Generator(nn.Module):
    """Enhances (N, 3, H, W) RGB images in 0..1, of any size. Keyword arguments replace fields of `defaults`.

    A subclass gives `defaults`, `description` and `enhance`, and `read_context` if it looks at the whole photo.
    """

    defaults: Any  # a frozen dataclass, whose fields are the keys under `network_g`
    description: Description
    weightless: tuple[str, ...] = ("floor",)  # settings that change what weights mean, and so are loaded with them
    sensitive: tuple[str, ...] = ()  # patterns for the names of the modules that need fp32
    is_joined_by_loss = False  # whether only a reconstruction loss ties the illumination to the result

    def __init__(self, **changes: Any) -> None:
        super().__init__()
        self.settings = replace(self.defaults, **changes)

    def forward(
        self,
        image: Tensor,
        decompose: bool = False,
        thumbnail: Tensor | None = None,
        context: Tensor | None = None,
        place: Tensor | None = None,
    ) -> Any:
        """The result, or its `Decomposition`.

        A crop comes with its photo's `thumbnail` and its `place` in that, as in a `View`. A `context` that was read
        before stands in for reading it again. A network that has a map gets both: `(context, view)`.
        """
        if image.ndim != 4 or image.shape[1] != 3:
            raise ValueError(f"Expected RGB images of shape (N, 3, H, W), got {tuple(image.shape)}.")
        view = None
        if self.description.has_map:
            view = view_of(image) if thumbnail is None or place is None else View(thumbnail, place)
            thumbnail = view.thumbnail if thumbnail is None else thumbnail
        if context is None and self.description.has_context:
            context = self.read_context(to_thumbnail(image) if thumbnail is None else thumbnail)
        return self.enhance(image, decompose, context if view is None else (context, view))

    def read_context(self, thumbnail: Tensor) -> Tensor:
        """(N, 3, 48, 48) -> (N, C, 1, 1): all that the network knows of the photo as a whole. Video averages it."""
        raise NotImplementedError

    def enhance(self, image: Tensor, decompose: bool, context: Any) -> Tensor | Decomposition:
        raise NotImplementedError

    def parts(self) -> list[Generator]:
        """The networks that run one after another, each over the whole picture."""
        return [self]

    def decomposer(self) -> Generator | None:
        """The network that answers `decompose=True`, if one does."""
        return self

    @property
    def options(self) -> dict[str, Any]:
        """What `network_g` would say to build this network."""
        return {"type": type(self).__name__, **asdict(self.settings)}

    def get_extra_state(self) -> Tensor:
        return encode_record(self.options)

    def set_extra_state(self, state: Tensor) -> None:
        record = decode_record(state) or {}
        self.settings = replace(self.settings, **{key: record[key] for key in self.weightless if key in record})

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any) -> None:
        state_dict.setdefault(prefix + RECORD_KEY, self.get_extra_state())  # bare weights leave the settings alone
        super()._load_from_state_dict(state_dict, prefix, *arguments)
