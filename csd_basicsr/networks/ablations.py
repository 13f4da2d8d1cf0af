"""What the paper's ablations change in CSDNet: where it divides, and how much the two streams share.

SLiteCSDNet is here too, since it has the layout of the ablation Arc_d. `experiments/ablations.py` names each ablation.
"""

from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csd_basicsr.networks.connection import CSDConnection, Halves
from csd_basicsr.networks.layers import Unit, bilinear, conv
from csd_basicsr.networks.settings import Settings
from csd_basicsr.networks.unet import StreamOutputs, build_decoder

if TYPE_CHECKING:
    from csd_basicsr.networks.csd import CSDNet


class UpsampledOnly(CSDConnection):
    """CSDNet_a, which leaves the skip undivided."""

    def divide_halves(self, halves: Halves, gate: Tensor) -> Halves:
        return Halves(self.divide(halves.upsampled, gate), halves.skip)


class SkipOnly(CSDConnection):
    """CSDNet_b, which leaves the upsampled features undivided."""

    def divide_halves(self, halves: Halves, gate: Tensor) -> Halves:
        return Halves(halves.upsampled, self.divide(halves.skip, gate))

    def shown_half(self, halves: Halves) -> Tensor:
        return halves.skip


class NoConnection(CSDConnection):
    """Arc_a, Arc_c and Arc_e, which divide nowhere. The reflectance is the result, and a loss joins the streams."""

    def divide(self, features: Tensor, gate: Tensor) -> Tensor:
        return features


def ablated_connection(settings: Settings) -> CSDConnection | None:
    """Return what takes the CSD connection's place under these settings, or None if nothing does."""
    if settings.join == "loss":
        return NoConnection()
    if settings.divide == "upsampled":
        return UpsampledOnly()
    if settings.divide == "skip":
        return SkipOnly()
    return None


class SkiplessStage(nn.Module):
    """A stage of the illumination's decoder where that has no encoder of its own: y = unit(upsample(x))."""

    def __init__(self, in_channels: int, width: int, unit_order: str, is_last: bool) -> None:
        super().__init__()
        self.upsample = bilinear()
        self.unit = Unit(in_channels, width, unit_order, normalised=not is_last)

    def forward(self, features: Tensor) -> Tensor:
        return self.unit(self.upsample(features))


def add_smaller_ienet(network: CSDNet, cue_channels: int) -> None:
    """Give the network what is left of IENet when it shares RENet's encoder, or all of RENet."""
    settings = network.settings
    if settings.layout == "shared_encoder":
        network.illumination_decoder = build_decoder(SkiplessStage, cue_channels + settings.widths[-1], settings)
        network.illumination_head = conv(settings.widths[0], 1, settings.head_kernel)
    else:
        network.illumination_head = conv(cue_channels + settings.widths[0], 1, settings.head_kernel)


def run_with_one_encoder(network: CSDNet, colours: Tensor, cues: Tensor) -> StreamOutputs:
    """Run both streams in a layout that has only RENet's encoder."""
    encoded, skips = network.reflectance_encoder(colours)
    if network.settings.layout == "shared_encoder":
        return _run_two_decoders(network, encoded, skips, cues)
    return _run_one_decoder(network, encoded, skips, cues)


def _run_two_decoders(network: CSDNet, encoded: Tensor, skips: list[Tensor], cues: Tensor) -> StreamOutputs:
    """Run Arc_c, Arc_d or SLiteCSDNet, where the guidance is pooled and enters at the illumination's decoder."""
    pooled_cues = F.max_pool2d(cues, 2 ** len(skips))
    light = torch.cat([pooled_cues, encoded], dim=1)
    gates = []
    for stage in network.illumination_decoder:
        light = stage(light)
        gates.append(network.to_gate(light))
    illumination = network.illumination_head(light)
    del light  # so that RENet's decoder can use its memory

    features, undivided, divided = network.renet_decoder(encoded, skips, gates)
    return StreamOutputs(illumination, network.reflectance_head(features), undivided, divided)


def _run_one_decoder(network: CSDNet, encoded: Tensor, skips: list[Tensor], cues: Tensor) -> StreamOutputs:
    """Run Arc_a or Arc_b, where one U-Net has both heads and the guidance enters at the illumination's."""
    open_gates = [encoded.new_ones(()) for _ in skips]  # there are no features of the illumination to divide by
    features, undivided, divided = network.renet_decoder(encoded, skips, open_gates)
    illumination = network.illumination_head(torch.cat([cues, features], dim=1))
    return StreamOutputs(illumination, network.reflectance_head(features), undivided, divided)
