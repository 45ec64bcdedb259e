"""Batches in pinned memory.

Each tensor's memory comes from PyTorch's caching host allocator and goes back to it, so it is not used again
before a `non_blocking=True` copy from it has finished. All allocation is on the caller's thread.
"""

from __future__ import annotations

import math

import torch

from . import _core
from ._arrays import Parts


def is_available() -> bool:
    return torch.cuda.is_available()


def allocate(size: int) -> torch.Tensor:
    return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)


def restock(loader: _core.Loader) -> None:
    """Lends the loader's threads one buffer for each that they have asked for."""
    for size in loader.take_orders():
        buffer = allocate(size)
        loader.offer(buffer, buffer.data_ptr(), size)


def from_parts(parts: Parts) -> torch.Tensor:
    """Copies only what was not made in a lent buffer: small arrays, and the first few batches."""
    memory, dtype_name, shape = parts
    dtype: torch.dtype = getattr(torch, dtype_name)
    size = math.prod(shape) * dtype.itemsize
    if size == 0:
        return torch.empty(tuple(shape), dtype=dtype, device="cpu")
    if not isinstance(memory, torch.Tensor):
        values, memory = memory, allocate(size)
        # By numpy, since torch would wake its threads for it.
        memory.numpy()[:] = values
    pinned: torch.Tensor = memory[:size].view(dtype).view(tuple(shape))
    return pinned
