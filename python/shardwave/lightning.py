"""Loaders under PyTorch Lightning, which this module needs."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from lightning import LightningDataModule
from lightning.pytorch.overrides.distributed import _IndexBatchSamplerWrapper
from lightning.pytorch.strategies import DeepSpeedStrategy, FSDPStrategy, ModelParallelStrategy
from lightning.pytorch.tuner.lr_finder import _LRCallback
from torch.utils.data import BatchSampler

from ._batch import Batch
from ._callers import find_caller
from ._class_numbers import check_held_out, fields_of
from ._errors import Error, usage_error
from ._lightning_steps import Bookkeeper, without_padding
from ._loader import Loader

_MakeLoaders = Callable[[], Loader | Sequence[Loader] | Mapping[str, Loader]]
# Their forward passes need all ranks.
_SHARDING = (DeepSpeedStrategy, FSDPStrategy, ModelParallelStrategy)


class DataModule(LightningDataModule):
    """Keeps a loader's position in each checkpoint, and restores it from any.

    Lightning itself restores a loader only from the middle of an epoch. `train`, `val`, `test` and `predict`
    make the loaders, once the ranks have started. `change` then gets the first with its state loaded, for
    deliberate changes. Evaluations come without their masked slots, unless `keep_padding` is set.
    """

    def __init__(
        self,
        train: Callable[[], Loader] | None = None,
        val: _MakeLoaders | None = None,
        test: _MakeLoaders | None = None,
        predict: _MakeLoaders | None = None,
        *,
        change: Callable[[Loader], object] | None = None,
        new_data: bool = False,
        new_weights: bool = False,
        new_transforms: bool = False,
        keep_padding: bool = False,
    ) -> None:
        super().__init__()
        self._makers = {"train": train, "val": val, "test": test, "predict": predict}
        for stage, make in self._makers.items():
            if make is not None and not callable(make):
                raise usage_error(
                    f"{stage} is a {type(make).__name__}", "pass a function that makes it, such as a lambda"
                )
        if val is None and type(self).val_dataloader is DataModule.val_dataloader:
            # Lightning warns of validation data without a step wherever it finds this hook overridden.
            vars(self)["val_dataloader"] = functools.partial(LightningDataModule.val_dataloader, self)
        self._change, self._keeps_padding = change, keep_padding
        self._allowed = (new_data, new_weights, new_transforms)
        self._made: dict[str, Any] = {}
        self._saved: dict[str, Any] = {}
        self._is_from_checkpoint = False

    def train_dataloader(self) -> _Training:
        is_new = "train" not in self._made
        loader = self._loaders("train")
        if is_new:
            self._start(loader)
        if self._makers["test"] is not None:
            # A fault in it should not wait for the end of the fit.
            self._loaders("test")
        return _Training(loader, self)

    def val_dataloader(self) -> Any:
        return self._evaluations("val")

    def test_dataloader(self) -> Any:
        return self._evaluations("test")

    def predict_dataloader(self) -> Any:
        return self._evaluations("predict")

    def state_dict(self) -> dict[str, Any]:
        loader: Loader | None = self._made.get("train")
        return self._saved if loader is None else loader.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved, self._is_from_checkpoint = state_dict, find_caller().is_restoring
        if "train" in self._made:
            self._start(self._made["train"])

    def _start(self, loader: Loader) -> None:
        if self._saved:
            loader._restore(self._saved, self._allowed)
            if not self._is_from_checkpoint:
                loader._origin = loader.step
        if self._change is not None:
            self._change(loader)

    def _loaders(self, stage: str) -> Any:
        if stage not in self._made:
            if (make := self._makers[stage]) is None:
                raise usage_error(
                    f"the DataModule has no {stage} loader", f"pass {stage}=lambda: shardwave.Loader(...)"
                )
            made = make()
            self._check(stage, made)
            self._made[stage] = made
        trainer: Any = self.trainer
        if trainer is not None and not any(isinstance(one, Bookkeeper) for one in trainer.callbacks):
            # A new list, since a callback's hook may be what asks for the data.
            callbacks = list(trainer.callbacks)
            # lr_find reads its results from the first.
            callbacks.insert(sum(isinstance(one, _LRCallback) for one in callbacks), Bookkeeper())
            trainer.callbacks = callbacks
        return self._made[stage]

    def _check(self, stage: str, made: Any) -> None:
        if stage == "train" and made._is_evaluation:
            raise usage_error("the train loader is one for evaluation", "leave out evaluate=True")
        if stage != "train" and not all(loader._is_evaluation for loader in _each_of(made)):
            raise usage_error(
                f"the {stage} loader would not give each row once", "make it with evaluate=True"
            )
        stages = self._made | {stage: made}
        train, make_train = stages.pop("train", None), self._makers["train"]
        held_out = [loader for one in stages.values() for loader in _each_of(one) if fields_of(loader)]
        will_train = self.trainer is not None and self.trainer.state.fn == "fit"
        if held_out and train is None and make_train is not None and not will_train:
            # A machine that only evaluates may lack the training data.
            with contextlib.suppress(Error, OSError):
                train = make_train()
        if train is not None:
            for loader in held_out:
                check_held_out(train, loader)

    def _evaluations(self, stage: str) -> Any:
        def wrap(loader: Loader) -> _Evaluation:
            keeps_step = stage != "predict" or isinstance(getattr(self.trainer, "strategy", None), _SHARDING)
            return _Evaluation(loader, self._keeps_padding, keeps_step)

        made = self._loaders(stage)
        if isinstance(made, Mapping):
            return {name: wrap(loader) for name, loader in made.items()}
        return wrap(made) if isinstance(made, Loader) else [wrap(loader) for loader in made]


def _each_of(made: Any) -> list[Loader]:
    if isinstance(made, Loader):
        return [made]
    return list(made.values() if isinstance(made, Mapping) else made)


class _Batches:
    def __init__(self, loader: Loader) -> None:
        try:
            len(loader)
        except TypeError:
            raise usage_error(
                "Lightning takes a batch ahead from an endless loader, which a resume would skip",
                "set epoch_steps in place of endless",
            ) from None
        self._loader = loader

    def __len__(self) -> int:
        return len(self._loader)

    def _tensors(self) -> Iterator[Batch]:
        """Lightning casts a batch to the model's precision before it moves it, and only if it has tensors."""
        return map(Batch.to, iter(self._loader))


class _Training(_Batches):
    def __init__(self, loader: Loader, module: DataModule) -> None:
        super().__init__(loader)
        self._module = module

    def __iter__(self) -> Iterator[Batch]:
        return self._tensors()

    def state_dict(self) -> dict[str, Any]:
        return self._loader.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Only a bare loader's checkpoint needs this. A second loading would undo the module's changes."""
        if not self._module._saved:
            self._module.load_state_dict(state)


class _Evaluation(_Batches):
    def __init__(self, loader: Loader, keeps_padding: bool, keeps_step: bool) -> None:
        super().__init__(loader)
        self._keeps_padding, self._keeps_step = keeps_padding, keeps_step
        # A BasePredictionWriter reads the rows of each batch from here.
        self.batch_sampler = _IndexBatchSamplerWrapper(BatchSampler([], 1, drop_last=False))

    def __iter__(self) -> Iterator[Batch]:
        # The sanity check and limit_val_batches break off a validation.
        self._loader.seek(0)
        self.batch_sampler.seen_batch_indices = []
        batches = self._tensors()
        return self._noted(batches if self._keeps_padding else without_padding(batches, self._keeps_step))

    def _noted(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.batch_sampler.seen_batch_indices.append(batch["row"].tolist())
            yield batch
