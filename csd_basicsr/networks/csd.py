"""Context-sensitive decomposition (Ma et al., 2022): one network, and the paper's four variants of it."""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.geometry.padding import rounded_up
from csd_basicsr.geometry.padding_torch import crop_to, pad_to
from csd_basicsr.networks.description import Description
from csd_basicsr.networks.generator import Decomposition, Generator
from csd_basicsr.networks.guidance import GUIDANCE, to_grey
from csd_basicsr.networks.layers import conv, initialise
from csd_basicsr.networks.settings import Settings
from csd_basicsr.networks.settings_record import decode_record
from csd_basicsr.networks.unet import Decoded, Encoder, SkipBlock, SkiplessBlock, decoder

SMALLEST_MULTIPLE = 16  # the authors pad their shallower networks to this too
DARKEST = 1e-3  # a root has no gradient at zero


class CSDNetwork(Generator):
    """Two streams, in which the reflectance's features and output are divided by the illumination's.

    With x the photo in 0..1 and u = 2x - 1:

        I    = sigmoid(IENet([guidance, grey]))       the illumination
        gate = sigmoid(IENet's decoder features)      at each scale
        R    = tanh(RENet(u))                         the reflectance; its decoder reads features / gate
        y    = R / I, plus u if `residual`            and the result is (y + 1) / 2

    Nothing is divided by less than `floor`.
    """

    defaults = Settings()
    weightless = ("join", "divide", "divide_bottleneck", "residual", "gamma", "guidance", "floor")
    # bf16 would merge neighbouring grey levels of a dark photo, and a division magnifies its rounding.
    sensitive = ("*_encoder.levels.0.0", "*_head", "sigmoid")

    def __init__(self, **changes: Any) -> None:
        super().__init__(**changes)
        settings = self.settings
        widths, kernel = settings.widths, settings.head_kernel
        multiple = max(SMALLEST_MULTIPLE, 2 ** (len(widths) - 1))
        self.description = Description(1, multiple, _reach(settings), tile=840 if widths[0] <= 16 else 640)
        cue_channels = 1 if settings.guidance == "none" else 2

        if settings.layout == "two_unets":
            self.illumination_encoder = Encoder(cue_channels, settings)
            self.illumination_decoder = decoder(SkipBlock, widths[-1], settings)
        elif settings.layout == "shared_encoder":
            self.illumination_decoder = decoder(SkiplessBlock, cue_channels + widths[-1], settings)
        light_channels = widths[0] + (cue_channels if settings.layout == "one_unet" else 0)
        self.illumination_head = conv(light_channels, 1, kernel)
        self.reflectance_encoder = Encoder(3, settings)
        self.reflectance_decoder = decoder(SkipBlock, widths[-1], settings)
        self.reflectance_head = conv(widths[0], 3, kernel)
        self.sigmoid = nn.Sigmoid()
        initialise(self)

    def enhance(self, image: Tensor, decompose: bool, context: None) -> Tensor | Decomposition:
        settings, size = self.settings, image.shape[2:]
        if settings.gamma != 1:
            image = image.clamp_min(DARKEST) ** settings.gamma
        grey = to_grey(image)
        guidance = guide(grey) if (guide := GUIDANCE[settings.guidance]) else None
        cues = grey if guidance is None else torch.cat([guidance, grey], dim=1)
        signed = 2 * image - 1

        padded_size = [self._padded(side) for side in size]
        last, light = self._streams(pad_to(signed, *padded_size), pad_to(cues, *padded_size))
        reflectance = crop_to(self.reflectance_head(last.output), *size).tanh()
        illumination = crop_to(self.illumination_head(light), *size).sigmoid()

        result = reflectance / illumination.clamp_min(settings.floor) if settings.join == "csd" else reflectance
        enhanced = ((result + signed if settings.residual else result) + 1) / 2
        if not decompose:
            return enhanced
        features = crop_to(last.undivided, *size), crop_to(last.divided, *size)
        return Decomposition(enhanced, reflectance, illumination, guidance, *features)

    def _streams(self, signed: Tensor, cues: Tensor) -> tuple[Decoded, Tensor]:
        """The reflectance's last decoder block, and what the illumination's head reads."""
        settings = self.settings
        if settings.layout == "two_unets":
            light, light_skips = self.illumination_encoder(cues)
            gate = self._gate(light) if settings.divide_bottleneck else None
            features, skips = self.reflectance_encoder(signed, gate)
        else:
            features, skips = self.reflectance_encoder(signed)
            light = torch.cat([F.max_pool2d(cues, 2 ** len(skips)), features], dim=1)
            light_skips = skips.copy()

        for level, block in enumerate(self.reflectance_decoder):
            gate = None
            if settings.layout != "one_unet":
                light = self.illumination_decoder[level](light, light_skips.pop()).output
                gate = self._gate(light)
            decoded = block(features, skips.pop(), gate, settings.divide)  # popped, so that its memory is freed
            features = decoded.output
        return decoded, torch.cat([cues, features], dim=1) if settings.layout == "one_unet" else light

    def _gate(self, light: Tensor) -> Tensor | None:
        if self.settings.join != "csd":
            return None
        gate = self.sigmoid(light)
        return gate.clamp_min(self.settings.floor) if gate.requires_grad else gate.clamp_min_(self.settings.floor)

    def _padded(self, side: int) -> int:
        # In training, BatchNorm needs more than one value per channel at the deepest level.
        multiple = self.description.multiple
        return rounded_up(max(side, multiple + 1) if self.training else side, multiple)

    @property
    def is_joined_by_loss(self) -> bool:  # type: ignore[override]
        return self.settings.join == "loss"

    def set_extra_state(self, state: Tensor) -> None:
        if (order := (decode_record(state) or {}).get("unit_order")) not in (None, self.settings.unit_order):
            raise CSDError(f"These weights need a network with unit_order: {order}.")
        super().set_extra_state(state)


def _reach(settings: Settings) -> int:
    """Followed backwards from the head, and counted from the edge of a block that the deepest level sees as one."""
    reach, halvings = settings.head_kernel // 2, len(settings.widths) - 1
    for _ in range(halvings):
        reach = (reach + 3) // 2 + 1  # a decoder block's three convolutions, and its upsampling
    reach += 3  # the bottleneck's two units, and the detour through a gate
    for _ in range(halvings):
        reach = 2 * reach + settings.encoder_units
    return reach + 1  # the guidance map


class CSDNet(CSDNetwork):
    """Two full U-Nets, 17.3M parameters."""


class CSDGAN(CSDNetwork):
    """CSDNet plus its input: the generator for unpaired training."""

    defaults = Settings(residual=True)


class LiteCSDNet(CSDNetwork):
    """Two U-Nets of twelve channels, 43K parameters."""

    defaults = Settings(widths=(12, 12, 12, 12), encoder_units=1, divide_bottleneck=False, head_kernel=3)


class SLiteCSDNet(CSDNetwork):
    """LiteCSDNet with one encoder for both streams, 26K parameters."""

    defaults = replace(LiteCSDNet.defaults, layout="shared_encoder")


NETWORKS = {network.__name__: network for network in (CSDNet, CSDGAN, LiteCSDNet, SLiteCSDNet)}
