"""Process-wide settings for the memory that PyTorch uses on a CPU."""

import ctypes
import os
import platform
from functools import cache

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3
MEGABYTE = 2**20


@cache
def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system at once, and getting fresh pages takes longer than a convolution."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        # Up to 2.34 it takes at most 32 MB. The other settings freeze this threshold, so alone they would slow us.
        if any(mallopt(M_MMAP_THRESHOLD, megabytes * MEGABYTE) for megabytes in (128, 32)):
            mallopt(M_TRIM_THRESHOLD, 512 * MEGABYTE)
            mallopt(M_TOP_PAD, 64 * MEGABYTE)


def release_freed_memory() -> None:
    """What finished threads have kept is of no use to the next one."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def limit_kernel_caches() -> None:
    """oneDNN keeps 1,024 compiled kernels, so photos of many sizes pile up 700 MB. It reads these at its first use."""
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "64")
