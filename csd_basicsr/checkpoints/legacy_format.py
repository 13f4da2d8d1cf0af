"""Reading what `torch.save` wrote before PyTorch 1.6, without running code. `torch.load` no longer does that.

Such a file is five pickles: a magic number, a version, the system, the object, and the keys of the object's storages.
Each of those storages follows, as its number of elements and its bytes.
"""

import os
import pickle
from typing import Any, BinaryIO

import torch
from torch._weights_only_unpickler import Unpickler
from torch.serialization import MAGIC_NUMBER, PROTOCOL_VERSION

from csd_basicsr.errors import CSDError

SIGNATURE = pickle.dumps(MAGIC_NUMBER, protocol=2)
COUNT_BYTES = 8


def is_legacy(file: BinaryIO) -> bool:
    """Say whether the file has this format, and leave it at its start."""
    start = file.read(len(SIGNATURE))
    file.seek(0)
    return start == SIGNATURE


def read_legacy(file: BinaryIO) -> Any:
    """Return the saved object, with its tensors on the CPU."""
    unpickler = _StorageUnpickler(file)
    _magic_number, version, _system, saved, keys = [unpickler.load() for _ in range(5)]
    if version != PROTOCOL_VERSION or sorted(keys) != sorted(unpickler.storages):
        raise CSDError("it is damaged")
    for key in keys:
        _fill(unpickler.storages[key], file)
    torch._utils._validate_loaded_sparse_tensors(weights_only=True)  # as torch.load does, once their indices are read
    return saved


class _StorageUnpickler(Unpickler):
    """PyTorch's unpickler of tensors and plain values. It is given empty storages, since their bytes come later."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, encoding="utf-8")  # for the keys in a file from Python 2
        self.storages: dict[str, torch.Tensor] = {}
        self.bytes_left = os.fstat(file.fileno()).st_size

    def persistent_load(self, description: tuple[Any, ...]) -> torch.TypedStorage:
        _kind, storage_type, key, _device, count, view = description
        dtype = storage_type.dtype
        if key not in self.storages:
            self.storages[key] = self._allocated(count, dtype)
        storage = self.storages[key].untyped_storage()
        if view:  # up to PyTorch 0.4, a storage could be a part of another
            _view_key, start, length = view
            storage = storage[start * dtype.itemsize : (start + length) * dtype.itemsize]
        return torch.TypedStorage(wrap_storage=storage, dtype=dtype, _internal=True)

    def _allocated(self, count: int, dtype: torch.dtype) -> torch.Tensor:
        self.bytes_left -= count * dtype.itemsize
        if self.bytes_left < 0:
            raise CSDError("it is cut off or damaged: its tensors are larger than the file")
        elements = torch.zeros(count, dtype=dtype, device="cpu")
        _bytes_of(elements)  # a storage that NumPy has seen cannot grow, so no tensor can claim more than it holds
        return elements


def _fill(elements: torch.Tensor, file: BinaryIO) -> None:
    count = int.from_bytes(file.read(COUNT_BYTES), "little")
    content = file.read(elements.nbytes)
    if count != len(elements) or len(content) != elements.nbytes:
        raise CSDError("it is cut off or damaged")
    _bytes_of(elements)[:] = content


def _bytes_of(elements: torch.Tensor) -> memoryview:
    return elements.view(torch.uint8).numpy().data
