"""Whether a GPU works with this PyTorch, and what running out of its memory looks like."""

import warnings

import torch
import torch.nn.functional as F

from csd_basicsr.errors import CSDError

REMEDY = "Update the driver, or install a build of PyTorch that suits it and this GPU (pytorch.org/get-started)"


def checked_device(device: str | torch.device) -> torch.device:
    """By running something: allocating also works on a GPU for which PyTorch has no kernels."""
    try:
        ones = torch.ones(1, 1, 3, 3, device=device)
        F.conv2d(ones, ones).item()
    except Exception as error:  # from an AssertionError to CUDA's own
        remedy = f" {REMEDY}." if str(device).startswith("cuda") and not is_out_of_memory(error) else ""
        raise CSDError(f"Cannot use the device {device}: {str(error).splitlines()[0].rstrip('.')}.{remedy}") from error
    return ones.device


def default_device() -> torch.device:
    # The count is the driver's own. `is_available` would pass over a GPU whose driver is too old, without a word.
    try:
        return checked_device(
            "cuda" if torch.cuda.device_count() else "mps" if torch.backends.mps.is_available() else "cpu"
        )
    except CSDError as error:
        warnings.warn(f"{error} Going on with the CPU.", stacklevel=3)
        return torch.device("cpu")


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has a class for it."""
    wordings = "out of memory", "can't allocate memory", "not enough memory"  # the last is Windows's
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(words in str(error) for words in wordings)
