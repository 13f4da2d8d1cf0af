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
    """How many the calling thread may keep busy."""
    if limit := getattr(_LIMIT, "threads", None):
        return limit
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return (asked.isdecimal() and int(asked)) or cv2.getNumberOfCPUs()


def limit_threads(threads: int) -> None:
    """For the calling thread."""
    _LIMIT.threads = threads
    limit_torch(threads)


def limit_torch(threads: int) -> None:
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)


def may_have_gpu() -> bool:
    """Whether there is a driver for CUDA, ROCm or MPS. Only PyTorch can say whether it works."""
    if (sys.platform, platform.machine()) == ("darwin", "arm64") or Path("/dev/kfd").exists():
        return True
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"))
    except OSError:
        return False
