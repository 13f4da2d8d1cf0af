"""Whether a GPU works with this PyTorch, and what running out of its memory looks like."""

import warnings

import torch
import torch.nn.functional as F

from csd_basicsr.errors import CSDError

REMEDY = "Update the driver, or install a build of PyTorch that suits it and this GPU (pytorch.org/get-started)"
OUT_OF_MEMORY = "out of memory", "can't allocate memory", "not enough memory"  # the last is Windows's


def checked_device(device: str | torch.device) -> torch.device:
    """Return the device once a convolution has run on it. Allocating also works on a GPU that has no kernels."""
    try:
        ones = torch.ones(1, 1, 3, 3, device=device)
        F.conv2d(ones, ones).item()
    except Exception as error:  # from an AssertionError to CUDA's own
        cause = str(error).splitlines()[0].rstrip(".")
        message = f"Cannot use the device {device}: {cause}."
        if str(device).startswith("cuda") and not is_out_of_memory(error):
            message += f" {REMEDY}."
        raise CSDError(message) from error
    return ones.device


def default_device() -> torch.device:
    """Return CUDA, MPS or the CPU, whichever is there first. A GPU that does not work gets a warning."""
    if torch.cuda.device_count():  # `is_available` would pass over a GPU whose driver is too old, without a word
        name = "cuda"
    elif torch.backends.mps.is_available():
        name = "mps"
    else:
        name = "cpu"
    try:
        return checked_device(name)
    except CSDError as error:
        warnings.warn(f"{error} Going on with the CPU.", stacklevel=3)
        return torch.device("cpu")


def is_out_of_memory(error: BaseException) -> bool:
    """Say whether an error means that memory ran out. Only CUDA has a class for that, so the wording counts too."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return any(words in str(error) for words in OUT_OF_MEMORY)
