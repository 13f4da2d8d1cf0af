"""Faster equals of layers that PyTorch is slow at on a CPU, where features have few, interleaved channels.

Its loops take one pixel at a time, whose dozen values do not even fill the vector registers. These take whole rows.
Each class stands in for its base class, and falls back on that wherever its own way does not apply.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csd_basicsr.autocast import without_autocast
from csd_basicsr.networks.layers import AddBlocks, Concatenate, Modulate
from csd_basicsr.tuning.normalising import NormaliseRows

BILINEAR_TAPS = (0.25, 0.75, 0.75, 0.25)
INSTRUCTIONS = torch.backends.cpu.get_cpu_capability() if torch.backends.mkldnn.is_available() else None
AVX2_LANES = 8


def _is_interleaved(values: Tensor) -> bool:
    """Say whether they are channels-last on an x86 CPU. A compiler or an exporter is given the ordinary operations."""
    if torch.compiler.is_compiling() or INSTRUCTIONS not in ("AVX2", "AVX512"):
        return False
    return values.is_cpu and values.is_contiguous(memory_format=torch.channels_last) and not values.is_contiguous()


def _is_inference(features: Tensor) -> bool:
    """Say whether they are interleaved and need no gradient, so that a layer may also overwrite them."""
    return not torch.is_grad_enabled() and _is_interleaved(features)


class FastUpsample(nn.Upsample):
    """Bilinear doubling, as a transposed convolution."""

    def forward(self, features: Tensor) -> Tensor:
        if features.is_cuda and features.requires_grad:  # its backward pass adds atomically, slowly in half precision
            return super().forward(features.float())
        # Autocast on CUDA would widen the features to fp32, only for the next convolution to narrow them again.
        with without_autocast(features):
            if not _is_inference(features) or features.dtype != torch.float32:
                return super().forward(features)
            channels = features.shape[1]
            taps = features.new_tensor(BILINEAR_TAPS)
            kernel = taps.outer(taps).expand(channels, 1, 4, 4)
            doubled = F.conv_transpose2d(features, kernel, stride=2, padding=1, groups=channels)
        # The first and last rows and columns took a quarter from the zeros beyond them.
        height, width = doubled.shape[2:]
        doubled[:, :, :: height - 1] /= 0.75
        doubled[..., :: width - 1] /= 0.75
        return doubled


class FastMaxPool(nn.MaxPool2d):
    """Halving, as the maximum of whole rows and then of whole columns."""

    def forward(self, features: Tensor) -> Tensor:
        if not _is_inference(features) or features.shape[2] % 2 or features.shape[3] % 2:
            return super().forward(features)
        rows = features[:, :, ::2].maximum(features[:, :, 1::2])
        return rows[..., ::2].maximum(rows[..., 1::2])


class FastModulate(Modulate):
    """Scales and shifts whole rows, and may overwrite the features."""

    def forward(self, features: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        scale = scale.to(features.dtype)
        shift = shift.to(features.dtype)
        if _is_inference(features):
            return _modulate_rows(features, scale, shift)
        return super().forward(features, scale, shift)


def _modulate_rows(features: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """Overwrite the features with features * scale + shift, after repeating those two for a whole row."""
    width = features.shape[3]
    scale_row = scale.expand(-1, -1, 1, width).contiguous(memory_format=torch.channels_last)
    shift_row = shift.expand(-1, -1, 1, width).contiguous(memory_format=torch.channels_last)
    return torch.addcmul(shift_row, features, scale_row, out=features)


class FastAddBlocks(AddBlocks):
    """Adds the blocks without shuffling them first, and may overwrite the image."""

    def forward(self, image: Tensor, blocks: Tensor) -> Tensor:
        if not _is_inference(blocks) or not image.is_contiguous():
            return super().forward(image, blocks)
        # Two pixels side by side are neighbours in both layouts, so they can travel as one complex number.
        block_values = blocks.to(image.dtype).permute(0, 2, 3, 1).unflatten(3, (-1, 2, 2))  # (N, H/2, W/2, C, 2, 2)
        image_values = image.unflatten(3, (-1, 2)).unflatten(2, (-1, 2))  # (N, C, H/2, 2, W/2, 2)
        block_pairs = torch.view_as_complex(block_values).permute(0, 3, 1, 4, 2)
        torch.view_as_complex(image_values).add_(block_pairs)
        return image


class FastConcatenate(Concatenate):
    """Copies nothing, since the `FastConv` that follows reads the parts where they are."""

    def forward(self, *parts: Tensor) -> Tensor | tuple[Tensor, ...]:  # type: ignore[override]
        return parts if _is_inference(parts[0]) else super().forward(*parts)


class FastConv(nn.Conv2d):
    """A convolution that also takes the parts from `FastConcatenate`, and makes full use of AVX2 at narrow widths."""

    def forward(self, features: Tensor | tuple[Tensor, ...]) -> Tensor:
        parts = features if isinstance(features, tuple) else (features,)
        if not _is_inference(parts[0]) and not _is_inference(self.weight):
            return super().forward(parts[0] if len(parts) == 1 else torch.cat(parts, dim=1))
        if len(parts) == 1:
            return self._convolve(parts[0], self.weight, self.bias)

        # The convolution of a concatenation is the sum of each part's convolution with its share of the weights.
        weights = self.weight.split([part.shape[1] for part in parts], dim=1)
        total = self._convolve(parts[0], weights[0], self.bias)
        for part, weight in zip(parts[1:], weights[1:], strict=True):
            total += self._convolve(part, weight, None)
        return total

    def _convolve(self, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Convolve one part. With AVX2, it makes as many pixels at a time as it takes to fill whole registers."""
        run = AVX2_LANES // math.gcd(self.out_channels, AVX2_LANES)
        keeps_width = 2 * self.padding[1] + 1 == self.kernel_size[1]  # type: ignore[operator]
        if run == 1 or features.shape[3] % run or INSTRUCTIONS != "AVX2" or not keeps_width:
            return F.conv2d(features, weight, bias, padding=self.padding)

        # A wider kernel holds a shifted copy of the weights for each pixel of a run, as further output channels.
        wide_weight = torch.cat([F.pad(weight, (left, run - 1 - left)) for left in range(run)])
        wide_bias = None if bias is None else bias.repeat(run)
        runs = F.conv2d(features, wide_weight, wide_bias, stride=(1, run), padding=self.padding)
        # In channels-last memory, those channels already lie where the run's pixels belong.
        batch, _, height, _ = runs.shape
        return runs.permute(0, 2, 3, 1).reshape(batch, height, -1, self.out_channels).permute(0, 3, 1, 2)


class FastBatchNorm(nn.BatchNorm2d):
    """Normalises whole rows, and may overwrite its input."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def forward(self, features: Tensor) -> Tensor:
        if _is_interleaved(features) and features.dtype == torch.float32:
            if not self.training and not torch.is_grad_enabled():
                return self._by_running_statistics(features)
            fills_registers = self.num_features % AVX2_LANES == 0  # then PyTorch's own is fast enough
            if self.training and not fills_registers and self.momentum is not None:
                return self._by_batch_statistics(features, self.momentum)
        return super().forward(features)

    def _by_running_statistics(self, features: Tensor) -> Tensor:
        scale = self.weight * (self.running_var + self.eps).rsqrt()
        shift = self.bias - self.running_mean * scale
        return _modulate_rows(features, scale.view(1, -1, 1, 1), shift.view(1, -1, 1, 1))

    def _by_batch_statistics(self, features: Tensor, momentum: float) -> Tensor:
        normalised, mean, variance = NormaliseRows.apply(features, self.weight, self.bias, self.eps)
        count = features.numel() // self.num_features
        self.running_mean.lerp_(mean, momentum)
        self.running_var.lerp_(variance * count / (count - 1), momentum)
        self.num_batches_tracked += 1
        return normalised


FAST_FORMS: dict[type, dict[str, object]] = {  # each with the attributes that the plain layer must have
    FastConv: {"stride": (1, 1), "dilation": (1, 1), "groups": 1, "padding_mode": "zeros"},
    FastMaxPool: {"kernel_size": 2, "stride": 2, "padding": 0, "dilation": 1},
    FastUpsample: {"mode": "bilinear", "scale_factor": 2, "align_corners": None},
    FastAddBlocks: {},
    FastConcatenate: {},
    FastModulate: {},
    FastBatchNorm: {},
}


def fast_form(layer: nn.Module) -> type:
    """Return the class that computes the same faster, or else the layer's own."""
    for form, needed in FAST_FORMS.items():
        if type(layer) is form.__base__ and all(getattr(layer, name) == value for name, value in needed.items()):
            return form
    return type(layer)
