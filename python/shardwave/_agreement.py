"""Compares the ranks' views of their sources through torch.distributed's store, and never waits."""

from __future__ import annotations

import hashlib
import os
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ._arguments import ranks_of_group
from ._dataset import Dataset
from ._errors import usage_error

# Ranks that differ in any of these may rightly have other rows.
_ROW_OPTIONS = (
    "columns",
    "whole_columns",
    "where",
    "exclude",
    "min_seconds",
    "max_seconds",
    "by_duration",
    "batch_seconds",
    "global_batch_seconds",
    "seconds",
    "frames",
)

# How often this process has compared each thing.
_turns: Counter[str] = Counter()
_has_parents_group = False


def _note_fork() -> None:
    global _has_parents_group
    _has_parents_group = ranks_of_group() is not None


os.register_at_fork(after_in_child=_note_fork)


def _group_and_store() -> tuple[Any, Any] | None:
    """None also in a forked process, whose connection to the store is its parent's."""
    data = sys.modules.get("torch.utils.data")
    if _has_parents_group or ranks_of_group() is None or (data and data.get_worker_info()):
        return None
    c10d = sys.modules["torch.distributed"].distributed_c10d
    return c10d._get_default_group(), c10d._get_default_store()


def _collectives_so_far(group: Any) -> int:
    try:
        return int(group._get_sequence_number_for_group())
    except (AttributeError, RuntimeError):
        return 0  # Not all backends count them.


def check_agreement(
    datasets: list[Dataset],
    conditions: list[list[str]],
    outlines: list[str],
    options: Mapping[str, Any],
    world_size: int,
) -> None:
    """Raises if another rank has other rows for the same source, at the same point of the program."""
    if world_size == 1 or not (found := _group_and_store()):
        return
    group, store = found
    sources = [
        (
            dataset.source if "://" in dataset.source else os.path.abspath(dataset.source),
            dataset.split,
            sorted(dataset._options.items()),
        )
        for dataset in datasets
    ]
    # Data may rightly differ between two points of a program, and after a restart, which keeps the store.
    moment = (os.environ.get("TORCHELASTIC_RESTART_COUNT"), _collectives_so_far(group))
    topic = repr((sources, conditions, [options[name] for name in _ROW_OPTIONS], world_size, moment))
    key = f"shardwave/{hashlib.sha256(topic.encode()).hexdigest()}/{_turns[topic]}"
    first = "\n".join([str(group.rank()), *outlines])
    # The store ends with rank 0, which in a pass without collectives may be done before this rank begins.
    with suppress(RuntimeError):
        first = store.compare_set(key, "", first).decode()
    first_rank, *theirs = first.split("\n")
    for dataset, own, other in zip(datasets, outlines, theirs, strict=True):
        if own != other:
            raise usage_error(
                f"{dataset.source}: rank {group.rank()} finds {own}, but rank {first_rank} found {other}",
                "if it has just changed, start again; otherwise give all nodes the same files, "
                "and start once with recheck=True",
            )
    _turns[topic] += 1
    with suppress(RuntimeError):
        if store.add(f"{key}/ranks", 1) == group.size():
            store.delete_key(key)
            store.delete_key(f"{key}/ranks")
