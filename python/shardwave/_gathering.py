"""Gathers what accelerate's ranks have made of their rows, however many each has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from accelerate.utils import gather, gather_object, honor_type


def gather_uneven(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Joins the ranks' tensors along the first axis, in which they may differ."""
    own = (tensor if tensor.ndim else tensor[None]).to(device)
    counts = gather(torch.tensor([len(own)], device=device)).tolist()
    room = max(1, *counts)
    padded = torch.cat([own, own.new_zeros(room - len(own), *own.shape[1:])])
    parts = gather(padded).split(room)
    return torch.cat([part[:count] for part, count in zip(parts, counts, strict=True)])


def gather_slots(data: Any, slots: list[int], size: int, device: torch.device, as_objects: bool) -> Any:
    """Of each value in `data` that has an entry for all `size` slots, only `slots` are gathered."""
    if isinstance(data, Mapping):
        return {name: gather_slots(value, slots, size, device, as_objects) for name, value in data.items()}
    if _is_nesting(data, as_objects):
        return honor_type(data, (gather_slots(value, slots, size, device, as_objects) for value in data))
    if isinstance(data, torch.Tensor) and not as_objects:
        return gather_uneven(data[slots] if data.shape[:1] == (size,) else data, device)
    has_entries = isinstance(data, list | tuple) or getattr(data, "ndim", 0) > 0
    entries = list(data) if has_entries else [data]
    if has_entries and len(entries) == size:
        entries = [entries[slot] for slot in slots]
    return gather_object(entries)


def _is_nesting(data: Any, as_objects: bool) -> bool:
    """Tells (predictions, references) from a sequence that has an entry for each row."""
    if not isinstance(data, list | tuple) or not data:
        return False
    if isinstance(data, tuple) and all(isinstance(one, list | np.ndarray | torch.Tensor) for one in data):
        return True
    return not as_objects and all(map(_has_only_tensors, data))


def _has_only_tensors(data: Any) -> bool:
    if isinstance(data, Mapping):
        data = list(data.values())
    if isinstance(data, list | tuple):
        return bool(data) and all(map(_has_only_tensors, data))
    return isinstance(data, torch.Tensor)
