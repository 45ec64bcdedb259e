from __future__ import annotations

import copy
from typing import Any, NamedTuple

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
    """

    # Not an item, so a rebuilt batch lacks it.
    bad_rows: list[BadRow]

    @property
    def step(self) -> int:
        return int(self["step"])

    @property
    def epoch(self) -> int:
        return int(self["epoch"])

    @property
    def first_slot(self) -> int:
        return int(self["first_slot"])

    @property
    def size(self) -> int:
        return len(self["row"])

    @property
    def global_size(self) -> int:
        """Shares may differ by one, so weight losses by this."""
        return int(self["global_size"])

    def to(self, device: Any, non_blocking: bool = True) -> Batch:
        """A batch with its tensors on `device`. Only copies from pinned memory are left unfinished."""
        import torch

        moved = copy.copy(self)
        for name, value in self.items():
            if isinstance(value, torch.Tensor):
                moved[name] = value.to(device, non_blocking=non_blocking and value.is_pinned())
        return moved
