from __future__ import annotations

import copy
import math
import operator
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from . import _class_numbers, _core, _fit_loop, _habits, _wrappers
from ._accelerate import Preparable
from ._agreement import check_agreement
from ._arguments import DEFAULTS, list_of, shows_options
from ._arrays import Framework, check_framework, dtype_name, from_parts, no_bfloat16
from ._batch import POSITION_KEYS, BadRow, Batch, register_with_torch
from ._callers import Caller, find_caller
from ._dataset import Dataset
from ._errors import usage_error
from ._jobs import TURN_S, log_warnings, logger
from ._map_pool import MapPool
from ._options import LoaderOptions
from ._passes import Epoch, Evaluation
from ._ranked import Change, RankedLoader, Ranks
from ._reports import CacheSizes, PlannedCrop, Timings
from ._sources import Sources, open_sources
from ._transform_list import native_transforms

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Loader(Preparable):
    """Delivers one rank's batches in order, made ahead on threads of its own.

    Rows and crops depend on the seed, the global batch size and the step, never on ranks, threads or the
    cache. A `for` loop is one epoch; after a `break`, the next loop goes on where that one stopped, but
    that of an evaluation starts at its first row. `len(loader)` is the steps of an epoch.

    Args:
        source: A path or URL, a `Dataset`, a `Source`, a list of those, or a dict of paths and weights.
        framework: Whether batches hold numpy arrays or tensors. bfloat16 needs `"torch"`.
        pin_memory: Makes the tensors in pinned memory, from which a GPU copies without blocking.
        **given: The options of the loader and those for opening a source, as docs/options.md lists them.
    """

    @shows_options("loader", "open")
    def __init__(
        self,
        source: Sources,
        *,
        framework: Framework = "numpy",
        pin_memory: bool = False,
        **given: Unpack[LoaderOptions],
    ) -> None:
        _habits.check_known(given, DEFAULTS["loader"] | DEFAULTS["open"])
        chosen = _habits.translated(given)
        options = {name: chosen.get(name, default) for name, default in DEFAULTS["loader"].items()}
        dtypes = options["dtypes"]
        if not isinstance(dtypes, Mapping):
            raise usage_error(
                f"dtypes cannot be {dtypes!r}", 'give a type for each name, like {"audio": "float16"}'
            )
        options["dtypes"] = {name: dtype_name(dtype) for name, dtype in dtypes.items()}

        check_framework(framework)
        self._framework = framework
        self._is_endless, self._is_evaluation = options["endless"], options["evaluate"]
        self._pins = pin_memory and _can_pin(framework)
        opened = open_sources(
            source, {name: chosen[name] for name in chosen.keys() & DEFAULTS["open"]}, options["where"]
        )
        self._datasets = [dataset for dataset, _, _ in opened]
        self._conditions = [conditions for _, _, conditions in opened]
        natives = [(dataset._native, weight, conditions) for dataset, weight, conditions in opened]
        transforms = native_transforms(options.pop("transforms"))
        keeps_random = not options["evaluate"] or options["augment_evaluation"]
        self._pools = [
            one for one in transforms if isinstance(one, MapPool) and (keeps_random or not one.is_random)
        ]
        transforms = [one.native if isinstance(one, MapPool) else one for one in transforms]
        self._ranked = RankedLoader(natives, options, transforms, self._pins, find_caller())
        self._check_names(options)
        self._options = options
        # The ranks for which the sources have been compared.
        self._agreed: Ranks | None = None
        # Of the last global batch, where this process reads for all ranks.
        self._shares: deque[Batch] = deque()
        # By seek() or load_state_dict(): since the last batch, and at any time.
        self._is_moved = self._was_ever_moved = False
        self._has_met_framework = self._is_trained_on = False
        # The last batch is still with accelerate.
        self._is_ahead = False
        # The id of the loop over an evaluation whose position the loader has.
        self._reader: int | None = None
        self._turn = threading.RLock()
        self._allowed = (False, False, False)
        # Where the user last put it, which is where a framework's fresh run starts.
        self._origin = 0
        # Lightning makes a new one whenever it sets up the training data.
        self._fetcher: weakref.ref[Any] | None = None
        self._has_delivered = self._is_closed = False
        _class_numbers.enrol(self)

    @property
    def _native(self) -> _core.Loader:
        """For the ranks as they are known now."""
        self._ranked.follow(find_caller())
        return self._ranked.native

    def _check_names(self, options: dict[str, Any]) -> None:
        """What would otherwise fail only when a batch has been taken."""
        columns = list_of(options["columns"]) or self.dataset.columns
        fields = [name for kind in ("text", "number", "class") for name in list_of(options[f"{kind}_fields"])]
        for name in (*columns, *fields):
            if name in POSITION_KEYS:
                raise usage_error(
                    f"a batch has its own {name!r}", "rename that column or field, or leave it out"
                )
        if self._framework == "numpy":
            stored = {name: self.dataset._kind(name) for name in columns}
            for name, dtype in (stored | options["dtypes"]).items():
                if dtype == "bfloat16":
                    raise no_bfloat16(name)

    def __iter__(self) -> Iterator[Batch]:
        caller = find_caller()
        self._ranked.follow(caller)
        self._catch_up(caller)
        # Lightning's sanity check breaks off whatever it validates on.
        rewinds = self._is_evaluation or (caller.is_validating and not self._is_trained_on)
        batches: Iterator[Batch] = Evaluation(self) if rewinds else Epoch(self)
        if caller.fit_loop is not None and not self._is_endless and self._has_other_epochs(caller.fit_loop):
            # Lightning would leave out the validation and the scheduler's step of an epoch that falls short.
            batches = (self.next_endless() for _ in range(len(self)))
        return batches if self._placement is None else self._placement.loop(self, batches)

    def __len__(self) -> int:
        if self._is_endless:
            raise TypeError("an endless loader has no len(); see its steps_per_epoch")
        steps = self.steps_per_epoch
        return steps * self._ranked.ranks.world_size if self._ranked.ranks.serves_all else steps

    def __getitems__(self, indices: object) -> NoReturn:
        """What a DataLoader calls on a dataset that is no IterableDataset."""
        raise usage_error(
            "a Loader is not a dataset of rows",
            "loop over it in place of the DataLoader, or give it to shardwave.transformers.Trainer",
        )

    def __bool__(self) -> bool:
        return True

    def next(self) -> Batch | None:
        """The next batch, or None once at the end of each epoch. After an error the position is as before."""
        batch = self._take(passes_end=False)
        return None if batch is None else self._placed(batch)

    def next_endless(self) -> Batch:
        """Like next(), but goes straight on over the ends of epochs."""
        while (batch := self._take(passes_end=not self._is_endless)) is None:
            pass
        return self._placed(batch)

    def wait(self, seconds: float = math.inf) -> bool:
        """True as soon as next() would not have to wait; False if so many seconds pass first."""
        self._ranked.follow(find_caller(), is_reading=True)
        return bool(self._shares) or self._wait(seconds)

    def _wait(self, seconds: float) -> bool:
        for pool in self._pools:
            pool.start(self._ranked.native.timings()[10])
        deadline = time.monotonic() + seconds
        while True:
            try:
                is_ready = self._ranked.native.wait(max(0.0, min(TURN_S, deadline - time.monotonic())))
            finally:
                log_warnings()
            if is_ready or time.monotonic() >= deadline:
                return is_ready

    def _catch_up(self, caller: Caller) -> None:
        """Goes to where the framework's run stands, if nobody has put the loader there."""
        if caller.epoch is None or self._is_evaluation:
            return
        if caller.fit_loop is not None:
            self._follow_fit_loop(caller.fit_loop)
        is_adrift = not (self._has_met_framework or self._was_ever_moved or self._is_endless)
        self._has_met_framework = True
        if is_adrift and self.epoch < caller.epoch:
            self._go_to(caller.epoch * self.steps_per_epoch)

    def _follow_fit_loop(self, loop: Any) -> None:
        self._is_trained_on = True
        state = _fit_loop.unrestored_state(loop, self)
        if state is not None and not self._is_moved:
            self._restore(state)
        if self._fetcher is None or self._fetcher() is not loop._data_fetcher:
            self._fetcher = weakref.ref(loop._data_fetcher)
            is_restored = self._is_moved and loop.trainer.ckpt_path is not None
            if not _fit_loop.is_fresh(loop):
                _fit_loop.mend_epoch_counts(
                    loop, self.step if self._has_other_epochs(loop) else self.step % self.steps_per_epoch
                )
            elif self.step != self._origin and not is_restored:
                self._go_to(self._origin)
        if loop.trainer.overfit_batches:
            self._go_to(self._origin + _fit_loop.batches_into_epoch(loop))

    def _has_other_epochs(self, fit_loop: Any) -> bool:
        return self._is_endless or _fit_loop.limits_epochs(fit_loop, self.steps_per_epoch)

    def _take(self, passes_end: bool) -> Batch | None:
        caller = find_caller()
        # Not in __iter__, whose errors Lightning buries under one of its own.
        if caller.fit_loop is not None and self._is_evaluation:
            raise usage_error("the train loader is one for evaluation", "leave out evaluate=True")
        self._ranked.follow(caller, is_reading=True)
        if not self._has_met_framework:
            self._catch_up(caller)
        if self._agreed != (ranks := self._ranked.ranks):
            outlines = self._ranked.native.outlines()
            check_agreement(self._datasets, self._conditions, outlines, self._options, ranks.world_size)
            self._agreed = ranks
        if not self._ranked.taken:
            knows_its_epoch = self._is_endless or self._is_evaluation or self._was_ever_moved
            _wrappers.check_worker(self._ranked, caller, knows_its_epoch)
        if not self._ranked.ranks.serves_all:
            self._shares.clear()
            return self._take_native(passes_end, caller)
        if not self._shares:
            if not self._ranked.taken:
                _wrappers.check_length(self._ranked, caller)
            if (batch := self._take_native(passes_end, caller)) is None:
                return None
            self._shares.extend(_wrappers.shares_of(batch, caller))
        return self._shares.popleft()

    def _take_native(self, passes_end: bool, caller: Caller) -> Batch | None:
        # Waiting and taking are two calls, so that Ctrl-C in the wait leaves the batch in the loader.
        while True:
            self._wait(math.inf)
            if self._pins:
                from . import _pinning

                _pinning.restock(self._ranked.native)
            taken = self._ranked.native.take(passes_end)
            if taken is not False:
                break
        log_warnings()
        self._is_ahead = caller.looks_ahead and taken is not None
        if taken is None:
            return None
        self._ranked.taken += 1
        self._is_moved = False
        if not self._has_delivered:
            self._has_delivered = True
            _class_numbers.warn_of_earlier(self)
        arrays, texts, bad_rows, position = taken
        batch = Batch(
            (name, _pinning.from_parts(parts) if self._pins else from_parts(parts, self._framework, name))
            for name, parts in arrays.items()
        )
        batch.update(texts)
        batch.update(zip(POSITION_KEYS, position, strict=True))
        batch.bad_rows = [BadRow(*bad) for bad in bad_rows]
        if "torch.utils._pytree" in sys.modules:
            register_with_torch()
        return batch

    @property
    def step(self) -> int:
        """The step that the next batch will have."""
        return self._native.step()

    @property
    def epoch(self) -> int:
        """The epoch that the next batch will have, counted from 0."""
        return self._native.epoch()

    @property
    def steps_per_epoch(self) -> int:
        """The same on all ranks."""
        return self._native.steps_per_epoch()

    @property
    def sample_rate(self) -> int | None:
        """That of the audio in a batch, or None if no column is audio."""
        return self._native.sample_rate() or None

    @property
    def channels(self) -> int | None:
        """Those of the audio in a batch, or None if no column is audio."""
        return self._native.channels() or None

    @property
    def dataset(self) -> Dataset:
        """The source as it was opened; of a mixture, the first."""
        return self._datasets[0]

    @property
    def datasets(self) -> list[Dataset]:
        """All sources, in the order in which a batch's "source" counts them."""
        return list(self._datasets)

    def classes(self, field: str) -> list[str]:
        """The names of the classes of one of the `class_fields`, in the order of their numbers."""
        return self._native.classes(field)

    def seek(self, step: int) -> None:
        """Makes that step the next, in constant time."""
        self._go_to(step)
        self._origin = self.step

    def _go_to(self, step: int) -> None:
        self._native.seek(step)
        self._note_move()

    def _note_move(self) -> None:
        self._is_moved = self._was_ever_moved = True
        self._ranked.taken = 0
        self._shares.clear()

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        """The position, as plain JSON values. It is the same on all ranks.

        A wrapper that takes batches ahead passes how many have been `consumed`, counted since the loader was
        made or last moved by seek() or load_state_dict().
        """
        native = self._native
        if consumed is None and (
            ahead := _fit_loop.batches_ahead(find_caller().fit_loop) or int(self._is_ahead)
        ):
            consumed = max(0, self._ranked.taken - ahead)
        state = native.state_dict(consumed)
        log_warnings()
        return state

    def load_state_dict(
        self,
        state: Mapping[str, Any],
        *,
        new_data: bool = False,
        new_weights: bool = False,
        new_transforms: bool = False,
    ) -> None:
        """Resumes on any world size. Other data, weights or transforms are refused, unless they are meant."""
        self._restore(state, (new_data, new_weights, new_transforms))
        if not find_caller().is_restoring:
            self._origin = self.step

    def _restore(self, state: Mapping[str, Any], allowed: tuple[bool, ...] = (False, False, False)) -> None:
        kept = copy.deepcopy(state) if isinstance(state, dict) else state
        meant = list(map(any, zip(allowed, self._allowed, strict=True)))
        self._ranked.follow(find_caller())
        self._ranked.change(lambda native: native.load_state_dict(kept, *meant), loads_state=True)
        self._note_move()
        log_warnings()

    def allow_changes(
        self, *, new_data: bool = False, new_weights: bool = False, new_transforms: bool = False
    ) -> None:
        """Sets these arguments for each later load_state_dict(), such as the one that a framework calls."""
        self._allowed = (new_data, new_weights, new_transforms)

    def exclude_rows(self, rows: Iterable[int], *, source: int = 0, from_step: int | None = None) -> None:
        """Other rows take their slots. All ranks must make the same changes, which the state records."""
        listed = [operator.index(row) for row in rows]
        if (least := min([source, *listed])) < 0:
            raise usage_error(f"there is no row or source {least}", "they count from 0")
        self._change(lambda native: native.exclude_rows(listed, source, from_step))

    def skip_steps(self, first: int, end: int) -> None:
        """The steps from `first` up to `end` are never delivered."""
        self._change(lambda native: native.skip_steps(first, end))

    def set_weights(self, weights: Iterable[float], from_step: int | None = None) -> None:
        """Gives each source of the mixture a new weight, from the next step or from `from_step` on."""
        listed = [float(weight) for weight in weights]
        self._change(lambda native: native.set_weights(listed, from_step))

    def _change(self, change: Change) -> None:
        self._ranked.follow(find_caller())
        self._ranked.change(change)

    def plan(self, step: int) -> list[PlannedCrop]:
        """What this rank draws at a step, before any bad row or silent crop is replaced."""
        self._ranked.follow(find_caller(), is_reading=not self._ranked.ranks.serves_all)
        return [PlannedCrop(*crop) for crop in self._ranked.native.plan(step)]

    def cache_sizes(self) -> CacheSizes:
        """The least `cache_limit` that this job can have, and the one that keeps this node's share."""
        return CacheSizes(*self._native.cache_sizes())

    def timings(self) -> Timings:
        """Where the loader's time has gone so far."""
        return Timings(*self._native.timings())

    def close(self) -> None:
        """Stops the threads, as freeing the loader does. Batches stay valid."""
        self._is_closed = True
        for pool in self._pools:
            pool.close()
        self._ranked.native.close()

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Loader cannot be pickled or copied; make one in each process, and save state_dict(); "
            "for a DataLoader, set num_workers=0"
        )


def _can_pin(framework: Framework) -> bool:
    if framework != "torch":
        raise usage_error("pin_memory is for tensors", 'pass framework="torch"')
    from . import _pinning

    if not _pinning.is_available():
        logger.warning("pin_memory is set, but there is no GPU, so batches stay in ordinary memory")
    return _pinning.is_available()
