"""Keeping freed memory for the next tensor."""

import ctypes
import platform
from functools import cache

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3
MEGABYTE = 2**20


@cache
def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system at once, and getting fresh pages takes longer than a convolution."""
    if platform.libc_ver()[0] == "glibc":
        for setting, megabytes in {M_MMAP_THRESHOLD: 128, M_TRIM_THRESHOLD: 512, M_TOP_PAD: 64}.items():
            ctypes.CDLL(None).mallopt(setting, megabytes * MEGABYTE)
