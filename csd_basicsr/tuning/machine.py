"""What the machine offers, found without importing torch, which takes longer than enhancing a photo."""

import ctypes
import os
import platform
import sys
import threading
from pathlib import Path

import cv2

_LIMIT = threading.local()


def cpu_threads() -> int:
    """Return how many threads the calling one may keep busy."""
    if limit := getattr(_LIMIT, "threads", None):
        return limit
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    return cv2.getNumberOfCPUs()


def limit_threads(threads: int) -> None:
    """Limit the threads that the calling one keeps busy, on either engine."""
    _LIMIT.threads = threads
    limit_torch(threads)


def limit_torch(threads: int) -> None:
    """Set the number of PyTorch's threads, if it is loaded."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)


def may_have_gpu() -> bool:
    """Say whether there is a driver for CUDA, ROCm or MPS. Only PyTorch can say whether it works."""
    is_apple_silicon = (sys.platform, platform.machine()) == ("darwin", "arm64")
    has_rocm = Path("/dev/kfd").exists()
    if is_apple_silicon or has_rocm:
        return True
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"))
    except OSError:
        return False
