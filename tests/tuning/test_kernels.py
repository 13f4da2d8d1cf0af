"""Each fast form against the plain layer that it stands for. Where it applies, the plain one must not run."""

from contextlib import nullcontext
from copy import deepcopy
from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from csd_basicsr.networks import layers
from csd_basicsr.tuning import kernels

pytestmark = pytest.mark.usefixtures("instructions")
shapes = st.tuples(st.integers(1, 3), st.sampled_from([3, 12, 16]), st.integers(1, 9), st.integers(2, 17))


@pytest.fixture(scope="module", params=["AVX2", "AVX512", None])
def instructions(request):
    with patch.object(kernels, "INSTRUCTIONS", request.param):
        yield


def interleaved(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(memory_format=torch.channels_last)


def fast_form(layer):
    fast = deepcopy(layer).to(memory_format=torch.channels_last)
    fast.__class__ = kernels.fast_form(layer)
    return fast


def without_plain(layer):
    """On other CPUs, the plain layer is the fast form."""
    return patch.object(type(layer), "forward", side_effect=AssertionError) if kernels.INSTRUCTIONS else nullcontext()


@torch.no_grad()
def assert_equal_and_faster_form_ran(layer, *inputs):
    expected = layer(*inputs)
    with without_plain(layer):
        assert_close(fast_form(layer)(*inputs), expected)


@given(shapes)
def test_resampling(shape):
    assert_equal_and_faster_form_ran(layers.bilinear(), features := interleaved(*shape))
    assert_equal_and_faster_form_ran(nn.MaxPool2d(2), layers.bilinear(4)(features))


@given(shapes, st.sampled_from([torch.float32, torch.bfloat16]))
def test_adding_blocks(shape, dtype):
    batch, channels, height, width = shape
    image = interleaved(batch, channels, 2 * height, 2 * width).contiguous()
    assert_equal_and_faster_form_ran(
        layers.AddBlocks(), image, interleaved(batch, 4 * channels, height, width).to(dtype)
    )


@given(shapes)
def test_modulating_each_image(shape):
    scale, shift = interleaved(shape[0], 2 * shape[1], 1, 1).chunk(2, dim=1)
    assert_equal_and_faster_form_ran(layers.Modulate(), interleaved(*shape), scale, shift)


@given(shapes, st.sampled_from([1, 3, 12, 16]), st.sampled_from([1, 3, 5]), st.sampled_from([1, 8]))
@torch.no_grad()
def test_convolving_parts(shape, width, kernel, stretch):
    batch, channels, *size = shape
    parts = [interleaved(batch, count, size[0], size[1] * stretch) for count in (channels, 5)]
    torch.manual_seed(0)
    conv, concatenate = layers.conv(channels + 5, width, kernel), layers.Concatenate()
    assert_equal_and_faster_form_ran(conv, concatenate(*parts))
    expected = conv(concatenate(*parts))
    with without_plain(conv), without_plain(concatenate):
        assert_close(fast_form(conv)(fast_form(concatenate)(*parts)), expected)


@torch.no_grad()
def test_with_avx2_twelve_channels_are_made_two_pixels_at_a_time():
    with patch.object(kernels.F, "conv2d", wraps=kernels.F.conv2d) as convolve:
        fast_form(layers.conv(12, 12))(interleaved(1, 12, 4, 8))
    assert len(convolve.call_args.args[1]) == (24 if kernels.INSTRUCTIONS == "AVX2" else 12)


@pytest.mark.parametrize(
    "layer",
    [
        layers.conv(12, 12, stride=2),
        nn.Conv2d(12, 12, 3, padding=1, groups=3),
        nn.Conv2d(12, 12, 3, padding=1, padding_mode="reflect"),
        nn.Conv2d(12, 12, 3),
        nn.Upsample(scale_factor=2),
        nn.MaxPool2d(2),
        nn.MaxPool2d(3),
    ],
)
@torch.no_grad()
def test_a_layer_that_a_fast_form_does_not_fit_stays_right(layer):
    assert_close(fast_form(layer)(interleaved(1, 12, 7, 8)), layer(interleaved(1, 12, 7, 8)))


@given(shapes.filter(lambda shape: shape[2] * shape[3] > 4 and shape[1] % 8))
def test_batch_norm_learns_and_infers_as_pytorchs_does(shape):
    def observed(norm):
        features = (interleaved(*shape) + 2).requires_grad_()
        trained = norm(features)
        gradients = torch.autograd.grad(trained.sin().sum(), [features, norm.weight, norm.bias])
        with torch.no_grad():
            return [trained, gradients, norm.state_dict(), norm.eval()(features.clone())]

    plain = nn.BatchNorm2d(shape[1])
    plain.weight.data += torch.linspace(-0.5, 0.5, shape[1])
    plain.bias.data += 0.3
    with without_plain(plain):
        fast = observed(fast_form(plain))
    assert_close(fast, observed(plain), atol=1e-4, rtol=1e-4)
