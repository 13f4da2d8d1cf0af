from types import SimpleNamespace

import pytest
import torch

from csd_basicsr import CSDError
from csd_basicsr.host.loss_inputs import call_loss, takes_target, with_target
from csd_basicsr.host.stock_losses import connect_stock_losses

RESULT, REFERENCE, DARK = (torch.tensor(value) for value in (1, 2, 3))


def loss_of(forward):
    return type("Mine", (torch.nn.Module,), {"forward": forward})()


def given_to(forward):
    return call_loss(loss_of(forward), (RESULT, REFERENCE), with_target({"lq": DARK}, REFERENCE))


@pytest.mark.parametrize(
    ("forward", "expected"),
    [
        (lambda self, x: [x], [RESULT]),
        (lambda self, x, y: [x, y], [RESULT, REFERENCE]),
        (lambda self, x, y=None: [x, y], [RESULT, REFERENCE]),
        (lambda self, *pictures: list(pictures), [RESULT, REFERENCE]),
        (lambda self, x, lq: [x, lq], [RESULT, DARK]),
        (lambda self, lq, x, /: [x, lq], [RESULT, DARK]),
        (lambda self, gt, x: [x, gt], [RESULT, REFERENCE]),
        (lambda self, x, lq, y: [x, lq, y], [RESULT, DARK, REFERENCE]),
        (lambda self, x, y, *, lq=None: [x, lq, y], [RESULT, DARK, REFERENCE]),
        (lambda self, x, lq, mask=None, target=None: [x, lq, mask, target], [RESULT, DARK, None, REFERENCE]),
        (lambda self, x, lq, mask=None: [x, lq, mask], [RESULT, DARK, None]),
        (lambda self, x, eps=0.5: [x, eps], [RESULT, 0.5]),
        (lambda self, x, weight=None, **keywords: [x, weight, keywords], [RESULT, None, {}]),
    ],
)
def test_each_parameter_gets_what_it_names_and_the_others_get_the_usual_arguments(forward, expected):
    assert given_to(forward) == expected
    assert takes_target(type(loss_of(forward))) == any(each is REFERENCE for each in expected)


@pytest.mark.parametrize(
    ("forward", "words"),
    [(lambda self, x, y, dark: 0, "`dark`.*Call it `lq`"), (lambda self, lq, gt: 0, "no parameter for the result")],
)
def test_a_signature_that_cannot_be_served_is_named(forward, words):
    with pytest.raises(CSDError, match=f"Mine.forward.*{words}"):
        given_to(forward)


def test_a_video_gans_perceptual_loss_gets_the_frames_as_it_gets_the_result():
    clips = torch.rand(2, 5, 3, 4, 4)
    model = SimpleNamespace(lq=clips, cri_perceptual=loss_of(lambda self, x, lq: lq))
    connect_stock_losses(model)
    frames = clips.view(-1, 3, 4, 4)
    lq, style = model.cri_perceptual(frames + 1, frames + 2)
    assert torch.equal(lq, frames) and style is None


def test_a_plugins_model_that_passes_more_than_the_usual_arguments_is_left_alone():
    model = SimpleNamespace(lq=DARK, cri_ldl=loss_of(lambda self, x, gt, lq: lq))
    connect_stock_losses(model)
    assert model.cri_ldl(RESULT, REFERENCE, RESULT) is RESULT
