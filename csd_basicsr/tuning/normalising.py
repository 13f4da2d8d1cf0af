"""BatchNorm in training, on whole rows of channels-last features, with half the passes that autograd would make."""

from typing import Any

import torch
from torch import Tensor


class NormaliseRows(torch.autograd.Function):
    """With c = x - mean(x) and r = 1 / sqrt(mean(c^2) + eps), over each channel, and g the gradient of y:

        y  = weight r c + bias
        dx = weight r (g - mean(g) - c r^2 mean(g c))

    A row holds W pixels of C channels each, so a value for each channel is repeated W times to fit it.
    """

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, bias: Tensor, eps: float) -> tuple[Tensor, ...]:
        """Return y, and the mean and the variance for the running statistics."""
        width = features.shape[3]
        rows = _rows(features)
        normalised = torch.empty_like(features)

        mean = _channel_means(rows, width)
        centred = rows - mean.repeat(width)
        squares = torch.mul(centred, centred, out=_rows(normalised))  # the result's memory serves meanwhile
        variance = _channel_means(squares, width)
        reciprocal = (variance + eps).rsqrt()
        scale = weight * reciprocal
        torch.addcmul(bias.repeat(width), centred, scale.repeat(width), out=_rows(normalised))  # bias + c scale

        context.save_for_backward(centred, weight, reciprocal)
        context.mark_non_differentiable(mean, variance)
        return normalised, mean, variance

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor, *_statistics: Tensor) -> tuple[Tensor | None, ...]:
        """Return the gradients of the features, the weight and the bias."""
        centred, weight, reciprocal = context.saved_tensors
        batch, channels, height, width = gradient.shape
        rows = _rows(gradient)
        scale = weight * reciprocal

        products = rows * centred
        mean_gradient = _channel_means(rows, width)  # mean(g)
        slope = _channel_means(products, width) * reciprocal  # r mean(g c)

        # dx = (offset + g scale) + c correction, written over the products
        offset = -scale * mean_gradient
        correction = -scale * reciprocal * slope
        result = torch.addcmul(offset.repeat(width), rows, scale.repeat(width), out=products)
        result.addcmul_(centred, correction.repeat(width))

        count = batch * height * width
        features_gradient = result.view(batch, height, width, channels).permute(0, 3, 1, 2)
        return features_gradient, slope * count, mean_gradient * count, None


def _rows(features: Tensor) -> Tensor:
    """Return (N, C, H, W) features as (N H, W C), which is a view if they are channels-last."""
    return features.permute(0, 2, 3, 1).flatten(2).flatten(0, 1).contiguous()


def _channel_means(rows: Tensor, width: int) -> Tensor:
    return rows.sum(0).view(width, -1).sum(0) / (len(rows) * width)
