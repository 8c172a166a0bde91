"""Gives freed memory back to the system."""

import ctypes
import sys

import pyarrow as pa


def release_freed_memory() -> None:
    """Allocators keep it for the thread that freed it, where a stage in another thread cannot use it."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):  # only glibc has it
        trim(0)
