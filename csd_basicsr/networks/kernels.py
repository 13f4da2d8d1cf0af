"""Faster equals of operations that PyTorch is slow at on a CPU, where features have few, interleaved channels.

Its loops take one pixel at a time, whose dozen values do not even fill the vector registers. These take whole rows.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BILINEAR_TAPS = (0.25, 0.75, 0.75, 0.25)
INSTRUCTIONS = torch.backends.cpu.get_cpu_capability() if torch.backends.mkldnn.is_available() else None
AVX2_LANES = 8


def _is_interleaved(values: Tensor) -> bool:
    """Whether they are channels-last on an x86 CPU. A compiler or an exporter is given the ordinary operations."""
    is_recorded = torch.compiler.is_compiling() or torch.jit.is_tracing()  # type: ignore[attr-defined]
    if is_recorded or INSTRUCTIONS not in ("AVX2", "AVX512"):
        return False
    return values.is_cpu and values.is_contiguous(memory_format=torch.channels_last) and not values.is_contiguous()


def _is_inference(features: Tensor) -> bool:
    return not torch.is_grad_enabled() and _is_interleaved(features)


def upsample(features: Tensor) -> Tensor:
    """Bilinear, to twice the size."""
    # Autocast on CUDA would widen the features to fp32, only for the next convolution to narrow them again.
    with torch.autocast(features.device.type, enabled=False):
        if not _is_inference(features) or features.dtype != torch.float32:
            return F.interpolate(features, scale_factor=2, mode="bilinear", align_corners=False)
        channels, taps = features.shape[1], features.new_tensor(BILINEAR_TAPS)
        kernel = taps.outer(taps).expand(channels, 1, 4, 4)
        doubled = F.conv_transpose2d(features, kernel, stride=2, padding=1, groups=channels)
    # The outermost pixels took a quarter from the zeros beyond them.
    doubled[:, :, :: doubled.shape[2] - 1] /= 0.75
    doubled[..., :: doubled.shape[3] - 1] /= 0.75
    return doubled


def max_pool(features: Tensor) -> Tensor:
    """To half the size, which must be even."""
    if not _is_inference(features):
        return F.max_pool2d(features, 2)
    rows = features[:, :, ::2].maximum(features[:, :, 1::2])
    return rows[..., ::2].maximum(rows[..., 1::2])


def scale_and_shift_(features: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """By (N, C, 1, 1) values. The features may be overwritten."""
    scale, shift = scale.to(features.dtype), shift.to(features.dtype)
    if not _is_inference(features):
        return torch.addcmul(shift, features, scale)
    return torch.addcmul(_along_row(shift, features), features, _along_row(scale, features), out=features)


def _along_row(values: Tensor, features: Tensor) -> Tensor:
    return values.expand(-1, -1, 1, features.shape[3]).contiguous(memory_format=torch.channels_last)


def add_shuffled_(image: Tensor, blocks: Tensor) -> Tensor:
    """A contiguous (N, C, H, W) image, which may be overwritten, plus the pixel shuffle of (N, 4C, H/2, W/2)."""
    if not _is_inference(blocks):
        return image + F.pixel_shuffle(blocks, 2)
    # Two pixels side by side are neighbours in both layouts, so they can travel as one complex number.
    pairs = torch.view_as_complex(blocks.to(image.dtype).permute(0, 2, 3, 1).unflatten(3, (-1, 2, 2)))
    torch.view_as_complex(image.unflatten(3, (-1, 2)).unflatten(2, (-1, 2))).add_(pairs.permute(0, 3, 1, 4, 2))
    return image


class Conv(nn.Conv2d):
    """A convolution that keeps the size. Given several tensors, it reads their channels one after the other."""

    def __init__(self, in_channels: int, out_channels: int, kernel: int = 3) -> None:
        super().__init__(in_channels, out_channels, kernel, padding=kernel // 2)

    def forward(self, features: Tensor | list[Tensor]) -> Tensor:
        first, *others = parts = features if isinstance(features, list) else [features]
        if not (_is_inference(first) or _is_inference(self.weight)):
            return super().forward(torch.cat(parts, dim=1) if others else first)
        weight, *other_weights = self.weight.split([part.shape[1] for part in parts], dim=1)
        total = _convolve(first, weight, self.bias)
        for part, weight in zip(others, other_weights, strict=True):
            total += _convolve(part, weight, None)
        return total


def _convolve(features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """With AVX2, a run of pixels is made at a time: as many as it takes to fill whole registers."""
    channels, margin = weight.shape[0], weight.shape[3] // 2
    run = AVX2_LANES // math.gcd(channels, AVX2_LANES)
    if run == 1 or features.shape[3] % run or INSTRUCTIONS != "AVX2":
        return F.conv2d(features, weight, bias, padding=margin)
    shifted = torch.cat([F.pad(weight, (left, run - 1 - left)) for left in range(run)])
    runs = F.conv2d(features, shifted, None if bias is None else bias.repeat(run), (1, run), margin)
    return runs.permute(0, 2, 3, 1).reshape(*runs.shape[::2], -1, channels).permute(0, 3, 1, 2)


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
                return scale_and_shift_(features, scale.view(1, -1, 1, 1), shift.view(1, -1, 1, 1))
            if self.training and self.num_features % AVX2_LANES and self.momentum is not None:
                return self._by_own_statistics(features, self.momentum)
        return super().forward(features)

    def _by_own_statistics(self, features: Tensor, momentum: float) -> Tensor:
        pixels = features.permute(0, 2, 3, 1)
        rows, width, count = pixels.flatten(2).flatten(0, 1), pixels.shape[2], pixels.shape[:3].numel()
        mean = rows.sum(0).view(width, -1).sum(0) / count
        centred = rows + (-mean).repeat(width)
        variance = (centred * centred).sum(0).view(width, -1).sum(0) / count
        self.running_mean.lerp_(mean.detach(), momentum)
        self.running_var.lerp_(variance.detach() * count / (count - 1), momentum)
        self.num_batches_tracked += 1
        scale = self.weight * (variance + self.eps).rsqrt()
        return torch.addcmul(self.bias.repeat(width), centred, scale.repeat(width)).view_as(pixels).permute(0, 3, 1, 2)
