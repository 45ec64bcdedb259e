"""A Loader's batches as the loops of the transformers Trainer take them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from accelerate.utils import gather_object, recursively_apply

from ._accelerate import Loop
from ._batch import Batch, select
from ._gathering import gather_uneven
from ._loader import Loader

Inputs = dict[str, Any]


class Batches:
    def __init__(self, loader: Loader, inputs_of: Callable[[Batch], Inputs]) -> None:
        self.loader, self._inputs_of = loader, inputs_of

    def __len__(self) -> int:
        return len(self.loader)

    def rows_in_step(self) -> float:
        """Over all ranks. Buckets differ, so for them it is an estimate from the next steps."""
        loader = self.loader
        if size := loader._options["global_batch_size"]:
            return float(size)
        steps = range(loader.step, loader.step + min(64, loader.steps_per_epoch))
        return sum(len(loader.plan(step)) for step in steps) / len(steps) * loader._ranked.ranks.world_size


class TrainingBatches(Batches):
    """The Trainer counts out each epoch's batches, and gets them from wherever the loader stands."""

    def __iter__(self) -> Iterator[Inputs]:
        for _ in itertools.count() if self.loader._is_endless else range(len(self)):
            batch = self.loader.next_endless()
            yield SizedInputs(self._inputs_of(batch), batch.size)


class SizedInputs(Inputs):
    """Knows its number of rows, which a collator may hide."""

    def __init__(self, inputs: Inputs, rows: int = 0) -> None:
        super().__init__(inputs)
        self.rows = rows


class EvaluationBatches(Batches):
    """Leaves out the padding. A rank with no row at a step runs another's, and drops the results."""

    def __init__(self, loader: Loader, inputs_of: Callable[[Batch], Inputs], accelerator: Any) -> None:
        super().__init__(loader, inputs_of)
        self._accelerator = accelerator
        self.is_standing_in = False
        # The source and the row of each result, in the order in which they were gathered.
        self.places: list[tuple[int, int]] = []

    def __iter__(self) -> Iterator[Inputs]:
        self.places = []
        loop = Loop()
        self._accelerator.gradient_state._add_dataloader(loop)
        try:
            steps = self._steps()
            coming = next(steps, None)
            while coming is not None:
                (batch, self.is_standing_in), coming = coming, next(steps, None)
                loop.end_of_dataloader = coming is None
                yield SizedInputs(self._inputs_of(batch), batch.size)
        finally:
            self._accelerator.gradient_state._remove_dataloader(loop)

    def _steps(self) -> Iterator[tuple[Batch, bool]]:
        self.loader.seek(0)
        for padded in self.loader:
            batch = padded.without_padding()
            rows = batch["row"].tolist()
            sources = batch["source"].tolist() if len(self.loader.datasets) > 1 else [0] * len(rows)
            shares = gather_object([list(zip(sources, rows, strict=True))])
            self.places += itertools.chain.from_iterable(shares)
            if all(shares):
                yield batch, False
            elif any(shares):
                offered = gather_object([select(batch, [0])] if rows else [])
                yield (batch, False) if rows else (offered[0], True)

    def gather(self, results: Any) -> Any:
        def gather_one(tensor: torch.Tensor) -> torch.Tensor:
            own = tensor if tensor.ndim else tensor[None]
            return gather_uneven(own[:0] if self.is_standing_in else own, self._accelerator.device)

        return recursively_apply(gather_one, results, error_on_other_type=True)

    def in_order(self, results: Any) -> Any:
        """Sorts what was gathered by source and row, since buckets take the rows in another order."""
        order = sorted(range(len(self.places)), key=self.places.__getitem__)
        if order == list(range(len(order))):
            return results
        return recursively_apply(
            lambda array: array[order] if len(array) == len(order) else array,
            results,
            test_type=lambda value: isinstance(value, np.ndarray),
        )
