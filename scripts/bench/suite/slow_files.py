"""The library that makes a folder slow; see slow/files.cpp."""

import ctypes
from collections.abc import Callable
from pathlib import Path

from .native import compiled
from .work import Counts, FileSystem

COUNTERS = ("lookups", "reads", "read_bytes", "most_open_files")


def library() -> Path:
    return compiled("files", "-shared", "-fPIC", "-ldl")


def start(file_system: FileSystem) -> Callable[[], Counts]:
    """In a process that has the library preloaded. Returns what reads the counters."""
    function = ctypes.CDLL(None).slow_files_start
    function.argtypes = [ctypes.c_char_p, ctypes.c_double, ctypes.c_double]
    function.restype = ctypes.POINTER(ctypes.c_int64)
    counters = function(bytes(file_system.folder), file_system.lookup_s, file_system.read_s)
    return lambda: {name: counters[place] for place, name in enumerate(COUNTERS)}
