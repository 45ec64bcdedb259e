from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

POSITION_KEYS = ("step", "epoch", "first_slot", "global_size")


class BadRow(NamedTuple):
    """A row that could not be read. It has no `substitute` in an evaluation, where its slot is masked."""

    slot: int
    source: int
    row: int
    substitute: int | None
    fault: str


class Batch(dict[str, Any]):
    """One rank's share of a global batch: arrays, lists of texts, and four ints that say where it stands.

    Those are items too, because DDP and Lightning rebuild a dict from its items on the way to a device.
    A batch is also a PyTorch pytree, whose leaves are its arrays.
    """

    bad_rows: list[BadRow]
    """The rows that were replaced or masked. This is not an item, so a rebuilt batch lacks it."""

    @property
    def step(self) -> int:
        """The number of this global batch, counted from 0."""
        return int(self["step"])

    @property
    def epoch(self) -> int:
        """Counted from 0."""
        return int(self["epoch"])

    @property
    def first_slot(self) -> int:
        """Where this rank's rows begin in the global batch."""
        return int(self["first_slot"])

    @property
    def size(self) -> int:
        """The rows of this rank."""
        return len(self["row"])

    @property
    def global_size(self) -> int:
        """The rows of all ranks. Their shares may differ by one, so weight losses by this."""
        return int(self["global_size"])

    def without_padding(self) -> Batch:
        """The slots of an evaluation that hold a row, which may be none."""
        slots = filled_slots(self)
        return self if len(slots) == self.size else select(self, slots)

    def to(self, device: Any = None, non_blocking: bool = True, *, dtype: Any = None) -> Batch:
        """A batch with its arrays as tensors on `device`, and those of floats as `dtype`.

        numpy arrays become tensors too, and texts stay as they are. Only copies from pinned memory are left
        unfinished.
        """
        import torch

        if isinstance(device, torch.dtype):
            device, dtype = None, device
        return self._with_tensors(
            lambda tensor: tensor.to(
                device=device,
                dtype=dtype if tensor.is_floating_point() else None,
                non_blocking=non_blocking and tensor.is_pinned(),
            )
        )

    def cpu(self) -> Batch:
        """Like `to("cpu")`."""
        return self.to("cpu")

    def cuda(self, device: Any = None, non_blocking: bool = True) -> Batch:
        """Like `to("cuda")`."""
        return self.to("cuda" if device is None else device, non_blocking)

    def pin_memory(self) -> Batch:
        """A batch with its arrays as tensors in pinned memory."""
        return self._with_tensors(lambda tensor: tensor.pin_memory())

    def _with_tensors(self, change: Callable[[Any], Any]) -> Batch:
        import torch

        register_with_torch()
        changed = copy.copy(self)
        for name, value in self.items():
            if isinstance(value, torch.Tensor):
                changed[name] = change(value)
            elif isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
                changed[name] = change(torch.from_numpy(value))
        return changed


def filled_slots(batch: Batch) -> list[int]:
    """Only an evaluation has others. This goes by the row, since a training batch may have its own "mask"."""
    return [slot for slot, row in enumerate(batch["row"].tolist()) if row >= 0]


def select(batch: Batch, slots: Iterable[int]) -> Batch:
    wanted = list(slots)
    part = copy.copy(batch)
    for name, value in batch.items():
        if isinstance(value, list):
            part[name] = [value[slot] for slot in wanted]
        elif not isinstance(value, int):
            part[name] = value[wanted]
    return part


@functools.cache
def register_with_torch() -> None:
    """Makes a batch a pytree whose leaves are its arrays."""
    from torch.utils import _pytree

    def flatten(batch: Batch) -> tuple[list[Any], Any]:
        others = {name: value for name, value in batch.items() if isinstance(value, int | list)}
        leaves = [value for name, value in batch.items() if name not in others]
        return leaves, (list(batch), others, dict(vars(batch)))

    def flatten_with_keys(batch: Batch) -> tuple[list[tuple[Any, Any]], Any]:
        context = flatten(batch)[1]
        return [(_pytree.MappingKey(name), batch[name]) for name in batch if name not in context[1]], context

    def unflatten(leaves: Iterable[Any], context: Any) -> Batch:
        names, others, attributes = context
        rest = iter(leaves)
        batch = Batch((name, others[name] if name in others else next(rest)) for name in names)
        vars(batch).update(attributes)
        return batch

    _pytree.register_pytree_node(Batch, flatten, unflatten, flatten_with_keys_fn=flatten_with_keys)
