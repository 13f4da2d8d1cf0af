"""What every enhancing network of ours has in common."""

from dataclasses import asdict, replace
from typing import Any, NamedTuple

from torch import Tensor, nn

from csd_basicsr.geometry.thumbnails_torch import View, to_thumbnail, view_of
from csd_basicsr.networks.description import Description
from csd_basicsr.networks.settings_record import RECORD_KEY, decode_record, encode_record


class Decomposition(NamedTuple):
    """What a network gives with `decompose=True`."""

    enhanced: Tensor  # (N, 3, H, W), nominally 0..1 and not clamped
    reflectance: Tensor  # (N, 3, H, W) in -1..1: the paper's R before the division, or FastCSDNet's result
    illumination: Tensor  # (N, 1, H, W) in 0..1, before the floor
    guidance: Tensor | None  # (N, 1, h, w)
    undivided: Tensor  # (N, C, h, w), features of the decoder
    divided: Tensor  # the same after the CSD connection


class Generator(nn.Module):
    """A network that enhances (N, 3, H, W) RGB images in 0..1, of any size, and keeps its settings with its weights.

    A subclass gives `defaults`, `description` and `enhance`, and `read_context` if it looks at the whole photo. It
    passes its arguments on to this constructor, where each one that is not None replaces that field of `defaults`.
    """

    defaults: Any  # a frozen dataclass, whose fields are the keys under `network_g`
    description: Description
    loaded_settings: tuple[str, ...] = ("floor",)  # these change what weights mean, so loading a state dict sets them
    fp32_modules: tuple[str, ...] = ()  # patterns for the names of the modules that mixed precision must leave alone

    def __init__(self, **arguments: object) -> None:
        super().__init__()
        given = {name: value for name, value in arguments.items() if value is not None}
        self.settings = replace(self.defaults, **given)

    def forward(
        self,
        image: Tensor,
        decompose: bool = False,
        thumbnail: Tensor | None = None,
        context: Tensor | None = None,
        place: Tensor | None = None,
    ) -> Any:
        """Return the enhanced images, or with `decompose` their `Decomposition`.

        The other arguments are for a crop or a tile of a larger photo. Without them, `image` is the whole photo.

        Args:
            image: (N, 3, H, W), RGB in 0..1.
            decompose: Whether to return the illumination and the reflectance too.
            thumbnail: The whole photo's thumbnail, as in a `View`.
            context: What `read_context` gave for that thumbnail, to save reading it for every tile.
            place: Where `image` lies in the photo, as in a `View`.
        """
        if image.ndim != 4 or image.shape[1] != 3:
            raise ValueError(f"Expected RGB images of shape (N, 3, H, W), got {tuple(image.shape)}.")

        view = None
        if self.description.has_map:
            view = view_of(image) if thumbnail is None or place is None else View(thumbnail, place)
        if self.description.has_context and context is None:
            if thumbnail is None:
                thumbnail = view.thumbnail if view else to_thumbnail(image)
            context = self.read_context(thumbnail)
        return self.enhance(image, decompose, context, view)

    def read_context(self, thumbnail: Tensor) -> Tensor:
        """Return all that the network knows of the photo as a whole: (N, 3, 48, 48) -> (N, C, 1, 1).

        For a clip, this is averaged over neighbouring frames, which keeps the exposure steady.
        """
        raise NotImplementedError

    def enhance(
        self, image: Tensor, decompose: bool, context: Tensor | None, view: View | None
    ) -> Tensor | Decomposition:
        """Do the network's own work. It gets a `context` and a `view` if its description asks for them."""
        raise NotImplementedError

    def parts(self) -> list[Generator]:
        """Return the networks that run one after another, each over the whole picture. Only a chain has several."""
        return [self]

    def decomposer(self) -> Generator | None:
        """Return the network that answers `decompose=True`. A chain that starts with a foreign network has none."""
        return self

    @property
    def is_joined_by_loss(self) -> bool:
        """Whether only a reconstruction loss ties the illumination to the result, as in some ablations."""
        return False

    @property
    def options(self) -> dict[str, Any]:
        """What `network_g` would say to build this network."""
        return {"type": type(self).__name__, **asdict(self.settings)}

    def get_extra_state(self) -> Tensor:
        """Return the record of the settings, which PyTorch adds to the state dict."""
        return encode_record(self.options)

    def set_extra_state(self, state: Tensor) -> None:
        """Take over the `loaded_settings` from the record in a state dict that is being loaded."""
        recorded = decode_record(state) or {}
        loaded = {name: recorded[name] for name in self.loaded_settings if name in recorded}
        self.settings = replace(self.settings, **loaded)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any) -> None:
        state_dict.setdefault(prefix + RECORD_KEY, self.get_extra_state())  # bare weights leave the settings alone
        super()._load_from_state_dict(state_dict, prefix, *arguments)
