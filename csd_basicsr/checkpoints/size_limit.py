"""Keeping a checkpoint's record from ordering a far larger network than the file can fill."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident

from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from csd_basicsr.errors import CSDError

SLACK = 4  # a network may make a parameter and then replace it, as weight normalisation does


@contextmanager
def no_larger_than(weights: dict[str, Tensor]) -> Iterator[None]:
    """Stop at the first parameter too many. It has been allocated by then, but its memory is not yet touched."""
    tensors = [value for value in weights.values() if isinstance(value, Tensor)]
    # Bytes that are really in the file: views can repeat them, or claim any shape.
    stored = {tensor.untyped_storage().data_ptr(): tensor.untyped_storage().nbytes() for tensor in tensors}
    count, values, thread = SLACK * len(tensors), SLACK * sum(stored.values()), get_ident()

    def spend(_module: nn.Module, _name: str, parameter: nn.Parameter) -> None:
        nonlocal count, values
        if get_ident() == thread:
            count, values = count - 1, values - parameter.numel()
            if min(count, values) < 0:
                raise CSDError("its settings describe a far larger network than its weights")

    with register_module_parameter_registration_hook(spend):
        yield
