"""More optimisers than BasicSR's one, clipping, further schedules, and a warm-up that leaves the schedule alone."""

import inspect
from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

from basicsr.models import lr_scheduler
from basicsr.models.base_model import BaseModel
from torch import nn
from torch.optim import Optimizer

from csd_basicsr.errors import CSDError
from csd_basicsr.host.learned_losses import LearnedLosses
from csd_basicsr.host.optimiser_table import OPTIMIZERS

# BasicSR builds the classes itself. A function that is added here is called with an optimiser and the run's length.
SCHEDULERS: dict[str, Callable[..., Any]] = {
    "CosineAnnealingRestartLR": lr_scheduler.CosineAnnealingRestartLR,
    "MultiStepLR": lr_scheduler.MultiStepRestartLR,
    "MultiStepRestartLR": lr_scheduler.MultiStepRestartLR,
}


def clip_gradients(optimizer: Optimizer, max_norm: float) -> None:
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    nn.utils.clip_grad_norm_(weights, max_norm)


class Optimisation(BaseModel):
    """The part of `HostModel` that builds optimisers and schedulers, and sets the learning rate."""

    iteration = 0  # the one under way, counted from 1

    def __init__(self, opt: dict[str, Any]) -> None:
        super().__init__(opt)
        self.learned_losses = LearnedLosses()
        self.generator_optimizer_options = deepcopy(opt["train"]["optim_g"]) if self.is_train else {}

    def optimizer_for_loss(self, parameters: list[nn.Parameter]) -> Optimizer:
        """Make an optimiser like the generator's, but without weight decay, which would bias what a loss learns."""
        options = dict(self.generator_optimizer_options)
        optimizer = self.get_optimizer(options.pop("type"), parameters, **options)
        for group in optimizer.param_groups:
            group["weight_decay"] = 0.0
        return optimizer

    def get_optimizer(self, optim_type: str, params: Iterable[Any], lr: float, **options: Any) -> Optimizer:
        """Build any optimiser of the table, which clips its gradients if `train:max_grad_norm` is set."""
        try:
            optimizer = OPTIMIZERS[optim_type](params, lr=lr, **options)
        except Exception as error:  # the library has a class for each kind of bad argument, and no base for them
            raise CSDError(f"The optimiser {optim_type} cannot be used like this: {error}") from error
        if max_norm := self.opt["train"].get("max_grad_norm"):  # by a hook, since each model makes its own steps
            optimizer.register_step_pre_hook(lambda stepped, *_arguments: clip_gradients(stepped, max_norm))
        return optimizer

    def setup_schedulers(self) -> None:
        options = dict(self.opt["train"]["scheduler"])
        scheduler = SCHEDULERS.get(options.pop("type"))
        if inspect.isfunction(scheduler):
            total_iter = self.opt["train"]["total_iter"]
            self.schedulers += [scheduler(optimizer, total_iter, **options) for optimizer in self.optimizers]
        else:
            super().setup_schedulers()

    def update_learning_rate(self, current_iter: int, warmup_iter: int = -1) -> None:
        """Begin an iteration: clear the losses' own gradients, and set the learning rates."""
        self.iteration = current_iter
        self.learned_losses.zero_grad()
        if current_iter <= warmup_iter:
            # MultiStepLR goes on from the optimiser's rate, so it would keep the last warm-up rate for good.
            self._set_lr([scheduler.get_last_lr() for scheduler in self.schedulers])
        super().update_learning_rate(current_iter, warmup_iter)
