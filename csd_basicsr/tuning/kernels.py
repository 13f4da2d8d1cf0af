"""Faster equals of layers that PyTorch is slow at on a CPU, where features have few, interleaved channels.

Its loops take one pixel at a time, whose dozen values do not even fill the vector registers. These take whole rows.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csd_basicsr.autocast import without_autocast
from csd_basicsr.networks import layers
from csd_basicsr.tuning.normalising import NormaliseRows

BILINEAR_TAPS = (0.25, 0.75, 0.75, 0.25)
INSTRUCTIONS = torch.backends.cpu.get_cpu_capability() if torch.backends.mkldnn.is_available() else None
AVX2_LANES = 8


def _is_interleaved(values: Tensor) -> bool:
    """Whether they are channels-last on an x86 CPU. A compiler or an exporter is given the ordinary operations."""
    if torch.compiler.is_compiling() or INSTRUCTIONS not in ("AVX2", "AVX512"):
        return False
    return values.is_cpu and values.is_contiguous(memory_format=torch.channels_last) and not values.is_contiguous()


def _is_inference(features: Tensor) -> bool:
    return not torch.is_grad_enabled() and _is_interleaved(features)


class Upsample(nn.Upsample):
    """Bilinear doubling, as a transposed convolution."""

    def forward(self, features: Tensor) -> Tensor:
        if features.is_cuda and features.requires_grad:  # its backward pass adds atomically, slowly in half precision
            return super().forward(features.float())
        # Autocast on CUDA would widen the features to fp32, only for the next convolution to narrow them again.
        with without_autocast(features):
            if not (_is_inference(features) and features.dtype == torch.float32):
                return super().forward(features)
            channels, taps = features.shape[1], features.new_tensor(BILINEAR_TAPS)
            kernel = taps.outer(taps).expand(channels, 1, 4, 4)
            doubled = F.conv_transpose2d(features, kernel, stride=2, padding=1, groups=channels)
        # The outermost pixels took a quarter from the zeros beyond them.
        doubled[:, :, :: doubled.shape[2] - 1] /= 0.75
        doubled[..., :: doubled.shape[3] - 1] /= 0.75
        return doubled


class MaxPool(nn.MaxPool2d):
    """Halving, as the maximum of whole rows and then of whole columns."""

    def forward(self, features: Tensor) -> Tensor:
        if not _is_inference(features) or features.shape[2] % 2 or features.shape[3] % 2:
            return super().forward(features)
        rows = features[:, :, ::2].maximum(features[:, :, 1::2])
        return rows[..., ::2].maximum(rows[..., 1::2])


class Modulate(layers.Modulate):
    """It may overwrite the features."""

    def forward(self, features: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        modulate = _modulate_rows if _is_inference(features) else super().forward
        return modulate(features, scale.to(features.dtype), shift.to(features.dtype))


def _modulate_rows(features: Tensor, *values: Tensor) -> Tensor:
    rows = (each.expand(-1, -1, 1, features.shape[3]) for each in values)
    scale, shift = (row.contiguous(memory_format=torch.channels_last) for row in rows)
    return torch.addcmul(shift, features, scale, out=features)


class AddBlocks(layers.AddBlocks):
    """It may overwrite the image."""

    def forward(self, image: Tensor, blocks: Tensor) -> Tensor:
        if not (_is_inference(blocks) and image.is_contiguous()):
            return super().forward(image, blocks)
        # Two pixels side by side are neighbours in both layouts, so they can travel as one complex number.
        pairs = torch.view_as_complex(blocks.to(image.dtype).permute(0, 2, 3, 1).unflatten(3, (-1, 2, 2)))
        torch.view_as_complex(image.unflatten(3, (-1, 2)).unflatten(2, (-1, 2))).add_(pairs.permute(0, 3, 1, 4, 2))
        return image


class Concatenate(layers.Concatenate):
    """Copies nothing: the `Conv` that follows reads the parts where they are."""

    def forward(self, *parts: Tensor) -> Any:
        return parts if _is_inference(parts[0]) else super().forward(*parts)


class Conv(nn.Conv2d):
    """Takes the parts that `Concatenate` passes on, and fills whole registers."""

    def forward(self, features: Tensor | tuple[Tensor, ...]) -> Tensor:
        first, *others = parts = features if isinstance(features, tuple) else (features,)
        if not (_is_inference(first) or _is_inference(self.weight)):
            return super().forward(torch.cat(parts, dim=1) if others else first)
        weight, *other_weights = (
            self.weight.split([part.shape[1] for part in parts], dim=1) if others else [self.weight]
        )
        total = self._convolve(first, weight, self.bias)
        for part, weight in zip(others, other_weights, strict=True):
            total += self._convolve(part, weight, None)
        return total

    def _convolve(self, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """With AVX2, a run of pixels is made at a time: as many as it takes to fill whole registers."""
        run = AVX2_LANES // math.gcd(self.out_channels, AVX2_LANES)
        keeps_width = 2 * self.padding[1] + 1 == self.kernel_size[1]  # type: ignore[operator]
        if run == 1 or features.shape[3] % run or INSTRUCTIONS != "AVX2" or not keeps_width:
            return F.conv2d(features, weight, bias, padding=self.padding)
        shifted = torch.cat([F.pad(weight, (left, run - 1 - left)) for left in range(run)])
        runs = F.conv2d(features, shifted, None if bias is None else bias.repeat(run), (1, run), self.padding)
        return runs.permute(0, 2, 3, 1).reshape(*runs.shape[::2], -1, self.out_channels).permute(0, 3, 1, 2)


class Norm(nn.BatchNorm2d):
    """BatchNorm that may overwrite its input."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def forward(self, features: Tensor) -> Tensor:
        if _is_interleaved(features) and features.dtype == torch.float32:
            if not self.training and not torch.is_grad_enabled():
                scale = self.weight * (self.running_var + self.eps).rsqrt()
                shift = self.bias - self.running_mean * scale
                return _modulate_rows(features, scale.view(1, -1, 1, 1), shift.view(1, -1, 1, 1))
            if self.training and self.num_features % AVX2_LANES and self.momentum is not None:
                return self._by_own_statistics(features, self.momentum)
        return super().forward(features)

    def _by_own_statistics(self, features: Tensor, momentum: float) -> Tensor:
        normalised, mean, variance = NormaliseRows.apply(features, self.weight, self.bias, self.eps)
        count = features.numel() // self.num_features
        self.running_mean.lerp_(mean, momentum)
        self.running_var.lerp_(variance * count / (count - 1), momentum)
        self.num_batches_tracked += 1
        return normalised


FAST_FORMS: dict[type, dict[str, Any]] = {  # each with the attributes that the plain layer must have
    Conv: {"stride": (1, 1), "dilation": (1, 1), "groups": 1, "padding_mode": "zeros"},
    MaxPool: {"kernel_size": 2, "stride": 2, "padding": 0, "dilation": 1},
    Upsample: {"mode": "bilinear", "scale_factor": 2, "align_corners": None},
    **{form: {} for form in (AddBlocks, Concatenate, Modulate, Norm)},
}


def fast_form(layer: nn.Module) -> type:
    """The class that computes the same faster, or else the layer's own."""
    for form, needed in FAST_FORMS.items():
        if type(layer) is form.__base__ and all(getattr(layer, name) == value for name, value in needed.items()):
            return form
    return type(layer)
