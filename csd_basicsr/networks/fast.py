"""FastCSDNet: context-sensitive decomposition with no convolution at full size."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csd_basicsr.networks.exposure import Exposure, Meter, brightest_channel, to_thumbnail
from csd_basicsr.networks.generator import Decomposition, Generator, check_rgb
from csd_basicsr.networks.guidance import difference
from csd_basicsr.networks.kernels import Conv, add_shuffled_, scale_and_shift_, upsample
from csd_basicsr.networks.layers import divide
from csd_basicsr.networks.padding import crop_to, pad_to, rounded_up
from csd_basicsr.networks.settings import FastSettings

LIGHT_SCALE = 4  # the illumination stream works at this fraction of the size
LIGHT_WIDTH = 16
BORDER = 4  # mirrored pixels that keep the convolutions' zero padding from framing the result


class FastCSDNet(Generator):
    """The photo divided by an illumination that cannot clip it, plus a correction of noise and colour.

    A crop or a tile needs the whole photo's `thumbnail`, or the `exposure` that `meter` reads from that.
    """

    defaults = FastSettings()
    multiple = 8
    reach = 48

    def __init__(self, **changes: object) -> None:
        super().__init__(**changes)
        half, quarter, eighth = self.settings.widths
        self.style_sizes = [LIGHT_WIDTH, quarter, quarter, half, half]
        self.meter = Meter(sum(self.style_sizes), self.settings.dropout)

        self.light = nn.Conv2d(3, LIGHT_WIDTH, 3, padding=1)
        self.light_gate = nn.Conv2d(LIGHT_WIDTH, quarter, 1)
        self.light_head = nn.Conv2d(LIGHT_WIDTH, 1, 1)

        self.to_half = nn.Conv2d(3, half, 4, stride=2, padding=1)
        self.to_quarter = nn.Conv2d(half, quarter, 3, stride=2, padding=1)
        self.to_eighth = nn.Conv2d(quarter, eighth, 3, stride=2, padding=1)
        self.at_eighth = nn.Conv2d(eighth, quarter, 3, padding=1)
        self.at_quarter = nn.Conv2d(quarter, quarter, 3, padding=1)
        self.narrow = nn.Conv2d(quarter, half, 1)
        self.at_half = nn.Conv2d(half, half, 3, padding=1)
        self.head = Conv(half, 3 * 4)
        for conv in (self.light, self.to_half, self.to_quarter, self.to_eighth):
            nn.init.kaiming_normal_(conv.weight)
        for conv in (self.light_head, self.head):
            for parameter in conv.parameters():
                nn.init.zeros_(parameter)

    def forward(
        self, image: Tensor, decompose: bool = False, thumbnail: Tensor | None = None, exposure: Exposure | None = None
    ) -> Tensor | Decomposition:
        check_rgb(image)
        image, size = image.contiguous(), image.shape[2:]  # arithmetic on three interleaved channels is slow
        if exposure is None:
            exposure = self.meter(to_thumbnail(image) if thumbnail is None else thumbnail)
        light_style, *styles = exposure.style.split(self.style_sizes, dim=1)
        frame = 0 if self.training else 2 * BORDER
        dark = pad_to(image, *(rounded_up(side + frame, self.multiple) for side in size))
        peak = brightest_channel(dark)

        local, gate, guidance = self._light_stream(F.avg_pool2d(peak, LIGHT_SCALE), exposure, light_style)
        gain = self._gain(peak, exposure, local)
        lit = dark * gain
        del dark, local  # so that their memory, which is in the cache, serves again
        detail, undivided, divided = self._reflectance_stream(lit, gate, styles)
        # The correction fades out towards white, so a lamp keeps its colour.
        headroom = torch.addcmul(exposure.need, peak.square(), -exposure.need)
        enhanced = crop_to(torch.addcmul(lit, _recoloured(detail, lit, exposure.colour), headroom), *size)
        if not decompose:
            return enhanced
        return Decomposition(enhanced, 2 * enhanced - 1, crop_to(1 / gain, *size), guidance, undivided, divided)

    def _gain(self, peak: Tensor, exposure: Exposure, local: Tensor | None = None) -> Tensor:
        """One over the illumination, which rises from the shadows' to 1 and is never below the brightest channel."""
        shadow = exposure.shadow_light.exp().clamp_min(self.settings.floor)
        squared = torch.addcmul(shadow.square(), shadow * exposure.bend, peak)
        return torch.lerp(squared if local is None else squared * local, peak.new_ones(()), peak.square()).rsqrt_()

    def _light_stream(self, peak: Tensor, exposure: Exposure, style: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A full-size factor on the illumination, the gate for the reflectance's features, and the guidance map."""
        lit = peak * self._gain(peak, exposure)
        guidance = difference(lit)
        cues = torch.cat([2 * lit - 1, peak, 4 * guidance], dim=1).contiguous(memory_format=torch.channels_last)
        light = self.light(cues)
        light = _activated(light.add_(style))
        local = (exposure.need * self.light_head(light).tanh()).exp()
        local = F.interpolate(local, scale_factor=LIGHT_SCALE, mode="bilinear")
        return local, self.light_gate(light).sigmoid_() + 0.5, guidance

    def _reflectance_stream(self, lit: Tensor, gate: Tensor, styles: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The correction in blocks of 2x2 pixels, and the decoder's features on either side of the CSD connection."""
        half = self.to_half(lit.clone(memory_format=torch.channels_last).sub_(0.5))
        quarter = _activated(self.to_quarter(half))
        eighth = self.at_eighth(_activated(self.to_eighth(quarter)))
        undivided = upsample(eighth).add_(quarter)
        divided = divide(undivided, gate)
        quarter = _activated(_styled(self.at_quarter(divided), *styles[:2]))
        half = upsample(self.narrow(quarter)).add_(half)
        half = _activated(_styled(self.at_half(half), *styles[2:]))
        return self.head(half), undivided, divided

    def set_extra_state(self, state: Tensor) -> None:
        """The settings came from the same record, when the network was built."""


def _activated(features: Tensor) -> Tensor:
    return F.leaky_relu(features, 0.2, inplace=True)


def _styled(features: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return scale_and_shift_(features, 1 + scale, shift)


def _recoloured(detail: Tensor, lit: Tensor, colour: Tensor) -> Tensor:
    """The detail plus an affine map of the colours."""
    matrix, offset = colour.split([9, 3], dim=1)
    with torch.autocast(lit.device.type, enabled=False):
        return add_shuffled_(
            torch.baddbmm(offset.flatten(2), matrix.reshape(-1, 3, 3), lit.flatten(2)).view_as(lit), detail
        )
