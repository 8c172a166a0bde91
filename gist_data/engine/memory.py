"""Keeps a build's memory down. Allocators hold what a thread has freed for that thread, where no other can use it."""

import ctypes
import os
import sys

_M_ARENA_MAX = -8  # from glibc's malloc.h


def share_one_heap() -> None:
    """Lets all threads, NumPy and Arrow reuse each other's memory. Call it before Arrow is imported."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    """Does nothing on a system with another C library."""
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
