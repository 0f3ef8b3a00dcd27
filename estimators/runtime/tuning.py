"""How a process that fits models is set up: its BLAS threads and its allocator. Nothing here loads numpy."""

import ctypes
import os
import platform

# The estimators spread work over the cores themselves; BLAS threads beneath them would only compete.
_ONE_BLAS_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
# glibc hands each freed array back to the kernel, and faulting it in again costs more than a mid-sized fit. With few
# arenas, what it keeps does not grow with the threads. Each option has a variable, a number for mallopt and a value.
_MALLOC = (("MALLOC_TRIM_THRESHOLD_", -1, 2**26), ("MALLOC_MMAP_THRESHOLD_", -3, 2**25), ("MALLOC_ARENA_MAX", -8, 4))

# OMP_NUM_THREADS is for workers alone: Arrow obeys it too, and the server reads files on all its cores.
WORKER_ENVIRONMENT = {"OMP_NUM_THREADS": "1", **_ONE_BLAS_THREAD, **{name: str(size) for name, _, size in _MALLOC}}


def tune_this_process() -> None:
    """Call it before numpy is imported: BLAS reads its variables as it loads."""
    for variable, value in _ONE_BLAS_THREAD.items():
        os.environ.setdefault(variable, value)
    if platform.libc_ver()[0] == "glibc":
        for _, option, size in _MALLOC:
            ctypes.CDLL(None).mallopt(option, size)
