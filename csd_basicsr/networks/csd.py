"""CSDNet and its three variants, from Ma et al., "Learning Deep Context-Sensitive Decomposition" (2022).

Read `CSDNet.enhance`, then `ienet` and `renet` below it. The division is in `connection.py`, the guidance map in
`guidance.py`, and the paper's ablations in `ablations.py`.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.geometry.padding import rounded_up
from csd_basicsr.geometry.padding_torch import crop_to, pad_to
from csd_basicsr.geometry.thumbnails_torch import View
from csd_basicsr.networks import ablations
from csd_basicsr.networks.connection import CSDConnection, Halves
from csd_basicsr.networks.description import Description
from csd_basicsr.networks.generator import Decomposition, Generator
from csd_basicsr.networks.guidance import GUIDANCE, to_grey
from csd_basicsr.networks.layers import conv, initialise
from csd_basicsr.networks.settings import Settings
from csd_basicsr.networks.settings_record import decode_record
from csd_basicsr.networks.unet import DecoderStage, Encoder, StreamOutputs, build_decoder, reach_of

SMALLEST_MULTIPLE = 16  # the authors pad their shallower networks to this too
DARKEST = 1e-3  # a root has no gradient at zero


class CSDNet(Generator):
    """Two U-Nets, of which one estimates the illumination and divides the other. It has 17.3M parameters.

    With x the photo in 0..1, and u = 2x - 1:

        I = sigmoid(IENet([guidance, grey]))    the illumination
        R = tanh(RENet(u))                      the reflectance; RENet's features are divided by IENet's
        y = R / I                               the result in -1..1, so the enhanced photo is (y + 1) / 2

    An argument that is left out has the value in the class's `defaults`.

    Args:
        widths: The number of channels at each level of both U-Nets, from full size down to the bottleneck.
        encoder_units: The number of convolutions at each level of an encoder. The bottleneck always has two.
        head_kernel: The size of each U-Net's last convolution.
        divide_bottleneck: Whether the CSD connection also joins the two bottlenecks.
        residual: Whether u is added to y, as in CSDGAN.
        guidance: IENet's guidance map: the paper's `difference`, the authors' code's `max_edge`, or `none`.
        unit_order: `release` for convolution, LeakyReLU and BatchNorm, as in the authors' code, or `paper` for
            convolution, BatchNorm and ReLU, as in their text.
        floor: The least that anything is divided by. The paper has none, and can then reach NaN.
        gamma: A power to which x is raised first, to spread out its dark levels. The paper has 1.
        layout: `two_unets`, or for SLiteCSDNet and the ablations `shared_encoder` or `one_unet`.
        join: `csd`, or for an ablation `loss`, which divides nowhere.
        divide: Which half of a decoder stage's input is divided: `both`, or for an ablation `upsampled` or `skip`.
    """

    settings: Settings
    defaults = Settings()
    loaded_settings = ("join", "divide", "divide_bottleneck", "residual", "gamma", "guidance", "floor")
    # bf16 would merge neighbouring grey levels of a dark photo, and a division magnifies its rounding.
    fp32_modules = ("*_encoder.levels.0.0", "*_head", "sigmoid")

    def __init__(
        self,
        *,
        widths: Sequence[int] | None = None,
        encoder_units: int | None = None,
        head_kernel: int | None = None,
        divide_bottleneck: bool | None = None,
        residual: bool | None = None,
        guidance: str | None = None,
        unit_order: str | None = None,
        floor: float | None = None,
        gamma: float | None = None,
        layout: str | None = None,
        join: str | None = None,
        divide: str | None = None,
    ) -> None:
        super().__init__(
            widths=widths,
            encoder_units=encoder_units,
            head_kernel=head_kernel,
            divide_bottleneck=divide_bottleneck,
            residual=residual,
            guidance=guidance,
            unit_order=unit_order,
            floor=floor,
            gamma=gamma,
            layout=layout,
            join=join,
            divide=divide,
        )
        settings = self.settings
        self.description = _describe(settings)

        # IENet
        cue_channels = 1 if settings.guidance == "none" else 2
        if settings.layout == "two_unets":
            self.illumination_encoder = Encoder(cue_channels, settings)
            self.illumination_decoder = build_decoder(DecoderStage, settings.widths[-1], settings)
            self.illumination_head = conv(settings.widths[0], 1, settings.head_kernel)
        else:
            ablations.add_smaller_ienet(self, cue_channels)

        # RENet
        self.reflectance_encoder = Encoder(3, settings)
        self.reflectance_decoder = build_decoder(DecoderStage, settings.widths[-1], settings)
        self.reflectance_head = conv(settings.widths[0], 3, settings.head_kernel)

        self.sigmoid = nn.Sigmoid()  # a module, so that mixed precision can keep it in fp32
        initialise(self)

    def enhance(
        self, image: Tensor, decompose: bool, context: Tensor | None, view: View | None
    ) -> Tensor | Decomposition:
        """Enhance the image. These networks read no thumbnail of the whole photo, so `context` and `view` are None."""
        settings = self.settings
        size = image.shape[2:]
        if settings.gamma != 1:
            image = image.clamp_min(DARKEST) ** settings.gamma

        # RENet reads the colours in -1..1. IENet reads the guidance map and the grey image.
        colours = 2 * image - 1
        grey = to_grey(image)
        guidance = GUIDANCE[settings.guidance](grey)
        cues = grey if guidance is None else torch.cat([guidance, grey], dim=1)

        padded_size = [self._padded_side(side) for side in size]
        streams = self._run_streams(pad_to(colours, *padded_size), pad_to(cues, *padded_size))
        illumination = crop_to(streams.illumination, *size).sigmoid()
        reflectance = crop_to(streams.reflectance, *size).tanh()

        # The last CSD connection is y = R / I. Unlike in textbook Retinex, R is signed: a small I stretches it to
        # both sides of mid-grey, and RENet learns to allow for that.
        result = self.connection.divide(reflectance, illumination.clamp_min(settings.floor))
        if settings.residual:
            result = result + colours
        enhanced = (result + 1) / 2

        if not decompose:
            return enhanced
        undivided = crop_to(streams.undivided, *size)
        divided = crop_to(streams.divided, *size)
        return Decomposition(enhanced, reflectance, illumination, guidance, undivided, divided)

    def _run_streams(self, colours: Tensor, cues: Tensor) -> StreamOutputs:
        if self.settings.layout != "two_unets":
            return ablations.run_with_one_encoder(self, colours, cues)
        illumination, gates = self.ienet(cues)
        reflectance, undivided, divided = self.renet(colours, gates)
        return StreamOutputs(illumination, reflectance, undivided, divided)

    def ienet(self, cues: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Run IENet, the illumination estimation network, on the guidance map and the grey image.

        Return the illumination before its sigmoid, and the gates that divide RENet's features, deepest first.
        """
        features, skips = self.illumination_encoder(cues)
        gates = [self.to_gate(features)] if self.settings.divide_bottleneck else []
        for stage in self.illumination_decoder:
            features = stage(features, skips.pop())
            gates.append(self.to_gate(features))
        return self.illumination_head(features), gates

    def renet(self, colours: Tensor, gates: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Run RENet, the reflectance estimation network, dividing its features by IENet's gate at each scale.

        Return the reflectance before its tanh. For pictures of the decomposition only, also return the last stage's
        features before and after their division.
        """
        features, skips = self.reflectance_encoder.up_to_last_unit(colours)
        if self.settings.divide_bottleneck:
            features = self.connection.divide(features, gates.pop(0))
        features = self.reflectance_encoder.last_unit(features)
        features, undivided, divided = self.renet_decoder(features, skips, gates)
        return self.reflectance_head(features), undivided, divided

    def renet_decoder(
        self, features: Tensor, skips: list[Tensor], gates: list[Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Run RENet's decoder. It empties `skips` and `gates` as it goes, which frees their memory."""
        connection = self.connection
        stage: DecoderStage
        for stage in self.reflectance_decoder:  # type: ignore[assignment]
            halves = Halves(upsampled=stage.enlarge(features), skip=skips.pop())
            divided_halves = connection.divide_halves(halves, gates.pop(0))
            features = stage.merge(divided_halves.upsampled, divided_halves.skip)
        return features, connection.shown_half(halves), connection.shown_half(divided_halves)

    def to_gate(self, features: Tensor) -> Tensor:
        """Turn IENet's features into divisors between `floor` and 1."""
        gate = self.sigmoid(features)
        if gate.requires_grad:
            return gate.clamp_min(self.settings.floor)
        return gate.clamp_min_(self.settings.floor)  # in place, which saves a copy at inference

    @property
    def connection(self) -> CSDConnection:
        """The CSD connection. It follows `settings`, which loading a checkpoint can change."""
        return ablations.ablated_connection(self.settings) or CSDConnection()

    @property
    def is_joined_by_loss(self) -> bool:
        return self.settings.join == "loss"

    def _padded_side(self, side: int) -> int:
        multiple = self.description.multiple
        if self.training:  # BatchNorm then needs more than one value per channel at the bottleneck
            side = max(side, multiple + 1)
        return rounded_up(side, multiple)

    def set_extra_state(self, state: Tensor) -> None:
        """Refuse weights of the other `unit_order`, whose keys and shapes would fit all the same."""
        recorded = decode_record(state) or {}
        unit_order = recorded.get("unit_order")
        if unit_order not in (None, self.settings.unit_order):
            raise CSDError(f"These weights need a network with unit_order: {unit_order}.")
        super().set_extra_state(state)


class CSDGAN(CSDNet):
    """CSDNet plus its input, which is the generator for unpaired training."""

    defaults = Settings(residual=True)


class LiteCSDNet(CSDNet):
    """CSDNet with four levels of twelve channels. It has 43K parameters."""

    defaults = Settings(widths=(12, 12, 12, 12), encoder_units=1, divide_bottleneck=False, head_kernel=3)


class SLiteCSDNet(CSDNet):
    """LiteCSDNet with one encoder for both streams. It has 26K parameters."""

    defaults = replace(LiteCSDNet.defaults, layout="shared_encoder")


NETWORKS = {network.__name__: network for network in (CSDNet, CSDGAN, LiteCSDNet, SLiteCSDNet)}


def _describe(settings: Settings) -> Description:
    halvings = len(settings.widths) - 1
    is_narrow = settings.widths[0] <= 16  # fewer channels take less memory, so the tiles can be larger
    return Description(
        multiple=max(SMALLEST_MULTIPLE, 2**halvings),
        overlap=reach_of(settings),
        tile=840 if is_narrow else 640,
    )
