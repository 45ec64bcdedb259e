"""Finds the training framework that is asking a loader for batches.

accelerate, transformers and Lightning tell an iterable nothing, least of all one inside a user's wrapper, so
this reads the call stack. It imports none of them.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from types import FrameType
from typing import Any

_LIGHTNING_PACKAGES = ("lightning.pytorch", "pytorch_lightning")
_ACCELERATE_MODULE = "accelerate.data_loader"
_RESTORING = ("_load_state_dicts", "restore_datamodule")


@dataclass
class Caller:
    """What the frameworks on the stack say. Outside them it has these defaults."""

    # The epoch that the framework believes it is in.
    epoch: int | None = None
    # The part of accelerate that takes one stream of data and deals it out to the ranks, and their number.
    dealer: Any = None
    dealt_among: int = 1
    # accelerate's DataLoaders take each batch before they hand out the one before it.
    looks_ahead: bool = False
    # The rank and world size that Lightning would give a DistributedSampler.
    sampler_ranks: tuple[int, int] | None = None
    # Lightning is using the loader as its data, and not running a hook of the user's.
    is_fetching: bool = False
    # It does so to validate, test or predict, or else for this loop.
    is_validating: bool = False
    fit_loop: Any = None
    # Lightning is handing over a state from its checkpoint.
    is_restoring: bool = False


def _note_accelerate(caller: Caller, owner: Any) -> None:
    module = sys.modules[_ACCELERATE_MODULE]
    if isinstance(owner, module.IterableDatasetShard):
        caller.dealer, caller.dealt_among = owner, owner.num_processes
    elif isinstance(owner, module.DataLoaderDispatcher):
        caller.dealer, caller.dealt_among = owner, owner.state.num_processes
    caller.looks_ahead = True
    caller.epoch = getattr(owner, "iteration", caller.epoch)


def _note_transformers(caller: Caller, trainer: Any) -> None:
    if caller.epoch is None:
        caller.epoch = int(trainer.state.epoch or 0)


def _note_fetching(caller: Caller, owner: Any) -> None:
    caller.is_fetching = True


def _note_validation(caller: Caller, owner: Any) -> None:
    caller.is_validating = caller.is_fetching and caller.fit_loop is None


def _note_training(caller: Caller, loop: Any) -> None:
    if caller.is_fetching and not caller.is_validating:
        # Just after a resume, current_epoch has yet to count an epoch that ended at the checkpoint.
        epochs = loop.epoch_progress.current
        has_ended = epochs.started > epochs.processed and loop.epoch_loop.batch_progress.is_last_batch
        caller.fit_loop, caller.epoch = loop, epochs.processed + has_ended


def _note_trainer(caller: Caller, trainer: Any) -> None:
    try:
        sampler = trainer.distributed_sampler_kwargs
    except (AssertionError, AttributeError, RuntimeError):
        return  # There is no trainer yet, or it has not laid out its devices.
    caller.sampler_ranks = (sampler["rank"], sampler["num_replicas"]) if sampler else (0, 1)


def _note_data_module(caller: Caller, data_module: Any) -> None:
    _note_trainer(caller, getattr(data_module, "trainer", None))


_NOTES = {_ACCELERATE_MODULE: _note_accelerate, "shardwave.lightning": _note_data_module} | {
    f"{package}.{module}": note
    for package in _LIGHTNING_PACKAGES
    for module, note in {
        "utilities.combined_loader": _note_fetching,
        "loops.evaluation_loop": _note_validation,
        "loops.prediction_loop": _note_validation,
        "loops.fit_loop": _note_training,
        "trainer.trainer": _note_trainer,
    }.items()
}


def find_caller() -> Caller:
    caller = Caller()
    if sys.modules.keys().isdisjoint((_ACCELERATE_MODULE, *_LIGHTNING_PACKAGES)):
        return caller
    frame: FrameType | None = sys._getframe(1)
    while frame:
        module = frame.f_globals.get("__name__", "")
        note = _NOTES.get(module)
        if module == "transformers.trainer" and frame.f_code.co_name == "get_batch_samples":
            note = _note_transformers
        if frame.f_code.co_name in _RESTORING and module.startswith(_LIGHTNING_PACKAGES):
            caller.is_restoring = True
        if note and (owner := frame.f_locals.get("self")) is not None:
            note(caller, owner)
        frame = frame.f_back
    return caller
