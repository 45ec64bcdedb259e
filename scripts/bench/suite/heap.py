"""Spares a peer the page faults that shardwave avoids by reusing its memory."""

import ctypes


def keep_freed_memory() -> None:
    """With the settings of `malloc` that shardwave-train has."""
    trim_threshold, mmap_threshold = -1, -3
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(mmap_threshold, 32 << 20)
    mallopt(trim_threshold, 2**31 - 1)
