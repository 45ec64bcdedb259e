"""The native loader, opened for the ranks that turn out to use it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _core
from ._arguments import ranks_of, ranks_of_group
from ._callers import Caller
from ._jobs import finish

Change = Callable[[_core.Loader], object]


class Ranks(NamedTuple):
    """`rank` is None while only their number is known. With `serves_all`, this process reads for them all."""

    rank: int | None
    world_size: int
    serves_all: bool = False


class RankedLoader:
    """A loader is often made before its ranks have met. When they have, this opens it again for them."""

    def __init__(
        self,
        sources: list[tuple[_core.Dataset, float | None, list[str]]],
        options: dict[str, Any],
        transforms: list[Any],
        lends: bool,
        caller: Caller,
    ) -> None:
        self._sources, self._options, self._transforms, self._lends = sources, options, transforms, lends
        self.is_explicit = options["rank"] is not None or options["world_size"] is not None
        self._is_from_trainer = False
        # With the step at which each was made.
        self._changes: list[tuple[int, Change]] = []
        self._has_loaded = False
        self._reopening = threading.RLock()
        if self.is_explicit:
            given: dict[str, Any] = ranks_of(options["rank"], options["world_size"])
            self._own = Ranks(**given)
        else:
            self._own = Ranks(*(self._told_by(caller) or _core.launched_ranks(False)))
        self.ranks = self._wanted_by(caller)
        self.native = self._open(self.ranks)
        # Batches handed out since it was opened or moved.
        self.taken = 0

    def follow(self, caller: Caller, *, is_reading: bool = False) -> None:
        """Opens the loader again if its ranks have changed."""
        if not self.is_explicit:
            if told := self._told_by(caller):
                self._own = Ranks(*told)
            elif is_reading and self._own.rank is None:
                self._own = Ranks(*_core.launched_ranks(True))
        wanted = self._wanted_by(caller)
        # What is asked between accelerate's calls, such as a length, concerns the stream that it deals out.
        if wanted == self.ranks or (self.ranks.serves_all and not is_reading):
            return
        with self._reopening:
            if wanted != self.ranks:
                self._reopen(wanted)

    def change(self, change: Change, *, loads_state: bool = False) -> None:
        """Makes a change that has to last if the loader is opened again."""
        step = self.native.step()
        change(self.native)
        if loads_state:
            # Only the first state of a new loader keeps the changes that were made before it.
            if self._has_loaded or self.native.timings()[0]:
                self._changes.clear()
            self._has_loaded = True
        self._changes.append((step, change))

    def _told_by(self, caller: Caller) -> tuple[int, int] | None:
        if caller.sampler_ranks:
            self._is_from_trainer = True
            return caller.sampler_ranks
        return None if self._is_from_trainer else ranks_of_group()

    def _wanted_by(self, caller: Caller) -> Ranks:
        if caller.dealt_among > 1 and self._own.world_size == caller.dealt_among:
            return Ranks(0, caller.dealt_among, serves_all=True)
        return self._own

    def _open(self, ranks: Ranks) -> _core.Loader:
        options = self._options | {"rank": ranks.rank, "world_size": ranks.world_size}
        if ranks.serves_all:
            options = _with_global_batch(options)
        if not self.is_explicit:
            options["rank"] = options["rank"] or 0
        if ranks.serves_all or (not self.is_explicit and ranks.world_size == 1):
            for dataset, _, _ in self._sources:
                _core.refuse_lone_share(dataset)
        return finish(_core.open_loader(self._sources, options, self._transforms, self._lends))

    def _reopen(self, ranks: Ranks) -> None:
        old = self.native
        step, epoch, old_length = old.step(), old.epoch(), old.steps_per_epoch()
        new = self._open(ranks)
        for made_at, change in self._changes:
            new.seek(made_at)
            change(new)
        if self.taken and (length := new.steps_per_epoch()) != old_length:
            # Where a rank stands that knew its place from the start, and took as many batches or epochs.
            step = epoch * length + step % old_length
        if step != new.step():
            new.seek(step)
        self.native, self.ranks, self.taken = new, ranks, 0
        old.close()


def _with_global_batch(options: dict[str, Any]) -> dict[str, Any]:
    """Options with which one process makes the batches of all ranks together."""
    ranks = options["world_size"]
    whole = options | {"rank": 0, "world_size": 1}
    if options["batch_seconds"] is not None and options["batch_multiple"] is None:
        whole["batch_multiple"] = ranks
    for name in ("batch_size", "batch_seconds"):
        if options[name] is not None and options[f"global_{name}"] is None:
            whole |= {name: None, f"global_{name}": options[name] * ranks}
    return whole
