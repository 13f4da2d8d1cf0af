"""FastCSDNet, our redesign of context-sensitive decomposition. It has no convolution at full size."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from csd_basicsr.geometry.padding import padded_place, rounded_up
from csd_basicsr.geometry.padding_torch import crop_to, pad_to
from csd_basicsr.geometry.thumbnails_torch import View
from csd_basicsr.networks.connection import CSDConnection
from csd_basicsr.networks.description import Description
from csd_basicsr.networks.generator import Decomposition, Generator
from csd_basicsr.networks.guidance import brightest_channel, difference
from csd_basicsr.networks.layers import LEAK, AddBlocks, ColourMap, Modulate, add_style, bilinear, conv
from csd_basicsr.networks.light_grid import LightGrid
from csd_basicsr.networks.meter import Meter, Reading, without_glare
from csd_basicsr.networks.settings import FastSettings

LIGHT_SCALE = 4  # the illumination stream works at a quarter of the size
LIGHT_WIDTH = 16
GUIDANCE_GAIN = 4  # the guidance map is faint beside the other inputs
LOWEST_GATE = 0.5  # so the gate lies in 0.5..1.5, where the paper's lies in 0..1
MID_GREY = 0.5
BORDER = 4  # mirrored pixels that keep the convolutions' zero padding from framing the result


class Styles(NamedTuple):
    """The meter's style, cut into the parts that steer each layer. Each is (N, C, 1, 1)."""

    light: Tensor
    quarter_scale: Tensor
    quarter_shift: Tensor
    half_scale: Tensor
    half_shift: Tensor
    grid: Tensor | None = None


class FastCSDNet(Generator):
    """Divides the photo by an illumination that cannot clip it, and then corrects noise and colour.

    With x the photo and p its brightest channel, and need, s (the shadows' light), bend, M and b from the `Meter`:

        I = sqrt((1 - p^2) local (s^2 + s bend p) + p^2)      s in the shadows, 1 at white, and never below p
        y = x / I + need (1 - p^2) (M x / I + b + detail)     the correction fades out, so a lamp keeps its colour

    `local` is the product of the `LightGrid`'s factor, for regions, and the illumination stream's, for what is finer.
    `detail` comes from the reflectance stream. An argument that is left out has the value in `defaults`.

    Args:
        widths: The reflectance stream's channels at 1/2, 1/4 and 1/8 of the size.
        grid_width: The `LightGrid`'s channels. With 0 there is no grid, and the meter sees glare and borders.
        half_kernel: The size of the decoder's convolution at half size. 3 removes a little more noise than 1.
        glare_side: What is narrower than so many cells of the thumbnail counts as glare.
        glare_ratio: For the meter, glare is at most so many times as bright as its surroundings.
        dropout: The share of the photo's layout that is hidden from the meter in training.
        floor: The least that s can be.
    """

    settings: FastSettings
    defaults = FastSettings()
    loaded_settings = ("glare_side", "glare_ratio", "floor")
    fp32_modules = ("meter", "grid", "recolour")

    def __init__(
        self,
        *,
        widths: Sequence[int] | None = None,
        grid_width: int | None = None,
        half_kernel: int | None = None,
        glare_side: int | None = None,
        glare_ratio: float | None = None,
        dropout: float | None = None,
        floor: float | None = None,
    ) -> None:
        super().__init__(
            widths=widths,
            grid_width=grid_width,
            half_kernel=half_kernel,
            glare_side=glare_side,
            glare_ratio=glare_ratio,
            dropout=dropout,
            floor=floor,
        )
        settings = self.settings
        self.description = _describe(settings)
        half, quarter, eighth = settings.widths

        # What reads the whole photo
        self.style_sizes = [LIGHT_WIDTH, quarter, quarter, half, half]  # in the order of `Styles`
        self.grid = None
        if settings.grid_width:
            self.grid = LightGrid(settings.grid_width)
            self.style_sizes.append(settings.grid_width)
        self.meter = Meter(sum(self.style_sizes), settings.dropout)

        # What both streams use
        self.activate = nn.LeakyReLU(LEAK, inplace=True)
        self.modulate = Modulate()
        self.connection = CSDConnection()

        # The illumination stream
        self.shrink = nn.AvgPool2d(LIGHT_SCALE)
        self.enlarge = bilinear(LIGHT_SCALE)
        self.light = conv(3, LIGHT_WIDTH)
        self.light_gate = conv(LIGHT_WIDTH, quarter, 1)
        self.light_head = conv(LIGHT_WIDTH, 1, 1)

        # The reflectance stream
        self.to_half = conv(3, half, 4, stride=2)
        self.to_quarter = conv(half, quarter, stride=2)
        self.to_eighth = conv(quarter, eighth, stride=2)
        self.at_eighth = conv(eighth, quarter)
        self.at_quarter = conv(quarter, quarter)
        self.narrow = conv(quarter, half, 1)
        self.at_half = conv(half, half, settings.half_kernel)
        self.head = conv(half, 3 * 4)  # three colours for each pixel of a 2x2 block
        self.upsample = bilinear()
        self.recolour = ColourMap()
        self.add_detail = AddBlocks()

        for layer in (self.light, self.to_half, self.to_quarter, self.to_eighth):
            nn.init.kaiming_normal_(layer.weight)
        for parameter in (*self.light_head.parameters(), *self.head.parameters()):
            nn.init.zeros_(parameter)  # so that training starts from the meter's tone curve alone

    def read_context(self, thumbnail: Tensor) -> Tensor:
        if self.grid:
            thumbnail = without_glare(thumbnail, self.settings.glare_side, self.settings.glare_ratio)
        return self.meter(thumbnail)

    def enhance(
        self, image: Tensor, decompose: bool, context: Tensor | None, view: View | None
    ) -> Tensor | Decomposition:
        assert context is not None
        reading = Reading.split(context, self.meter.style_size)
        styles = Styles(*reading.style.split(self.style_sizes, dim=1))
        shadow = reading.log_shadow.exp().clamp_min(self.settings.floor)

        size = image.shape[2:]
        dark = self._padded(image)
        peak = brightest_channel(dark)
        squared_peak = peak * peak
        headroom = 1 - squared_peak

        # Estimate the illumination, and divide by it.
        local, gate, guidance = self._illumination_stream(self.shrink(peak), reading, shadow, styles.light)
        if self.grid and view:
            place = torch.cat(padded_place(view.place.split(1, dim=1), size, dark.shape[2:]), dim=1)
            local = local * self.grid(squared_peak, view.thumbnail, place, reading.need, shadow, styles.grid)
        squared_light = local * _squared_shadow_light(peak, shadow, reading.bend)
        illumination = _illumination(squared_light, squared_peak, headroom)
        lit = dark / illumination
        del dark, local, peak, squared_light  # so that the reflectance stream can use their memory

        # Correct the noise and the colour that the division has brought out.
        detail, undivided, divided = self._reflectance_stream(lit, gate, styles)
        correction = self.add_detail(self.recolour(lit, reading.colour), detail)
        weight = reading.need * headroom
        enhanced = crop_to(lit.addcmul(weight, correction), *size)  # lit + weight * correction, in one pass

        if not decompose:
            return enhanced
        reflectance = 2 * enhanced - 1  # here the photo itself was divided, so what is left of it is the reflectance
        return Decomposition(enhanced, reflectance, crop_to(illumination, *size), guidance, undivided, divided)

    def brighter(self, result: Tensor, gain: Tensor | float) -> Tensor:
        """Brighten a result's shadows by `gain`, and keep its white. It comes last, so the denoising is unchanged."""
        squared_peak = brightest_channel(result) ** 2
        return result / _illumination(1 / (gain * gain), squared_peak, 1 - squared_peak)

    def _padded(self, image: Tensor) -> Tensor:
        margins = 0 if self.training else 2 * self.description.border
        padded_size = [rounded_up(side + margins, self.description.multiple) for side in image.shape[2:]]
        return pad_to(image, *padded_size)

    def _illumination_stream(
        self, peak: Tensor, reading: Reading, shadow: Tensor, style: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Play IENet's part, on the brightest channel at a quarter of the size.

        Return the local factor at full size, the gate for the reflectance's features, and the guidance map.
        """
        squared_peak = peak * peak
        squared_light = _squared_shadow_light(peak, shadow, reading.bend)
        lit = peak / _illumination(squared_light, squared_peak, 1 - squared_peak)
        guidance = difference(lit)
        cues = torch.cat([2 * lit - 1, peak, GUIDANCE_GAIN * guidance], dim=1)

        features = self.activate(add_style(self.light(cues), style))
        local = (reading.need * self.light_head(features).tanh()).exp()
        gate = self.light_gate(features).sigmoid() + LOWEST_GATE
        return self.enlarge(local), gate, guidance

    def _reflectance_stream(self, lit: Tensor, gate: Tensor, styles: Styles) -> tuple[Tensor, Tensor, Tensor]:
        """Play RENet's part, on the photo as the illumination has divided it.

        Return the detail in blocks of 2x2 pixels, and the decoder's features before and after the CSD connection.
        """
        half = self.to_half(lit - MID_GREY)
        quarter = self.activate(self.to_quarter(half))
        eighth = self.activate(self.to_eighth(quarter))
        eighth = self.at_eighth(eighth)

        undivided = self.upsample(eighth).add_(quarter)
        divided = self.connection.divide(undivided, gate)
        quarter = self.at_quarter(divided)
        quarter = self.activate(self.modulate(quarter, 1 + styles.quarter_scale, styles.quarter_shift))

        half = self.upsample(self.narrow(quarter)).add_(half)
        half = self.at_half(half)
        half = self.activate(self.modulate(half, 1 + styles.half_scale, styles.half_shift))
        return self.head(half), undivided, divided


def _squared_shadow_light(peak: Tensor, shadow: Tensor, bend: Tensor) -> Tensor:
    """Return s^2 + s bend p, which is the meter's tone curve before white is taken into account."""
    return torch.addcmul(shadow**2, shadow * bend, peak)


def _illumination(squared_light: Tensor | float, squared_peak: Tensor, headroom: Tensor) -> Tensor:
    """Return sqrt(light^2 (1 - p^2) + p^2), which is 1 at white and never below p. `headroom` is 1 - p^2."""
    return (squared_light * headroom).add_(squared_peak).sqrt()


def _describe(settings: FastSettings) -> Description:
    return Description(
        multiple=8,
        overlap=40 if settings.half_kernel == 1 else 48,
        tile=1100,
        has_context=True,
        has_map=settings.grid_width > 0,
        has_light=True,
        border=BORDER,
    )
