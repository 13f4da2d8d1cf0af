"""FastCSDNet: context-sensitive decomposition with no convolution at full size."""

from typing import Any

import torch
from torch import Tensor, nn

from csd_basicsr.geometry.padding import padded_place, rounded_up
from csd_basicsr.geometry.padding_torch import crop_to, pad_to
from csd_basicsr.networks.description import Description
from csd_basicsr.networks.generator import Decomposition, Generator
from csd_basicsr.networks.guidance import brightest_channel, difference
from csd_basicsr.networks.layers import LEAK, AddBlocks, ColourMap, Modulate, bilinear, conv, styled
from csd_basicsr.networks.light_grid import LightGrid
from csd_basicsr.networks.meter import EXPOSURE_SIZES, Meter, without_glare
from csd_basicsr.networks.settings import FastSettings

LIGHT_SCALE, LIGHT_WIDTH = 4, 16  # the illumination stream works at a quarter of the size, with so many channels
GUIDANCE_GAIN = 4  # the guidance map is faint beside the other inputs
LOWEST_GATE = 0.5
MID_GREY = 0.5
BORDER = 4  # mirrored pixels that keep the convolutions' zero padding from framing the result


class FastCSDNet(Generator):
    """The photo divided by an illumination that cannot clip it, plus a correction of noise and colour.

    With x the photo and p its brightest channel, and need, s, bend, M and b from the `Meter`:

        I = sqrt((1 - p^2) local (s^2 + s bend p) + p^2)      s in the shadows, 1 at white, and never below p
        y = x / I + need (1 - p^2) (M x / I + b + detail)     the correction fades out, so a lamp keeps its colour

    `local` is the product of the `LightGrid`'s factor, for regions, and the illumination stream's, for what is finer.
    `detail` comes from the reflectance stream. With `grid_width` 0 there is no grid, and the meter reads all as it is.
    """

    defaults = FastSettings()
    description = Description(multiple=8, overlap=40, tile=1100, has_context=True, has_light=True, border=BORDER)
    weightless = ("glare_side", "glare_ratio", "floor")
    sensitive = ("meter", "grid", "recolour")

    def __init__(self, **changes: object) -> None:
        super().__init__(**changes)
        half, quarter, eighth = self.settings.widths
        grid_width, overlap = self.settings.grid_width, self.description.overlap + 8 * (self.settings.half_kernel // 2)
        self.description = self.description._replace(has_map=grid_width > 0, overlap=overlap)
        self.grid = LightGrid(grid_width) if grid_width else None
        self.style_sizes = [LIGHT_WIDTH, quarter, quarter, half, half] + ([grid_width] if grid_width else [])
        self.meter = Meter(sum(self.style_sizes), self.settings.dropout)
        self.activate, self.modulate = nn.LeakyReLU(LEAK, inplace=True), Modulate()

        self.shrink, self.enlarge = nn.AvgPool2d(LIGHT_SCALE), bilinear(LIGHT_SCALE)
        self.light = conv(3, LIGHT_WIDTH)
        self.light_gate, self.light_head = conv(LIGHT_WIDTH, quarter, 1), conv(LIGHT_WIDTH, 1, 1)

        self.to_half = conv(3, half, 4, stride=2)
        self.to_quarter, self.to_eighth = conv(half, quarter, stride=2), conv(quarter, eighth, stride=2)
        self.at_eighth, self.at_quarter = conv(eighth, quarter), conv(quarter, quarter)
        self.narrow, self.at_half = conv(quarter, half, 1), conv(half, half, self.settings.half_kernel)
        self.head = conv(half, 3 * 4)
        self.upsample, self.recolour, self.add_detail = bilinear(), ColourMap(), AddBlocks()
        for layer in (self.light, self.to_half, self.to_quarter, self.to_eighth):
            nn.init.kaiming_normal_(layer.weight)
        for parameter in (*self.light_head.parameters(), *self.head.parameters()):
            nn.init.zeros_(parameter)

    def read_context(self, thumbnail: Tensor) -> Tensor:
        glare = self.settings.glare_side, self.settings.glare_ratio
        return self.meter(without_glare(thumbnail, *glare) if self.grid else thumbnail)

    def enhance(self, image: Tensor, decompose: bool, context: Any) -> Tensor | Decomposition:
        size, frame = image.shape[2:], 0 if self.training else 2 * self.description.border
        dark = pad_to(image, *(rounded_up(side + frame, self.description.multiple) for side in size))
        context, view = context if self.grid else (context, None)
        need, shadow_light, bend, colour, light_style, *styles = context.split(EXPOSURE_SIZES + self.style_sizes, 1)
        shadow = shadow_light.exp().clamp_min(self.settings.floor)
        peak = brightest_channel(dark)

        squared_peak = peak * peak

        local, gate, guidance = self._illumination_stream(self.shrink(peak), need, shadow, bend, light_style)
        if self.grid and view:
            place = torch.cat(padded_place(view.place.split(1, dim=1), size, dark.shape[2:]), dim=1)
            local = local * self.grid(squared_peak, view.thumbnail, place, need, shadow, styles.pop())
        illumination = _with_white_kept(local * _shadow_light(peak, shadow, bend), squared_peak)
        lit = dark / illumination
        del dark, local, peak  # so that their memory serves again
        detail, undivided, divided = self._reflectance_stream(lit, gate, styles)
        correction = self.add_detail(self.recolour(lit, colour), detail)
        enhanced = crop_to(lit.addcmul(need.addcmul(-need, squared_peak), correction), *size)
        if not decompose:
            return enhanced
        return Decomposition(enhanced, 2 * enhanced - 1, crop_to(illumination, *size), guidance, undivided, divided)

    def brighter(self, result: Tensor, gain: Tensor | float) -> Tensor:
        """As if the shadows' illumination had been lower by `gain`. It comes last, so the noise is removed as ever."""
        return result / _with_white_kept(1 / (gain * gain), brightest_channel(result) ** 2)

    def _illumination_stream(
        self, peak: Tensor, need: Tensor, shadow: Tensor, bend: Tensor, style: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """local = exp(need tanh(head)) at full size, the gate for the reflectance's features, and the guidance map."""
        lit = peak / _with_white_kept(_shadow_light(peak, shadow, bend), peak * peak)
        guidance = difference(lit)
        cues = torch.cat([2 * lit - 1, peak, GUIDANCE_GAIN * guidance], dim=1)
        light = self.activate(styled(self.light(cues), style))
        local = (need * self.light_head(light).tanh()).exp()
        return self.enlarge(local), self.light_gate(light).sigmoid() + LOWEST_GATE, guidance

    def _reflectance_stream(self, lit: Tensor, gate: Tensor, styles: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The detail in blocks of 2x2 pixels, and the decoder's features on either side of the CSD connection."""
        quarter_scale, quarter_shift, half_scale, half_shift = styles
        half = self.to_half(lit - MID_GREY)
        quarter = self.activate(self.to_quarter(half))
        eighth = self.at_eighth(self.activate(self.to_eighth(quarter)))
        undivided = self.upsample(eighth).add_(quarter)
        divided = undivided / gate
        quarter = self.activate(self.modulate(self.at_quarter(divided), 1 + quarter_scale, quarter_shift))
        half = self.upsample(self.narrow(quarter)).add_(half)
        half = self.activate(self.modulate(self.at_half(half), 1 + half_scale, half_shift))
        return self.head(half), undivided, divided


def _shadow_light(peak: Tensor, shadow: Tensor, bend: Tensor) -> Tensor:
    return torch.addcmul(shadow**2, shadow * bend, peak)


def _with_white_kept(squared_light: Tensor | float, squared_peak: Tensor) -> Tensor:
    return (squared_light * (1 - squared_peak)).add_(squared_peak).sqrt()
