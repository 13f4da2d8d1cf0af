"""Context-sensitive decomposition (Ma et al., 2022): one network, and the paper's four variants of it."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csd_basicsr.networks.guidance import GUIDANCE, to_grey
from csd_basicsr.networks.layers import Encoder, Head, PlainStage, SkipStage, decoder
from csd_basicsr.networks.padding import crop_to, pad_to
from csd_basicsr.networks.settings import Settings, decode_record, encode_record


class Decomposition(NamedTuple):
    enhanced: Tensor  # (N, 3, H, W), nominally 0..1 and not clamped
    reflectance: Tensor  # (N, 3, H, W) in -1..1
    illumination: Tensor  # (N, 1, H, W) in 0..1, before the floor


class CSDNetwork(nn.Module):
    """Two streams, in which the reflectance's features and output are divided by the illumination's.

    Keyword arguments replace fields of the variant's `Settings`.
    """

    defaults = Settings()

    def __init__(self, **changes: Any) -> None:
        super().__init__()
        self.settings = settings = replace(self.defaults, **changes)
        widths, kernel = settings.widths, settings.head_kernel
        cue_channels = 1 if settings.guidance == "none" else 2

        if settings.shared_encoder:
            self.illumination_decoder = decoder(PlainStage, cue_channels + widths[-1], widths)
        else:
            self.illumination_encoder = Encoder(cue_channels, widths, settings.encoder_units)
            self.illumination_decoder = decoder(SkipStage, widths[-1], widths)
        self.illumination_head = Head(widths[0], 1, kernel, padding=kernel // 2)
        self.reflectance_encoder = Encoder(3, widths, settings.encoder_units)
        self.reflectance_decoder = decoder(SkipStage, widths[-1], widths)
        self.reflectance_head = Head(widths[0], 3, kernel, padding=kernel // 2)

        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.BatchNorm2d):
                nn.init.normal_(module.weight, mean=0 if isinstance(module, nn.Conv2d) else 1, std=0.02)

    def forward(self, image: Tensor, decompose: bool = False) -> Tensor | Decomposition:
        """Enhance (N, 3, H, W) RGB images in 0..1, of any size."""
        if image.ndim != 4 or image.shape[1] != 3:
            raise ValueError(f"Expected RGB images of shape (N, 3, H, W), got {tuple(image.shape)}.")
        size = image.shape[2:]
        grey = to_grey(image)
        guide = GUIDANCE[self.settings.guidance]
        cues = torch.cat([guide(grey), grey], dim=1) if guide else grey
        signed = 2 * image - 1

        padded_size = [self._padded(side) for side in size]
        streams = self._streams(pad_to(signed, *padded_size), pad_to(cues, *padded_size))
        reflectance, illumination = (crop_to(stream, *size) for stream in streams)

        result = reflectance / illumination.clamp_min(self.settings.floor)
        if self.settings.residual:
            result = result + signed
        enhanced = (result + 1) / 2
        return Decomposition(enhanced, reflectance, illumination) if decompose else enhanced

    def _streams(self, signed: Tensor, cues: Tensor) -> tuple[Tensor, Tensor]:
        if self.settings.shared_encoder:
            features, skips = self.reflectance_encoder(signed)
            light = torch.cat([F.max_pool2d(cues, 2 ** len(skips)), features], dim=1).to(features.dtype)
            light_skips = skips
        else:
            light, light_skips = self.illumination_encoder(cues)
            gate = self._gate(light) if self.settings.divide_bottleneck else None
            features, skips = self.reflectance_encoder(signed, gate)

        stages = zip(self.illumination_decoder, light_skips, self.reflectance_decoder, skips, strict=True)
        for light_stage, light_skip, stage, skip in stages:
            light = light_stage(light, light_skip)
            features = stage(features, skip, self._gate(light))
        return self.reflectance_head(features).tanh(), self.illumination_head(light).sigmoid()

    def _gate(self, light: Tensor) -> Tensor:
        return light.float().sigmoid().clamp_min(self.settings.floor)

    def _padded(self, side: int) -> int:
        multiple = max(16, 2 ** len(self.reflectance_decoder))
        # In training, BatchNorm needs more than one value per channel at the deepest level.
        return multiple * max(math.ceil(side / multiple), 2 if self.training else 1)

    def get_extra_state(self) -> Tensor:
        """Put the settings in the state dict, so that a checkpoint is complete whichever model saves it."""
        return encode_record(type(self).__name__, self.settings)

    def set_extra_state(self, state: Tensor) -> None:
        """Take over the settings that change what weights mean without changing their shapes."""
        record = decode_record(state)
        weightless = ("guidance", "floor", "residual", "divide_bottleneck")
        self.settings = replace(self.settings, **{key: record[key] for key in weightless})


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

    defaults = replace(LiteCSDNet.defaults, shared_encoder=True)


NETWORKS = {network.__name__: network for network in (CSDNet, CSDGAN, LiteCSDNet, SLiteCSDNet)}
