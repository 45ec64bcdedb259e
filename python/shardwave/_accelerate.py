"""What `accelerator.prepare(loader)` does. Nothing here imports accelerate before it has called."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn, cast

from ._accelerate_watch import STATES_FILE, unclaimed_states, watch
from ._batch import Batch, filled_slots
from ._class_numbers import check_held_out
from ._durable import write_json
from ._errors import usage_error
from ._jobs import logger

if TYPE_CHECKING:
    from ._loader import Loader

watch()


class Preparable:
    """accelerate has no hook for other data than a DataLoader, and hands the rest back untouched.

    It does look at what it is given, and that is how a loader learns which accelerator prepares it.
    """

    _placement: Placement | None = None

    if not TYPE_CHECKING:

        @property
        def __class__(self) -> type:
            """isinstance() asks for this."""
            _notice(self, sys._getframe(1))
            return type(self)

    @property
    def _is_accelerate_prepared(self) -> bool:
        _notice(self, sys._getframe(1))
        return self._placement is not None

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, value: bool) -> None:
        """The placement already says so."""

    @property
    def sampler(self) -> NoReturn:
        raise AttributeError(
            "a Loader has no sampler; leave out set_epoch() and skip_first_batches(), since it counts its "
            "own epochs and its state restores its position"
        )

    def _placed(self, batch: Batch) -> Batch:
        device = self._placement and self._placement.device
        return batch if device is None else batch.to(device)


class Loop:
    """What accelerate's GradientState reads of the DataLoader that is being looped over."""

    def __init__(self) -> None:
        self.end_of_dataloader = False
        self.remainder = -1
        # Of the current batch: the slots that hold a row, and the number of all.
        self.slots: list[int] | None = None
        self.size = 0


class Placement:
    """Ties a loader to the accelerator that prepared it."""

    def __init__(self, gradient_state: Any, device: Any) -> None:
        self._gradient_state, self.device = gradient_state, device

    def loop(self, loader: Loader, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Takes no batch ahead, so a state that is saved in the loop is that of the batches had."""
        loop = Loop()
        self._gradient_state._add_dataloader(loop)
        try:
            for batch in batches:
                # Reading the rows back from a device waits for it, which training should not.
                loop.slots = filled_slots(batch) if loader._is_evaluation else list(range(batch.size))
                loop.size = batch.size
                loop.end_of_dataloader = not loader._is_endless and loader.epoch != batch.epoch
                yield batch
        finally:
            self._gradient_state._remove_dataloader(loop)


def _notice(given: Preparable, frame: FrameType) -> None:
    if frame.f_globals.get("__name__") != "accelerate.accelerator":
        return
    if frame.f_code.co_name not in ("prepare", "prepare_data_loader"):
        return
    loader, names = cast("Loader", given), frame.f_locals
    accelerator, places = names["self"], names.get("device_placement")
    if isinstance(places, list | tuple):
        places = next(wish for one, wish in zip(names["args"], places, strict=True) if one is loader)
    layout = getattr(accelerator, "parallelism_config", None)
    if layout is not None and layout.non_data_parallel_size > 1 and not loader._ranked.is_explicit:
        raise usage_error(
            "ranks that share one copy of the model would get different batches",
            "give the loader the rank and world_size of the data-parallel group",
        )
    if loader not in accelerator._dataloaders:
        _admit(loader, accelerator)
    if places is None:
        places = accelerator.device_placement
    loader._placement = Placement(accelerator.gradient_state, accelerator.device if places else None)
    if not hasattr(accelerator, "_shardwave_hooks"):
        accelerator._shardwave_hooks = _Hooks(accelerator)


def _prepared_by(accelerator: Any) -> list[Loader]:
    return [cast("Loader", one) for one in accelerator._dataloaders if isinstance(one, Preparable)]


def _admit(loader: Loader, accelerator: Any) -> None:
    for other in _prepared_by(accelerator):
        if other._is_evaluation != loader._is_evaluation:
            check_held_out(*((other, loader) if loader._is_evaluation else (loader, other)))
    states = unclaimed_states(accelerator)
    if states and not loader._is_evaluation and loader not in accelerator._custom_objects:
        if not loader._was_ever_moved:
            loader.load_state_dict(states[0])
        del states[0]
    accelerator._dataloaders.append(loader)


class _Hooks:
    """Extends save_state, load_state and gather_for_metrics of one accelerator."""

    def __init__(self, accelerator: Any) -> None:
        self._accelerator = accelerator
        self._plain_gather = accelerator.gather_for_metrics
        accelerator.gather_for_metrics = self._gather
        accelerator.register_save_state_pre_hook(self._save)
        accelerator.register_load_state_pre_hook(self._load)

    def _training_loaders(self) -> list[Loader]:
        prepared = _prepared_by(self._accelerator)
        # One that the user has registered is saved and loaded as such.
        return [
            one for one in prepared if not one._is_evaluation and one not in self._accelerator._custom_objects
        ]

    def _save(self, models: object, weights: object, folder: str) -> None:
        accelerator = self._accelerator
        on_each_node = accelerator.project_configuration.save_on_each_node
        if accelerator.is_local_main_process if on_each_node else accelerator.is_main_process:
            states = [loader.state_dict() for loader in self._training_loaders()]
            write_json(Path(folder, STATES_FILE), states, accelerator.process_index)

    def _load(self, models: object, folder: str) -> None:
        loaders, file = self._training_loaders(), Path(folder, STATES_FILE)
        if not loaders:
            return
        if not file.exists():
            logger.warning(
                "%s has no %s, so the loader stays where it is; call its load_state_dict() or seek()",
                folder,
                STATES_FILE,
            )
            return
        unclaimed_states(self._accelerator).clear()
        states = json.loads(file.read_text())
        if len(states) != len(loaders):
            raise usage_error(
                f"{file} has the states of {len(states)} training loaders, but {len(loaders)} are prepared",
                "prepare the same loaders in the same order before load_state()",
            )
        for loader, state in zip(loaders, states, strict=True):
            loader.load_state_dict(state)

    def _gather(self, input_data: Any, use_gather_object: bool = False) -> Any:
        from ._gathering import gather_slots

        loop = self._accelerator.gradient_state.active_dataloader
        if not isinstance(loop, Loop) or loop.slots is None:
            return self._plain_gather(input_data, use_gather_object)
        return gather_slots(input_data, loop.slots, loop.size, self._accelerator.device, use_gather_object)
