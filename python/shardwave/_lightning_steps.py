"""Keeps an evaluation's padding out of Lightning's steps, and tells Lightning the size of each batch."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from typing import Any

from lightning import Callback
from torchmetrics import Metric

from ._batch import Batch, filled_slots, select


def without_padding(batches: Iterable[Batch], keeps_step: bool) -> Iterator[Batch]:
    """Ranks that take unequal numbers of steps may wait for each other for ever.

    A share that has no row therefore gets one from the share before. If that has none to spare, the step gets
    a single masked slot if `keeps_step`, and is otherwise left out.
    """
    held: Batch | None = None
    later: list[Batch] = []
    for padded in batches:
        batch = padded.without_padding()
        if batch.size:
            yield from later if held is None else (held, *later)
            held, later = batch, []
        elif held is not None and held.size > 1:
            later.insert(0, select(held, [held.size - 1]))
            held = select(held, range(held.size - 1))
        elif keeps_step:
            later.append(_stand_in(padded, held))
    yield from later if held is None else (held, *later)


def _stand_in(padded: Batch, model: Batch | None) -> Batch:
    """A real row's content is safer for a model than zeros of length 0."""
    empty = select(padded, [0])
    if model is None:
        return empty
    batch = select(model, [0])
    batch.update({name: empty[name] for name in ("row", "mask", "step")})
    return batch


class Bookkeeper(Callback):
    """Weights `self.log` by a batch's rows, and undoes what a step without rows has added to metrics."""

    def __init__(self) -> None:
        self._before: dict[int, dict[str, Any]] | None = None

    def on_train_batch_start(self, trainer: Any, pl_module: Any, batch: Any, *_: Any, **__: Any) -> None:
        # Lightning's own guess takes the batch's ints and texts for sizes that disagree.
        if isinstance(batch, Batch) and "row" in batch:
            trainer._results.batch_size = batch.size

    def on_validation_batch_start(self, trainer: Any, pl_module: Any, batch: Any, *_: Any, **__: Any) -> None:
        self._before = None
        if isinstance(batch, Batch) and "row" in batch:
            trainer._results.batch_size = rows = len(filled_slots(batch))
            if not rows:
                self._before = {id(metric): _state_of(metric) for metric in _metrics_of(trainer, pl_module)}

    def on_train_batch_end(self, trainer: Any, *_: Any, **__: Any) -> None:
        # Lightning averages the ranks' counts as integers, which is wrong for an odd sum.
        for logged in trainer._results.values():
            if hasattr(logged, "cumulated_batch_size"):
                logged.cumulated_batch_size = logged.cumulated_batch_size.to(logged.value.dtype)

    def on_validation_batch_end(self, trainer: Any, pl_module: Any, *_: Any, **__: Any) -> None:
        if self._before is not None:
            for metric in _metrics_of(trainer, pl_module):
                state = self._before.get(id(metric)) or _state_of(metric, initial=True)
                for name, value in state.items():
                    setattr(metric, name, value)
        self._before = None
        self.on_train_batch_end(trainer)

    on_test_batch_start = on_validation_batch_start
    on_test_batch_end = on_validation_batch_end


def _metrics_of(trainer: Any, module: Any) -> list[Metric]:
    """Lightning keeps each logged value in a Metric too."""
    return [one for one in (*module.modules(), *trainer._results.values()) if isinstance(one, Metric)]


def _state_of(metric: Metric, initial: bool = False) -> dict[str, Any]:
    state = {}
    for name, default in metric._defaults.items():
        now = getattr(metric, name)
        value = default if initial else now
        state[name] = copy.copy(value) if isinstance(value, list) else value.to(now.device, copy=True)
    return state
