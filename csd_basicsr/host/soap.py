"""A faster form of pytorch-optimizer's SOAP.

SOAP is Adam in a rotated space. For each axis of a weight it keeps a running covariance of the gradient (`GG` in the
state) and that matrix's eigenvectors, the basis (`Q`), which it renews every few steps. The library steps each weight
by some sixty small operations. We make those operations once for each stack of equally shaped weights.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import pytorch_optimizer
import torch
from torch import Tensor

LEFT_TO_THE_LIBRARY = ("merge_dims", "precondition_1d", "normalize_gradient")
LARGEST_STACKED = 2**16  # values in a weight; larger ones gain more from staying in the cache
ROTATED_MEAN = "turned_exp_avg"  # the state's key for the mean in the present bases, which saves rotating it each step
OUTPUTS, INPUTS, HEIGHT, WIDTH = range(4)  # the axes of a convolution's weight

type Group = dict[str, Any]  # one of an optimiser's `param_groups`
type State = dict[str, Any]  # what the optimiser keeps for one weight


class SOAP(pytorch_optimizer.SOAP):
    """Makes the library's steps, up to rounding. Either class can go on from the other's state."""

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        if closure or not all(self._can_step_in_stacks(group) for group in self.param_groups):
            # The library may renew the bases, which makes the stacks and the rotated means stale.
            self.stacks: dict[tuple[int, ...], Stack] = {}
            for state in self.state.values():
                state.pop(ROTATED_MEAN, None)
            return super().step(closure)
        for group in self.param_groups:
            for weights in _by_shape(_with_gradients(group)):
                self._stack_of(weights).step(weights, group)
            group["step"] += 1
        return None

    def _can_step_in_stacks(self, group: Group) -> bool:
        """Say whether this step is an ordinary one. The library makes the first, and each that renews the bases."""
        if self.maximize or any(group[option] for option in LEFT_TO_THE_LIBRARY):
            return False
        if not all(self.state.get(weight) and weight.ndim in (1, 2, 4) for weight in _with_gradients(group)):
            return False
        return group.get("step", 0) % group["precondition_frequency"] > 0

    def _stack_of(self, weights: list[Tensor]) -> Stack:
        """Return the stack of these weights' states, which is kept from one step to the next."""
        key = tuple(id(weight) for weight in weights)
        states = [self.state[weight] for weight in weights]
        stacks = vars(self).setdefault("stacks", {})  # a resumed or copied optimiser has none yet
        if key not in stacks or not stacks[key].holds(states):
            stacks[key] = Stack(states)
        return stacks[key]


def _with_gradients(group: Group) -> list[Tensor]:
    return [weight for weight in group["params"] if weight.grad is not None]


def _by_shape(weights: list[Tensor]) -> list[list[Tensor]]:
    """Gather the weights of equal shape. A large weight stays alone."""
    gathered: dict[object, list[Tensor]] = defaultdict(list)
    for weight in weights:
        key = weight.shape if weight.numel() <= LARGEST_STACKED else id(weight)
        gathered[key].append(weight)
    return list(gathered.values())


class Stack:
    """The states of some weights, as (weights, kernel, outputs, inputs). Each weight's own state becomes a view of it.

    The kernel's two axes are rotated at once, by the Kronecker product of their bases, since products of 3x3 are slow.
    """

    def __init__(self, states: list[State]) -> None:
        self.shape = states[0]["exp_avg"].shape
        self.covariance_decay = states[0]["shampoo_beta"]
        self.mean = self._take_over(states, "exp_avg")
        self.mean_square = self._take_over(states, "exp_avg_sq")
        self.mean_views = [state["exp_avg"] for state in states]

        self.bases: dict[int, Tensor] = {}
        self.covariances: dict[int, Tensor] = {}
        rotated_axes = [axis for axis, covariance in enumerate(states[0]["GG"]) if len(covariance) > 1]
        for axis in rotated_axes:
            self.bases[axis] = torch.stack([state["Q"][axis] for state in states])
            self.covariances[axis] = torch.stack([state["GG"][axis] for state in states])
            for state, view in zip(states, self.covariances[axis], strict=True):
                state["GG"][axis] = view
        self.kernel_basis = self._kernel_basis()

        if all(ROTATED_MEAN in state for state in states):
            self.rotated_mean = self._take_over(states, ROTATED_MEAN)
        else:
            self.rotated_mean = self._rotated(self.mean).clone()
            self._give_views(states, ROTATED_MEAN, self.rotated_mean)

    def _take_over(self, states: list[State], key: str) -> Tensor:
        """Stack the states' tensors under this key, and leave each state a view of the stack."""
        stack = self._stacked([state[key] for state in states])
        self._give_views(states, key, stack)
        return stack

    def _give_views(self, states: list[State], key: str, stack: Tensor) -> None:
        for state, view in zip(states, self._unstacked(stack), strict=True):
            state[key] = view

    def _kernel_basis(self) -> Tensor | None:
        """Return the Kronecker product of the bases for height and width, or None if neither axis has one."""
        if HEIGHT not in self.bases and WIDTH not in self.bases:
            return None
        rows = self.bases.get(HEIGHT, self._identity(HEIGHT))
        columns = self.bases.get(WIDTH, self._identity(WIDTH))
        return torch.einsum("nac,nbd->nabcd", rows, columns).flatten(3).flatten(1, 2)

    def holds(self, states: list[State]) -> bool:
        """Say whether the states are still views of this stack. They are not after `load_state_dict`."""
        return all(state["exp_avg"] is view for state, view in zip(states, self.mean_views, strict=True))

    def step(self, weights: list[Any], group: Group) -> None:
        """Step the weights. With R as the rotation into the bases, and g as the gradient:

        mean = beta1 * mean + (1 - beta1) * g
        mean_square = beta2 * mean_square + (1 - beta2) * R(g)²
        weight -= rate * bias_correction * R⁻¹(R(mean) / (sqrt(mean_square) + eps))
        weight *= 1 - rate * weight_decay
        """
        beta1, beta2 = group["betas"]
        rate = group["lr"]
        step = group["step"]

        gradient = self._stacked([weight.grad for weight in weights])
        rotated_gradient = self._rotated(gradient)
        self.mean.lerp_(gradient, 1 - beta1)
        self.rotated_mean.lerp_(rotated_gradient, 1 - beta1)
        self.mean_square.mul_(beta2)
        self.mean_square.addcmul_(rotated_gradient, rotated_gradient, value=1 - beta2)

        denominator = self.mean_square.sqrt().add_(group["eps"])
        update = self._rotated(self.rotated_mean / denominator, back=True)
        bias_correction = math.sqrt(1 - beta2**step) / (1 - beta1**step) if group["correct_bias"] else 1
        torch._foreach_add_(weights, self._unstacked(update), alpha=-rate * bias_correction)
        torch._foreach_mul_(weights, 1 - rate * group["weight_decay"])

        for axis, product in self._outer_products(gradient):
            if axis in self.covariances:
                self.covariances[axis].lerp_(product, 1 - self.covariance_decay)

    def _rotated(self, values: Tensor, back: bool = False) -> Tensor:
        """Rotate a stack into the bases of all its axes, or back out of them."""
        if self.kernel_basis is not None:
            rotation = self.kernel_basis if back else self.kernel_basis.mT
            values = rotation.bmm(values.flatten(2)).view_as(values)
        if OUTPUTS in self.bases:
            rotation = self.bases[OUTPUTS] if back else self.bases[OUTPUTS].mT
            values = rotation[:, None] @ values
        if INPUTS in self.bases:
            rotation = self.bases[INPUTS].mT if back else self.bases[INPUTS]
            values = values.flatten(1, 2).bmm(rotation).view_as(values)
        return values

    def _outer_products(self, gradient: Tensor) -> Iterator[tuple[int, Tensor]]:
        """Yield each axis with the gradient's outer product along it, summed over all other axes."""
        if self.kernel_basis is not None:
            height, width = self.shape[2:]
            by_position = gradient.flatten(2)
            products = by_position.bmm(by_position.mT).view(-1, height, width, height, width)
            yield HEIGHT, products.diagonal(dim1=2, dim2=4).sum(dim=3)
            yield WIDTH, products.diagonal(dim1=1, dim2=3).sum(dim=3)
        if OUTPUTS in self.bases:
            yield OUTPUTS, (gradient @ gradient.mT).sum(dim=1)
        if INPUTS in self.bases:
            rows = gradient.flatten(1, 2)
            yield INPUTS, rows.mT.bmm(rows)

    def _identity(self, axis: int) -> Tensor:
        """Return an identity matrix for each weight, as the basis of an axis that is not rotated."""
        return torch.eye(self.shape[axis]).to(self.mean).expand(len(self.mean), -1, -1)

    def _stacked(self, values: list[Tensor]) -> Tensor:
        """Stack tensors of the weights' shape as (weights, kernel, outputs, inputs)."""
        if len(self.shape) < 4:
            return torch.stack(values).contiguous().unsqueeze(1)
        kernel_first = [value.permute(HEIGHT, WIDTH, OUTPUTS, INPUTS) for value in values]
        return torch.stack(kernel_first).contiguous().flatten(1, 2)

    def _unstacked(self, stack: Tensor) -> tuple[Tensor, ...]:
        """Return a view of the stack for each weight, in that weight's shape."""
        if len(self.shape) < 4:
            return stack.squeeze(1).unbind()
        return stack.unflatten(1, self.shape[2:]).permute(0, 3, 4, 1, 2).unbind()
