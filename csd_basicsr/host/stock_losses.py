"""Giving the losses of BasicSR's own models what their parameters name, and adding the further ones.

Those models call their losses in the middle of a long step, so hooks on the losses rearrange each call.
"""

from functools import partial
from typing import Any

from basicsr.losses import build_loss
from basicsr.models.base_model import BaseModel
from torch import Tensor, nn

from csd_basicsr.host.further_losses import further_keys
from csd_basicsr.host.loss_inputs import Terms, arguments_for, as_one_term, as_two_terms, offered_by, with_target

OF_PICTURES = "cri_pix", "cri_ldl", "cri_perceptual"  # the attributes whose loss is given a result and its target
OF_SCORES = "cri_gan", "cri_feat"  # those whose loss is given what a discriminator made of them


class LossSum(nn.ModuleDict):
    """Several losses of a result and its target, each under its key in the option file."""

    def forward(self, result: Tensor, target: Tensor) -> Tensor:
        return sum(loss(result, target) for loss in self.values())  # type: ignore[return-value]


def connect_stock_losses(model: BaseModel) -> None:
    """Hook each loss that the model keeps under one of BasicSR's usual attributes, and add the further losses."""
    for attribute in (*OF_PICTURES, *OF_SCORES):
        loss = getattr(model, attribute, None)
        if isinstance(loss, nn.Module):
            _connect(loss, model, attribute)
    if hasattr(model, "cri_pix"):
        _join_pixel_loss(model)


def _join_pixel_loss(model: BaseModel) -> None:
    """Make the further losses part of the pixel loss, since a stock model's step has no place for more terms."""
    train = model.opt["train"]
    further = {key: build_loss(train[key]).to(model.device) for key in further_keys(type(model), train)}
    for loss in further.values():
        _connect(loss, model, "cri_pix")
    if further:
        own = {"pixel_opt": model.cri_pix} if model.cri_pix else {}
        model.cri_pix = LossSum(own | further)


def _connect(loss: nn.Module, model: BaseModel, attribute: str) -> None:
    loss.register_forward_pre_hook(partial(_rearrange, model, attribute), with_kwargs=True)
    if attribute in OF_PICTURES:
        loss.register_forward_hook(partial(_as_expected, attribute))


def _rearrange(
    model: BaseModel, attribute: str, loss: nn.Module, usual: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Turn the arguments with which the model calls a loss into those that the loss's parameters name."""
    if len(usual) != 2 or keywords.keys() - {"is_disc"}:  # a plugin's model, which knows what its loss takes
        return usual, keywords
    named = offered_by(model)
    if attribute in OF_PICTURES:
        result, target = usual
        named = with_target(named, target)
        if _is_unrolled_clip(result, named.get("lq")):
            named["lq"] = model.lq.flatten(0, 1)
    arguments = arguments_for(loss, usual, named | keywords)
    unnamed = {name: value for name, value in keywords.items() if name not in arguments.arguments}  # for **kwargs
    return arguments.args, arguments.kwargs | unnamed


def _is_unrolled_clip(result: object, clips: object) -> bool:
    """Say whether the result has all frames of the clips as one batch, as a video GAN gives its perceptual loss."""
    if not (isinstance(result, Tensor) and isinstance(clips, Tensor)):
        return False
    if result.ndim != 4 or clips.ndim != 5:
        return False
    clip_count, frames_per_clip = clips.shape[:2]
    return len(result) == clip_count * frames_per_clip


def _as_expected(attribute: str, _loss: nn.Module, _arguments: object, terms: Tensor | Terms) -> Tensor | Terms:
    """Let a loss of one term stand where the model unpacks two, and the other way round."""
    return as_two_terms(terms) if attribute == "cri_perceptual" else as_one_term(terms)
