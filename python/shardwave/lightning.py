"""Loaders under PyTorch Lightning, which this module needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from lightning import LightningDataModule

from ._batch import Batch
from ._errors import usage_error
from ._loader import Loader


class DataModule(LightningDataModule):
    """Keeps a loader's position in each checkpoint, and restores it from any.

    Lightning itself restores a loader only from the middle of an epoch. `train` and `val` make the loaders,
    once the ranks have started. `change` then gets the first with its state loaded, for deliberate changes.
    """

    def __init__(
        self,
        train: Callable[[], Loader],
        val: Callable[[], Loader] | None = None,
        *,
        change: Callable[[Loader], object] | None = None,
        new_data: bool = False,
        new_weights: bool = False,
    ) -> None:
        super().__init__()
        self._make_train, self._make_val, self._change = train, val, change
        self._allowed = {"new_data": new_data, "new_weights": new_weights}
        self._train: Loader | None = None
        self._val: Loader | None = None
        self._saved: dict[str, Any] = {}

    def train_dataloader(self) -> _Batches:
        if self._train is None:
            self._train = self._make_train()
            self._start(self._train)
        return _Batches(self._train, rewinds=False)

    def val_dataloader(self) -> _Batches | list[_Batches]:
        if self._val is None and self._make_val is not None:
            self._val = self._make_val()
        return [] if self._val is None else _Batches(self._val, rewinds=True)

    def state_dict(self) -> dict[str, Any]:
        return self._saved if self._train is None else self._train.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved = state_dict
        if self._train is not None:
            self._start(self._train)

    def _start(self, loader: Loader) -> None:
        if self._saved:
            loader.load_state_dict(self._saved, **self._allowed)
        if self._change is not None:
            self._change(loader)


class _Batches:
    """Hides the loader's state from Lightning, whose loading of it would undo the changes."""

    def __init__(self, loader: Loader, rewinds: bool) -> None:
        try:
            len(loader)
        except TypeError:
            raise usage_error(
                "Lightning takes a batch ahead from an endless loader, which a resume would skip",
                "set epoch_steps in place of endless",
            ) from None
        self._loader = loader
        self._rewinds = rewinds

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Batch]:
        # The sanity check and limit_val_batches break off a validation.
        if self._rewinds:
            self._loader.seek(0)
        return iter(self._loader)
