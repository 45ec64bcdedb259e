"""What a `for` loop over a Loader iterates."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ._batch import Batch

if TYPE_CHECKING:
    from ._loader import Loader


class Epoch(Iterator[Batch]):
    def __init__(self, loader: Loader) -> None:
        self._loader: Loader | None = loader
        self._has_begun = False

    def __next__(self) -> Batch:
        loader = self._loader
        if loader is None:
            raise StopIteration
        # A loop that stopped at an epoch's last batch, as Lightning's does, must not leave the next empty.
        while (batch := loader.next()) is None and not self._has_begun:
            pass
        self._has_begun = True
        if batch is None:
            self._loader = None
            raise StopIteration
        return batch


class Evaluation(Epoch):
    """Starts at the first row, and keeps its place while other loops use the loader."""

    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        self._step: int | None = None

    def __next__(self) -> Batch:
        loader = self._loader
        if loader is None:
            raise StopIteration
        with loader._turn:
            if loader._reader != id(self) or self._step is None:
                self._return_to_place(loader)
            batch = super().__next__()
            self._step = loader.step
            return batch

    def _return_to_place(self, loader: Loader) -> None:
        if self._step is None:
            # A position that was just asked for holds, so an evaluation can be resumed.
            first = loader.epoch * loader.steps_per_epoch
            if loader._shares or (not loader._is_moved and loader.step != first):
                loader.seek(first)
        elif self._step % loader.steps_per_epoch:
            loader.seek(self._step)
        else:
            self._loader = None
        loader._reader = id(self)
