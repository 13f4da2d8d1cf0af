"""The library's SOAP, which steps each weight by some sixty small operations, on stacks of equally shaped weights."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pytorch_optimizer
import torch
from torch import Tensor

LEFT_TO_THE_LIBRARY = ("merge_dims", "precondition_1d", "normalize_gradient")
LARGEST_STACKED = 2**16  # values in a weight; larger ones gain more from staying in the cache
TURNED_MEAN = "turned_exp_avg"  # the mean in the present bases, which saves turning it at every step
OUTPUTS, INPUTS, HEIGHT, WIDTH = range(4)


class SOAP(pytorch_optimizer.SOAP):
    """The same steps up to rounding, and a state that either can go on from."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        if closure or not all(map(self._is_routine, self.param_groups)):
            self.stacks: dict[tuple[int, ...], Stack] = {}
            for state in self.state.values():
                state.pop(TURNED_MEAN, None)
            return super().step(closure)
        for group in self.param_groups:
            alike, step = defaultdict(list), group["step"]
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                alike[weight.shape if weight.numel() <= LARGEST_STACKED else id(weight)].append(weight)
            for weights in alike.values():
                self._stack_of(weights).step(weights, group, step)
            group["step"] += 1
        return None

    def _is_routine(self, group: dict[str, Any]) -> bool:
        """The library makes the first step, and each that renews the bases."""
        is_plain = not (self.maximize or any(group[option] for option in LEFT_TO_THE_LIBRARY))
        weights = (weight for weight in group["params"] if weight.grad is not None)
        can_stack = all(self.state.get(weight) and weight.ndim in (1, 2, 4) for weight in weights)
        return is_plain and can_stack and group.get("step", 0) % group["precondition_frequency"] > 0

    def _stack_of(self, weights: list[Tensor]) -> Stack:
        key, states = tuple(map(id, weights)), [self.state[weight] for weight in weights]
        stacks = vars(self).setdefault("stacks", {})
        if key not in stacks or not stacks[key].holds(states):
            stacks[key] = Stack(states)
        return stacks[key]


class Stack:
    """The states of some weights, as (weights, kernel, outputs, inputs). Each weight's own state becomes a view of it.

    The kernel's two axes are turned at once, by the Kronecker product of their bases: products of 3x3 are slow.
    """

    def __init__(self, states: list[dict[str, Any]]) -> None:
        self.shape, self.decay = states[0]["exp_avg"].shape, states[0]["shampoo_beta"]
        self.mean, self.square = (self._stacked([state[key] for state in states]) for key in ("exp_avg", "exp_avg_sq"))
        self.means = self._unstacked(self.mean)
        for state, mean, square in zip(states, self.means, self._unstacked(self.square), strict=True):
            state["exp_avg"], state["exp_avg_sq"] = mean, square
        axes = [axis for axis, moment in enumerate(states[0]["GG"]) if len(moment) > 1]
        self.bases, self.moments = (
            {axis: torch.stack([state[key][axis] for state in states]) for axis in axes} for key in ("Q", "GG")
        )
        for axis, moments in self.moments.items():
            for state, moment in zip(states, moments, strict=True):
                state["GG"][axis] = moment
        self.kernel_basis = None
        if self.bases.keys() & {HEIGHT, WIDTH}:
            rows, columns = (self.bases.get(axis, self._identity(axis)) for axis in (HEIGHT, WIDTH))
            self.kernel_basis = torch.einsum("nac,nbd->nabcd", rows, columns).flatten(3).flatten(1, 2)
        if all(TURNED_MEAN in state for state in states):
            self.turned_mean = self._stacked([state[TURNED_MEAN] for state in states])
        else:
            self.turned_mean = self._turned(self.mean).clone()
        for state, turned_mean in zip(states, self._unstacked(self.turned_mean), strict=True):
            state[TURNED_MEAN] = turned_mean

    def holds(self, states: list[dict[str, Any]]) -> bool:
        """Not after a state was loaded."""
        return all(state["exp_avg"] is mean for state, mean in zip(states, self.means, strict=True))

    def step(self, weights: list[Any], group: dict[str, Any], step: int) -> None:
        (first, second), rate = group["betas"], group["lr"]
        gradient = self._stacked([weight.grad for weight in weights])
        turned = self._turned(gradient)
        self.mean.lerp_(gradient, 1 - first)
        self.turned_mean.lerp_(turned, 1 - first)
        self.square.mul_(second).addcmul_(turned, turned, value=1 - second)
        update = self._turned(self.turned_mean / self.square.sqrt().add_(group["eps"]), back=True)
        correction = math.sqrt(1 - second**step) / (1 - first**step) if group["correct_bias"] else 1
        torch._foreach_add_(weights, self._unstacked(update), alpha=-rate * correction)
        torch._foreach_mul_(weights, 1 - rate * group["weight_decay"])
        for axis, product in self._products(gradient):
            if axis in self.moments:
                self.moments[axis].lerp_(product, 1 - self.decay)

    def _turned(self, values: Tensor, back: bool = False) -> Tensor:
        """Into the bases of all axes, or back."""
        if (basis := self.kernel_basis) is not None:
            values = (basis if back else basis.mT).bmm(values.flatten(2)).view_as(values)
        if (basis := self.bases.get(OUTPUTS)) is not None:
            values = (basis if back else basis.mT)[:, None] @ values
        if (basis := self.bases.get(INPUTS)) is not None:
            values = values.flatten(1, 2).bmm(basis.mT if back else basis).view_as(values)
        return values

    def _products(self, gradient: Tensor) -> Iterator[tuple[int, Tensor]]:
        """The gradient with itself, summed over all axes but one."""
        if self.kernel_basis is not None:
            kernel = gradient.flatten(2).bmm(gradient.flatten(2).mT).view(-1, *self.shape[2:], *self.shape[2:])
            yield HEIGHT, kernel.diagonal(dim1=2, dim2=4).sum(dim=3)
            yield WIDTH, kernel.diagonal(dim1=1, dim2=3).sum(dim=3)
        if OUTPUTS in self.bases:
            yield OUTPUTS, (gradient @ gradient.mT).sum(dim=1)
        if INPUTS in self.bases:
            yield INPUTS, gradient.flatten(1, 2).mT.bmm(gradient.flatten(1, 2))

    def _identity(self, axis: int) -> Tensor:
        return torch.eye(self.shape[axis]).to(self.mean).expand(len(self.mean), -1, -1)

    def _stacked(self, values: list[Tensor]) -> Tensor:
        if len(self.shape) < 4:
            return torch.stack(values).contiguous().unsqueeze(1)
        return torch.stack([each.permute(2, 3, 0, 1) for each in values]).contiguous().flatten(1, 2)

    def _unstacked(self, stack: Tensor) -> tuple[Tensor, ...]:
        if len(self.shape) < 4:
            return stack.squeeze(1).unbind()
        return stack.unflatten(1, self.shape[2:]).permute(0, 3, 4, 1, 2).unbind()
