from unittest.mock import patch

import pytest
import torch
from support import WITH_PLUGIN, night, same_tensors
from torch import nn
from torch.testing import assert_close

from csd_basicsr import Enhancer, load_network
from csd_basicsr.networks.catalogue import build_network
from csd_basicsr.tuning import kernels
from csd_basicsr.tuning.tune import tune
from csd_basicsr.weights import locate

every_network = pytest.mark.parametrize("model", ["photo", "lite-lol", "slite-lol"])
IMAGE = torch.rand(2, 3, 37, 50, generator=torch.Generator().manual_seed(0)) / 10


def fast_forms(network):
    return {type(layer) for layer in network.modules() if type(layer).__module__.startswith("csd_basicsr.tuning")}


@every_network
@torch.no_grad()
def test_tuning_changes_the_layers_and_nothing_else(model):
    plain, tuned, image = load_network(model), tune(tune(load_network(model))), IMAGE.clone()
    assert not fast_forms(plain) and len(fast_forms(tuned)) >= 5
    assert same_tensors(plain.state_dict(), tuned.state_dict())
    assert_close(tuned(image, decompose=True), plain(image, decompose=True), atol=1e-3, rtol=1e-3)
    assert torch.equal(image, IMAGE)


@pytest.mark.parametrize(
    ("model", "replaced"),
    [
        ("photo", ["interpolate", "pixel_shuffle"]),
        ("lite-lol", ["interpolate", "max_pool2d", "batch_norm"]),
    ],
)
def test_an_enhancer_runs_the_fast_forms(model, replaced):
    def calls(instructions):
        with patch.object(kernels, "INSTRUCTIONS", instructions), patch.object(nn.functional, name, wraps=plain) as spy:
            Enhancer(locate(model), device="cpu", full_precision=True)(night(0))
        return spy.call_count

    for name in replaced:
        plain = getattr(nn.functional, name)
        assert calls("AVX2") < calls(None)


def test_another_librarys_stage_keeps_its_layers():
    stages = [{"network": {"type": "LiteCSDNet"}}, {"network": {"type": "MSRResNet", "num_feat": 4, "num_block": 1}}]
    ours, theirs = tune(build_network({"type": "CSDChain", "stages": stages})).stages
    assert fast_forms(ours) and not fast_forms(theirs)


@pytest.mark.parametrize("tuned", [True, False])
def test_a_model_is_tuned_unless_it_is_told_otherwise(tuned, basicsr, lol):
    with patch.object(
        kernels.FastBatchNorm, "forward", autospec=True, side_effect=kernels.FastBatchNorm.forward
    ) as spy:
        basicsr.train(WITH_PLUGIN, f"tuned={tuned}", "train:total_iter=1")
    assert spy.called == tuned


@pytest.mark.parametrize(
    ("model", "sensitive"),
    [("lite-lol", ("encoder.levels.0.0.conv", "_head", "sigmoid")), ("photo", ("meter.", "grid.", "recolour"))],
)
def test_only_the_sensitive_layers_stay_fp32_under_autocast(model, sensitive):
    network, types = tune(load_network(model)), {}
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d | nn.Linear | nn.Sigmoid) or name == "recolour":
            layer.register_forward_hook(lambda _, __, output, name=name: types.update({name: output.dtype}))
    with torch.autocast("cpu"):
        assert network(IMAGE).dtype == torch.float32
    assert types == {
        name: torch.float32 if any(part in name for part in sensitive) else torch.bfloat16 for name in types
    }
