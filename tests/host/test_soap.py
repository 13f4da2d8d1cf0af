import io
from copy import deepcopy

import pytest
import pytorch_optimizer
import torch

from csd_basicsr.host.soap import SOAP

SHAPES = [(5, 4, 3, 3), (5, 4, 3, 3), (4, 5, 1, 1), (1, 6, 3, 3), (7, 7), (5,), (5,), (4, 3, 1, 5), (90, 90, 3, 3)]


def weights_of(shapes=SHAPES):
    random = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=random).requires_grad_() for shape in shapes]


def train(optimizer, steps):
    for step in steps:
        random = torch.Generator().manual_seed(step)
        for number, weight in enumerate(optimizer.param_groups[0]["params"]):
            weight.grad = None if (number, step) == (1, 4) else torch.randn(weight.shape, generator=random)
        optimizer.step()
    return optimizer.param_groups[0]["params"]


def carried_on(optimizer, kind, **options):
    torch.save(optimizer.state_dict(), saved := io.BytesIO())
    other = kind(deepcopy(optimizer.param_groups[0]["params"]), **options)
    other.load_state_dict(torch.load(io.BytesIO(saved.getvalue()), weights_only=True))
    return other


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_precondition_dim": 4, "weight_decay": 0.3},
        {"correct_bias": False, "shampoo_beta": 0.5},
        {"merge_dims": True, "max_precondition_dim": 100},
        {"maximize": True},
    ],
)
def test_it_goes_on_from_the_librarys_state_with_the_librarys_steps(options):
    """From a state whose moments have full rank: before that, rounding decides a basis."""
    theirs = pytorch_optimizer.SOAP(weights_of(), precondition_frequency=20, **options)
    train(theirs, range(100, 125))
    ours, before = carried_on(theirs, SOAP, **options), deepcopy(theirs.param_groups[0]["params"])
    for start, one, other in zip(before, train(ours, range(20)), train(theirs, range(20)), strict=True):
        assert (one - other).norm() < 0.01 * (other - start).norm()


@pytest.mark.parametrize("stop", [1, 3, 5, 6, 7])
def test_a_resumed_run_is_exactly_the_whole_one(stop):
    whole, part = (SOAP(weights_of(), precondition_frequency=5) for _ in range(2))
    train(part, range(stop))
    resumed = train(carried_on(part, SOAP), range(stop, 12))
    assert all(map(torch.equal, resumed, train(whole, range(12)), strict=True))


def test_a_state_that_is_loaded_in_mid_run_takes_over():
    optimizer = SOAP(weights_of())
    train(optimizer, range(3))
    state, other = deepcopy(optimizer.state_dict()), carried_on(optimizer, SOAP)
    weights = train(optimizer, range(3, 6))
    optimizer.load_state_dict(state)
    for weight, earlier in zip(weights, other.param_groups[0]["params"], strict=True):
        weight.data.copy_(earlier)
    assert all(map(torch.equal, train(optimizer, range(3, 6)), train(other, range(3, 6)), strict=True))


@pytest.mark.parametrize("shape", [(1,), (4, 3, 2)])
def test_rare_shapes_are_learnt_too(shape):
    [ours], [theirs] = (train(kind(weights_of([shape])), range(6)) for kind in (SOAP, pytorch_optimizer.SOAP))
    assert torch.allclose(ours, theirs)
