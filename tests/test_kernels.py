"""Each faster kernel against the operation of PyTorch that it stands for."""

from copy import deepcopy
from unittest.mock import patch

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from csd_basicsr import load_network
from csd_basicsr.networks import kernels

pytestmark = pytest.mark.usefixtures("instructions")
shapes = st.tuples(st.integers(1, 3), st.sampled_from([1, 3, 12, 16]), st.integers(1, 9), st.integers(1, 17))


@pytest.fixture(scope="module", params=["AVX2", "AVX512", None])
def instructions(request):
    with patch.object(kernels, "INSTRUCTIONS", request.param):
        yield


def interleaved(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(memory_format=torch.channels_last)


@given(shapes)
@torch.no_grad()
def test_resampling(shape):
    features = interleaved(*shape)
    doubled = kernels.upsample(features)
    assert_close(doubled, F.interpolate(features, scale_factor=2, mode="bilinear"))
    assert torch.equal(kernels.max_pool(doubled), F.max_pool2d(doubled, 2))


@given(shapes, st.sampled_from([torch.float32, torch.bfloat16]))
@torch.no_grad()
def test_adding_a_pixel_shuffle(shape, dtype):
    batch, channels, height, width = shape
    blocks = interleaved(batch, 4 * channels, height, width).to(dtype)
    image = interleaved(batch, channels, 2 * height, 2 * width).contiguous()
    expected = image + F.pixel_shuffle(blocks, 2)
    assert torch.equal(kernels.add_shuffled_(image, blocks), expected)


@given(shapes)
@torch.no_grad()
def test_scaling_and_shifting_each_image(shape):
    features, (scale, shift) = interleaved(*shape), interleaved(shape[0], 2 * shape[1], 1, 1).chunk(2, dim=1)
    expected = features * scale + shift
    assert_close(kernels.scale_and_shift_(features, scale, shift), expected)


@given(shapes, st.sampled_from([1, 3, 12, 16]), st.sampled_from([1, 3, 5]), st.sampled_from([1, 8]))
@torch.no_grad()
def test_convolving_parts(shape, width, kernel, stretch):
    batch, channels, *size = shape
    parts = [interleaved(batch, count, size[0], size[1] * stretch) for count in (channels, 5)]
    torch.manual_seed(0)
    conv = kernels.Conv(channels + 5, width, kernel).to(memory_format=torch.channels_last)
    expected = F.conv2d(torch.cat(parts, dim=1), conv.weight, conv.bias, padding="same")
    assert_close(conv(parts), expected)
    assert_close(conv(torch.cat(parts, dim=1)), expected)


@given(shapes.filter(lambda shape: shape[2] * shape[3] > 4))
def test_batch_norm_learns_and_infers_as_pytorchs_does(shape):
    ours, theirs, seen = kernels.Norm(shape[1]), nn.BatchNorm2d(shape[1]), []
    for norm in (ours, theirs):
        norm.weight.data += torch.linspace(-0.5, 0.5, shape[1])
        norm.bias.data += 0.3
        features = (interleaved(*shape) + 2).requires_grad_()
        trained = norm(features)
        gradients = torch.autograd.grad(trained.sin().sum(), [features, norm.weight, norm.bias])
        with torch.no_grad():
            seen.append([trained, gradients, norm.state_dict(), norm.eval()(features.clone())])
    assert_close(*seen, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("model", ["photo", "lite-lol", "slite-lol"])
def test_a_network_decomposes_alike_with_and_without_them(model):
    plain, image = load_network(model), interleaved(2, 3, 37, 50).abs() / 20
    with patch.object(kernels, "INSTRUCTIONS", None):
        expected = plain(image.contiguous(), decompose=True)
    with torch.no_grad():
        parts = deepcopy(plain).to(memory_format=torch.channels_last)(image, decompose=True)
    assert_close(parts, expected, atol=1e-3, rtol=1e-3)
    assert torch.equal(image, interleaved(2, 3, 37, 50).abs() / 20)
