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
    """Stop the building of a network at the first parameter for which these weights are too few.

    That parameter has been allocated by then, but its memory is not yet touched.
    """
    tensors = [value for value in weights.values() if isinstance(value, Tensor)]
    # Only the bytes that are really in the file count, since views can repeat them, or claim any shape.
    storages = [tensor.untyped_storage() for tensor in tensors]
    bytes_by_address = {storage.data_ptr(): storage.nbytes() for storage in storages}
    parameters_left = SLACK * len(tensors)
    values_left = SLACK * sum(bytes_by_address.values())
    own_thread = get_ident()

    def count(_module: nn.Module, _name: str, parameter: nn.Parameter) -> None:
        nonlocal parameters_left, values_left
        if get_ident() != own_thread:  # the hook is global, and another thread may be building a network too
            return
        parameters_left -= 1
        values_left -= parameter.numel()
        if parameters_left < 0 or values_left < 0:
            raise CSDError("its settings describe a far larger network than its weights")

    with register_module_parameter_registration_hook(count):
        yield
