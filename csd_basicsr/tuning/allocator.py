"""Process-wide settings for the memory that PyTorch uses on a CPU."""

import ctypes
import os
import platform
from functools import cache

# The numbers of mallopt's settings, from glibc's malloc.h.
M_TRIM_THRESHOLD = -1
M_TOP_PAD = -2
M_MMAP_THRESHOLD = -3
MEGABYTE = 2**20


@cache
def keep_freed_memory() -> None:
    """Have glibc keep large freed blocks, since getting fresh pages from the system takes longer than a convolution."""
    if not _has_glibc():
        return
    mallopt = ctypes.CDLL(None).mallopt
    is_raised = mallopt(M_MMAP_THRESHOLD, 128 * MEGABYTE)
    if not is_raised:  # up to 2.34, glibc takes at most 32 MB
        is_raised = mallopt(M_MMAP_THRESHOLD, 32 * MEGABYTE)
    if is_raised:  # the next two freeze that threshold, so alone they would slow us
        mallopt(M_TRIM_THRESHOLD, 512 * MEGABYTE)
        mallopt(M_TOP_PAD, 64 * MEGABYTE)


def release_freed_memory() -> None:
    """Hand freed memory back to the system, since what finished threads have kept is of no use to the next one."""
    if _has_glibc():
        ctypes.CDLL(None).malloc_trim(0)


def limit_kernel_caches() -> None:
    """Keep fewer than oneDNN's 1,024 compiled kernels, which take 700 MB. Call this before the first convolution."""
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "64")


def _has_glibc() -> bool:
    library, _version = platform.libc_ver()
    return library == "glibc"
