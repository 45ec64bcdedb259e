"""The settings of the transformers Trainer that a Loader cannot follow."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._arguments import DEFAULTS
from ._class_numbers import check_held_out
from ._errors import usage_error
from ._jobs import logger
from ._loader import Loader

_DEFAULT_BATCH_SIZE = 8
_DEFAULT_SEED = 42

# Each with its default and what to do instead.
_REFUSED_IN_TRAINING = {
    "auto_find_batch_size": (False, "set the size on the loader"),
    "ignore_data_skip": (False, "leave it out, since a loader resumes without reading what it has had"),
    "train_sampling_strategy": ("random", "give the loader batch_seconds for buckets, or shuffle"),
    "group_by_length": (False, "give the loader batch_seconds"),
    "sortish_sampler": (False, "give the loader batch_seconds"),
}
_WITHOUT_EFFECT = {
    "dataloader_num_workers": "give the loader threads",
    "dataloader_prefetch_factor": "give the loader prefetch_batches",
    "dataloader_drop_last": "an evaluation has every row, and training has whole batches",
}


def check_training(trainer: Any, loader: Loader) -> None:
    args = trainer.args
    if loader._is_evaluation:
        raise usage_error("train_dataset is a loader for evaluation", "leave out evaluate=True")
    for name, (default, remedy) in _REFUSED_IN_TRAINING.items():
        if (value := getattr(args, name, default)) != default:
            raise usage_error(f"{name}={value!r} cannot apply to a Loader", remedy)
    if args.data_seed not in (None, loader._options["seed"]):
        raise usage_error("data_seed cannot apply to a Loader", f"give the loader seed={args.data_seed}")
    sets = trainer.eval_dataset
    for held_out in sets.values() if isinstance(sets, Mapping) else [sets]:
        if isinstance(held_out, Loader):
            check_held_out(loader, held_out)
    _check_use(trainer, loader, "per_device_train_batch_size")
    seed = loader._options["seed"]
    if (
        seed == DEFAULTS["loader"]["seed"]
        and args.seed not in (_DEFAULT_SEED, seed)
        and args.data_seed is None
    ):
        _note(trainer, f"seed has no effect on the data: give the loader seed={args.seed} for another order")


def check_evaluation(trainer: Any, loader: Loader) -> None:
    if not loader._is_evaluation or loader._is_endless:
        raise usage_error(
            "this loader would not give each row once to an evaluation",
            "make it with evaluate=True, and without endless",
        )
    if isinstance(trainer.train_dataset, Loader):
        check_held_out(trainer.train_dataset, loader)
    _check_use(trainer, loader, "per_device_eval_batch_size")


def _check_use(trainer: Any, loader: Loader, size_name: str) -> None:
    args = trainer.args
    if trainer.get_tp_size() * trainer.get_cp_size() * trainer.get_sp_size() > 1:
        raise usage_error(
            "shardwave's Trainer cannot weight losses under tensor, context or sequence parallelism",
            "use data parallelism, or write the loop with accelerate",
        )
    slots = len(loader.plan(loader.step))
    rank, world_size, _ = loader._ranked.ranks
    if (rank or 0, world_size) != (args.process_index, args.world_size):
        raise usage_error(
            f"the loader is rank {rank} of {world_size}, but the Trainer is rank {args.process_index} of "
            f"{args.world_size}",
            "leave out the loader's rank and world_size; for several ranks on CPUs, set use_cpu=True",
        )
    notes = [f"{name} has no effect: {why}" for name, why in _WITHOUT_EFFECT.items() if getattr(args, name)]
    if getattr(args, size_name) not in (_DEFAULT_BATCH_SIZE, slots):
        notes.append(f"{size_name} has no effect: the loader's own size holds")
    for note in notes:
        _note(trainer, note)


def _note(trainer: Any, note: str) -> None:
    if note not in trainer._notes and trainer.args.process_index == 0:
        logger.warning("with a Loader, %s", note)
    trainer._notes.add(note)
