"""Training a loss's own parameters beside the generator, and keeping them in the training state.

Each such loss has an optimiser of its own. The networks' optimisers and schedules so stay as BasicSR knows them, and a
resumed run can gain or lose a loss.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

import torch
import torch.distributed as dist
from basicsr.models.base_model import BaseModel
from basicsr.utils import get_root_logger
from torch import Tensor, nn
from torch.amp import GradScaler
from torch.optim import Optimizer

from csd_basicsr.checkpoints.reading import non_finite
from csd_basicsr.errors import CSDError
from csd_basicsr.host.model_parts import losses_of

type OptimizerMaker = Callable[[list[nn.Parameter]], Optimizer]


class LossState(TypedDict):
    """What a training state keeps of one loss."""

    parameters: dict[str, Tensor]
    buffers: dict[str, Tensor]
    optimizer: dict[str, Any] | None


class LearnedLoss:
    """What training can change in one loss, which for most losses is nothing."""

    def __init__(self, loss: nn.Module, model: BaseModel, make_optimizer: OptimizerMaker) -> None:
        self.loss = loss
        self.is_distributed = model.opt["dist"]
        self.parameters = _learning_parameters(loss)
        # A plugin's model may train its loss itself. Then the parameters only have to be stored.
        groups = [group for optimizer in model.optimizers for group in optimizer.param_groups]
        trained_by_model = {parameter for group in groups for parameter in group["params"]}
        self.stepped = [parameter for parameter in self.parameters.values() if parameter not in trained_by_model]
        self.optimizer = make_optimizer(self.stepped) if self.stepped else None
        self.first_buffers = {name: buffer.clone() for name, buffer in self._buffers().items()}
        self._take_from_first_rank([*self.stepped, *self._buffers().values()])  # each rank has its own seed

    def zero_grad(self) -> None:
        for parameter in self.stepped:
            parameter.grad = None

    def step(self, rate: float, scaler: GradScaler | None) -> None:
        """Step the loss's parameters at this learning rate, if they have gradients."""
        if self.is_distributed:
            self._average_gradients()
            self._take_from_first_rank(list(self._buffers().values()))  # as DistributedDataParallel does
        if not self.optimizer or all(parameter.grad is None for parameter in self.stepped):
            return
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        if scaler:
            scaler.step(self.optimizer)
        else:
            self.optimizer.step()

    def _average_gradients(self) -> None:
        for parameter in self.stepped:
            # A rank without a gradient takes part too, since another may have one, and would wait.
            gradient = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            total = gradient.contiguous()
            dist.all_reduce(total)
            parameter.grad = torch.empty_like(parameter).copy_(total / dist.get_world_size())

    def _take_from_first_rank(self, tensors: list[Tensor]) -> None:
        if self.is_distributed:
            for tensor in tensors:
                shared = tensor.detach().contiguous()
                dist.broadcast(shared, src=0)
                tensor.detach().copy_(shared)

    def _buffers(self) -> dict[str, Tensor]:
        """Return the loss's buffers, without caches, which are not persistent, and views that cannot be written to."""
        persistent = self.loss.state_dict().keys()
        buffers = {}
        for name, buffer in self.loss.named_buffers():
            is_expanded_view = 0 in buffer.stride()
            if name in persistent and not is_expanded_view:
                buffers[name] = buffer
        return buffers

    def state(self) -> LossState | None:
        """Return what training has changed, or None if that is nothing.

        Constant buffers are left out, so that one which is made from an option follows a change to that option.
        """
        changed = {
            name: buffer
            for name, buffer in self._buffers().items()
            if name not in self.first_buffers or not torch.equal(buffer, self.first_buffers[name])
        }
        if not (self.parameters or changed):
            return None
        parameters = {name: parameter.detach() for name, parameter in self.parameters.items()}
        if broken := non_finite(parameters):
            name = f"{type(self.loss).__name__}.{broken}"
            raise CSDError(f"{name} is no longer finite (NaN or infinity). Earlier training states are intact.")
        optimizer = self.optimizer.state_dict() if self.optimizer else None
        return LossState(parameters=parameters, buffers=changed, optimizer=optimizer)

    def fits(self, state: LossState) -> bool:
        """Say whether a state has exactly this loss's parameters, and no buffers but this loss's."""
        if _shapes(state["parameters"]) != _shapes(self.parameters):
            return False
        return _shapes(state["buffers"]).items() <= _shapes(self._buffers()).items()

    def load(self, state: LossState) -> None:
        self.loss.load_state_dict(state["parameters"] | state["buffers"], strict=False)
        if self.optimizer and state["optimizer"]:
            self.optimizer.load_state_dict(state["optimizer"])


class LearnedLosses:
    """All the losses of a model. They step whenever its generator does, and at the same rate."""

    def __init__(self) -> None:
        self.losses: dict[str, LearnedLoss] = {}
        self.scaler: GradScaler | None = None

    def attach(self, model: BaseModel, make_optimizer: OptimizerMaker) -> None:
        """Find the model's losses that can change, and have them step after its first optimiser."""
        for name, loss in losses_of(model).items():
            learned = LearnedLoss(loss, model, make_optimizer)
            if learned.parameters or learned.first_buffers:
                self.losses[name] = learned
            if learned.stepped:
                count = sum(parameter.numel() for parameter in learned.stepped)
                get_root_logger().info(f"{name} learns its own parameters, {count:,} in all.")
        scalers = [value for value in vars(model).values() if isinstance(value, GradScaler)]
        self.scaler = scalers[0] if scalers else None
        if self.losses:  # by a hook, since each model makes its own steps, and a GAN may leave some out
            model.optimizers[0].register_step_post_hook(self._step)

    def zero_grad(self) -> None:
        for loss in self.losses.values():
            loss.zero_grad()

    def _step(self, generator_optimizer: Optimizer, *_arguments: object) -> None:
        rate = generator_optimizer.param_groups[0]["lr"]
        for loss in self.losses.values():
            loss.step(rate, self.scaler)

    def state_dict(self) -> dict[str, LossState]:
        states = {name: loss.state() for name, loss in self.losses.items()}
        return {name: state for name, state in states.items() if state}

    def load_state_dict(self, states: dict[str, LossState]) -> None:
        for name, loss in self.losses.items():
            if name in states and loss.fits(states[name]):
                loss.load(states[name])
            elif loss.parameters:
                get_root_logger().warning(f"The state has no parameters that fit {name}, so they start afresh.")


def _learning_parameters(loss: nn.Module) -> dict[str, nn.Parameter]:
    """Return the parameters that are not frozen.

    A module in eval mode counts as frozen. Many losses freeze their VGG that way alone, since BasicSR trains no loss.
    """
    modules = [module for module in loss.modules() if module.training]
    in_training = {parameter for module in modules for parameter in module.parameters(recurse=False)}
    return {
        name: parameter
        for name, parameter in loss.named_parameters()
        if parameter.requires_grad and parameter in in_training
    }


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}
