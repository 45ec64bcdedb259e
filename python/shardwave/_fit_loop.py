"""What Lightning's fit loop holds back from a loader that it was given bare."""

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
