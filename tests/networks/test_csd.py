from copy import copy

import numpy as np
import ptflops
import pytest
import thop
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, needs_cuda

from csd_basicsr import CSDError, load_network
from csd_basicsr.networks import guidance
from csd_basicsr.networks.csd import NETWORKS, CSDNet, LiteCSDNet
from csd_basicsr.networks.settings import CHOICES
from csd_basicsr.tuning.tune import tune

EXPECTED = np.load(FIXTURES / "expected.npz")
PHOTO = torch.from_numpy(EXPECTED["input"]).permute(2, 0, 1)[None] / 255
sides = st.integers(1, 40)


def narrow(name, **changes):
    return NETWORKS[name](widths=[4] * len(NETWORKS[name].defaults.widths), **changes)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("name", NETWORKS)
def test_matches_the_authors_networks(name, device, releases):
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        parts = load_network(releases[name]).to(device)(PHOTO.to(device), decompose=True)
    np.testing.assert_allclose(parts.enhanced[0].cpu(), EXPECTED[name], rtol=0, atol=1e-5)
    np.testing.assert_allclose(parts.illumination[0].cpu(), EXPECTED[f"{name}_illumination"], rtol=0, atol=1e-5)


def test_parameter_counts_are_the_papers():
    counts = {name: sum(weight.numel() for weight in network().parameters()) for name, network in NETWORKS.items()}
    assert counts == {"CSDNet": 17_272_420, "CSDGAN": 17_272_420, "LiteCSDNet": 43_264, "SLiteCSDNet": 26_092}


def test_guidance_maps():
    np.testing.assert_allclose(guidance.max_edge(guidance.to_grey(PHOTO))[0], EXPECTED["guidance"], atol=1e-6)
    grey = torch.tensor([[[[1.0, 5.0, 2.0], [3.0, 0.0, 4.0]]]])
    assert guidance.difference(grey).tolist() == [[[[4, 0, 2], [0, 4, 0]]]]


@pytest.mark.parametrize("name", NETWORKS)
@given(height=sides, width=sides, kind=st.sampled_from(list(guidance.GUIDANCE)), training=st.booleans())
def test_any_size_and_guidance(name, height, width, kind, training):
    image = torch.rand(1, 3, height, width)
    result = narrow(name, guidance=kind).train(training)(image)
    assert result.shape == image.shape and result.isfinite().all()


@pytest.mark.parametrize("name", NETWORKS)
def test_every_parameter_takes_part(name):
    network = narrow(name)
    network(torch.rand(2, 3, 16, 16)).square().mean().backward()
    assert [key for key, weight in network.named_parameters() if weight.grad is None] == []


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("floor", [0.02, 1e-6])
@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("training", [False, True])
def test_stays_finite_when_the_illumination_is_zero(name, floor, mixed, training):
    network = (tune if mixed else copy)(narrow(name, floor=floor).train(training))
    for key, weight in network.named_parameters():
        if key.startswith("illumination") and key.endswith("bias"):
            weight.data.fill_(-1e4)
    images = torch.stack([torch.zeros(3, 8, 8), torch.ones(3, 8, 8), torch.rand(3, 8, 8)])
    with torch.autocast("cpu", enabled=mixed):
        parts = network(images, decompose=True)
    parts.enhanced.square().mean().backward()
    assert parts.illumination.max() == 0 and parts.enhanced.isfinite().all()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


@pytest.mark.parametrize("bad", [{"guidance": "edge"}, {"floor": 0}, {"widths": [8]}, {"head_kernel": 2}])
def test_bad_settings_are_named(bad):
    with pytest.raises(CSDError, match=next(iter(bad))):
        CSDNet(**bad)


def test_grey_input_is_refused():
    with pytest.raises(ValueError, match=r"\(N, 3, H, W\)"):
        LiteCSDNet()(torch.rand(1, 1, 8, 8))


@given(st.fixed_dictionaries({key: st.sampled_from(names) for key, names in CHOICES.items()}), sides, sides)
def test_every_ablation_runs_and_uses_all_its_parameters(settings, height, width):
    network, image = narrow("CSDNet", **settings), torch.rand(2, 3, height, width)
    parts = network(image, decompose=True)
    (parts.enhanced.sum() + parts.illumination.sum()).backward()
    assert parts.enhanced.shape == image.shape and parts.divided.shape[2:] == image.shape[2:]
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


@pytest.mark.parametrize(
    ("settings", "divided"),
    [
        ({"divide": "upsampled"}, [True, False]),
        ({"divide": "skip"}, [False, True]),
        ({"divide": "both"}, [True, True]),
        ({"join": "loss"}, [False, False]),
    ],
)
def test_only_the_chosen_halves_depend_on_the_illumination(settings, divided):
    network, joined = LiteCSDNet(**settings), []
    network.reflectance_decoder[0].units.register_forward_pre_hook(lambda _, inputs: joined.append(inputs[0]))
    network(PHOTO)
    gate_bias = network.illumination_decoder[0].units[1].norm.bias
    gradients = [
        torch.autograd.grad(half.square().sum(), gate_bias, retain_graph=True, materialize_grads=True)[0]
        for half in joined[0].chunk(2, dim=1)
    ]
    assert [bool(gradient.any()) for gradient in gradients] == divided


@pytest.mark.parametrize("layout", CHOICES["layout"])
def test_the_result_is_the_quotient_or_with_a_loss_the_reflectance(layout):
    for join in CHOICES["join"]:
        parts = LiteCSDNet(layout=layout, join=join)(PHOTO, decompose=True)
        expected = parts.reflectance / parts.illumination if join == "csd" else parts.reflectance
        torch.testing.assert_close(2 * parts.enhanced - 1, expected)


def test_the_papers_unit_order():
    network = LiteCSDNet(unit_order="paper")
    layers = [type(layer).__name__ for layer in network.reflectance_encoder.levels[1][0]]
    assert layers == ["Conv2d", "BatchNorm2d", "ReLU"]
    with pytest.raises(CSDError, match="unit_order: paper"):
        LiteCSDNet().load_state_dict(network.state_dict())


def test_the_usual_tools_count_its_multiply_adds():
    by_thop, _ = thop.profile(load_network("lite-lol"), (torch.rand(1, 3, 64, 64),), verbose=False)
    by_ptflops, _ = ptflops.get_model_complexity_info(LiteCSDNet(), (3, 64, 64), False, as_strings=False)
    assert [by_thop, by_ptflops] == pytest.approx([63.4e6, 63.4e6], rel=0.1)
