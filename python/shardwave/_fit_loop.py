"""What Lightning's fit loop holds back from a loader, and where its run stands."""

from __future__ import annotations

from typing import Any

from ._errors import usage_error

# A loader that replaces another later in the run must not go back to the checkpoint.
_claimed_states: list[dict[str, Any]] = []


def unrestored_state(fit_loop: Any, loader: object) -> dict[str, Any] | None:
    """The loader's state in the checkpoint being resumed, which Lightning drops at the end of an epoch."""
    if fit_loop.trainer.ckpt_path is None:
        return None
    try:
        states: list[dict[str, Any]] = fit_loop._combined_loader_states_to_load
        iterables = fit_loop._combined_loader.flattened
    except AttributeError:
        raise usage_error(
            "this version of Lightning would start the data over",
            "pass the loader in shardwave.lightning.DataModule",
        ) from None
    stateful = [one for one in iterables if hasattr(one, "state_dict") and hasattr(one, "load_state_dict")]
    for one, state in zip(stateful, states, strict=False):
        if one is loader and not any(state is claimed for claimed in _claimed_states):
            _claimed_states.append(state)
            return state
    return None


def batches_ahead(fit_loop: Any) -> int:
    """Lightning takes a batch ahead from data that has no length."""
    return len(getattr(getattr(fit_loop, "_data_fetcher", None), "batches", ()))


def is_fresh(fit_loop: Any) -> bool:
    return not fit_loop.epoch_loop.batch_progress.total.ready


def limits_epochs(fit_loop: Any, steps_per_epoch: int) -> bool:
    limit: float = fit_loop.trainer.limit_train_batches
    return limit < (steps_per_epoch if isinstance(limit, int) else 1)


def batches_into_epoch(fit_loop: Any) -> int:
    epochs, batches = fit_loop.epoch_progress.current, fit_loop.epoch_loop.batch_progress
    return batches.current.ready if epochs.started > epochs.processed and not batches.is_last_batch else 0


def mend_epoch_counts(fit_loop: Any, steps_into_epoch: int) -> None:
    """Lightning would lose an epoch after a checkpoint of one that it has closed. Call this in setup_data."""
    epochs, batches = fit_loop.epoch_progress, fit_loop.epoch_loop.batch_progress
    if (
        fit_loop._data_fetcher.iterator is not None
        or not epochs.current.ready == epochs.current.processed > 0
    ):
        return
    if not batches.is_last_batch and 0 < batches.current.completed <= steps_into_epoch:
        # A clean stop cut it short, and its rest would pass for the next epoch.
        for counts in (epochs.total, epochs.current):
            counts.completed = counts.processed = counts.started - 1
        fit_loop.restarting = True
    elif fit_loop.restarting:
        # With max_steps it would be entered again, and counted twice.
        for counts in (epochs.total, epochs.current):
            counts.completed = counts.processed
        fit_loop._restarting = fit_loop.epoch_loop.restarting = False
