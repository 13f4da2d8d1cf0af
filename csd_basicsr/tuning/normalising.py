"""BatchNorm in training, on whole rows of channels-last features, with half the passes that autograd would make."""

from typing import Any

import torch
from torch import Tensor


class NormaliseRows(torch.autograd.Function):
    """With c = x - mean(x) and r = 1 / sqrt(mean(c^2) + eps), over each channel, and g the gradient of y:

    y  = weight r c + bias
    dx = weight r (g - mean(g) - c r^2 mean(g c))
    """

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, bias: Tensor, eps: float) -> tuple[Tensor, ...]:
        rows, width, normalised = _rows(features), features.shape[3], torch.empty_like(features)
        mean = _mean(rows, width)
        centred = rows - mean.repeat(width)
        variance = _mean(torch.mul(centred, centred, out=_rows(normalised)), width)
        reciprocal = (variance + eps).rsqrt()
        context.save_for_backward(centred, weight, reciprocal)
        context.mark_non_differentiable(mean, variance)
        torch.addcmul(bias.repeat(width), centred, (weight * reciprocal).repeat(width), out=_rows(normalised))
        return normalised, mean, variance

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor, *_statistics: Tensor) -> tuple[Tensor | None, ...]:
        (centred, weight, reciprocal), (batch, channels, height, width) = context.saved_tensors, gradient.shape
        rows, scale = _rows(gradient), weight * reciprocal
        shift, slope = _mean(rows, width), _mean(result := rows * centred, width) * reciprocal
        torch.addcmul((-scale * shift).repeat(width), rows, scale.repeat(width), out=result)
        result.addcmul_(centred, (-scale * reciprocal * slope).repeat(width))
        count = batch * height * width
        return result.view(batch, height, width, channels).permute(0, 3, 1, 2), slope * count, shift * count, None


def _rows(features: Tensor) -> Tensor:
    return features.permute(0, 2, 3, 1).flatten(2).flatten(0, 1).contiguous()


def _mean(rows: Tensor, width: int) -> Tensor:
    return rows.sum(0).view(width, -1).sum(0) / (len(rows) * width)
