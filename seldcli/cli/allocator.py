"""A setting of the whole process, which a command may make and the library may not."""

import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def recycle_memory() -> None:
    """Have glibc reuse large blocks. It would give each back to the system, and fault the next one in.

    On twelve one-minute files this cut the processor time of `features` by 30%, and of `predict` by 10%.
    """
    if sys.platform == "linux" and "CS_GNU_LIBC_VERSION" in os.confstr_names:
        import ctypes

        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 256 << 20)  # smaller blocks come from the heap
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)  # which keeps this much that is free
