"""More optimisers than BasicSR's one, clipping, the paper's schedule, and a warm-up that leaves the schedule alone."""

from collections.abc import Callable, Iterable
from typing import Any

from basicsr.models import lr_scheduler
from basicsr.models.base_model import BaseModel
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from csd_basicsr.errors import CSDError
from csd_basicsr.host.optimizers import OPTIMIZERS


def linear_decay(optimizer: Optimizer, total_iter: int, decay_from: float = 0.5) -> LambdaLR:
    """A constant rate for the share `decay_from` of the run, then a straight line to zero."""
    return LambdaLR(optimizer, lambda done: min(1, (total_iter - done) / (total_iter * (1 - decay_from))))


def clip_gradients(optimizer: Optimizer, max_norm: float) -> None:
    nn.utils.clip_grad_norm_([weight for group in optimizer.param_groups for weight in group["params"]], max_norm)


SCHEDULERS: dict[str, Callable[..., Any]] = {
    "CSDLinearDecayLR": linear_decay,
    "CosineAnnealingRestartLR": lr_scheduler.CosineAnnealingRestartLR,
    "MultiStepLR": lr_scheduler.MultiStepRestartLR,
    "MultiStepRestartLR": lr_scheduler.MultiStepRestartLR,
}


class Optimisation(BaseModel):
    iteration = 0

    def get_optimizer(self, optim_type: str, params: Iterable[Any], lr: float, **options: Any) -> Optimizer:
        try:
            optimizer = OPTIMIZERS[optim_type](params, lr=lr, **options)  # type: ignore[call-arg]
        except Exception as error:  # the library has a class for each kind of bad argument, and no base for them
            raise CSDError(f"The optimiser {optim_type} cannot be used like this: {error}") from error
        if max_norm := self.opt["train"].get("max_grad_norm"):  # by a hook, since each model makes its own steps
            optimizer.register_step_pre_hook(lambda stepped, *_arguments: clip_gradients(stepped, max_norm))
        return optimizer

    def setup_schedulers(self) -> None:
        options = dict(self.opt["train"]["scheduler"])
        scheduler = SCHEDULERS.get(options.pop("type"))
        if scheduler is linear_decay:
            total_iter = self.opt["train"]["total_iter"]
            self.schedulers += [linear_decay(optimizer, total_iter, **options) for optimizer in self.optimizers]
        else:
            super().setup_schedulers()

    def update_learning_rate(self, current_iter: int, warmup_iter: int = -1) -> None:
        self.iteration = current_iter
        if current_iter <= warmup_iter:
            # MultiStepLR goes on from the optimiser's rate, so it would keep the last warm-up rate for good.
            self._set_lr([scheduler.get_last_lr() for scheduler in self.schedulers])
        super().update_learning_rate(current_iter, warmup_iter)
