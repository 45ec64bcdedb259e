"""A loader inside an IterableDataset, which a DataLoader's workers copy and accelerate deals out."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Sized

from . import _core
from ._arguments import ranks_of_group
from ._batch import Batch
from ._callers import Caller
from ._errors import usage_error
from ._ranked import RankedLoader


def check_worker(loader: RankedLoader, caller: Caller, knows_its_epoch: bool) -> None:
    """Workers get no word of the epoch or of each other's rows, so the user has to see to both."""
    data = sys.modules.get("torch.utils.data")
    worker = data and data.get_worker_info()
    if not data or not worker or not isinstance(worker.dataset, data.IterableDataset):
        return
    remedy = (
        "set num_workers=0 (dataloader_num_workers=0 in transformers), since the loader has threads of its "
        "own, and make it once, outside __iter__"
    )
    rank, world_size, serves_all = loader.ranks
    if worker.num_workers > 1:
        is_divided = (
            loader.is_explicit
            and world_size % worker.num_workers == 0
            and (rank, world_size) != (ranks_of_group() or _core.launched_ranks(False))
        )
        if not is_divided:
            raise usage_error(
                f"each of the DataLoader's {worker.num_workers} workers would read the same rows", remedy
            )
    elif not loader.is_explicit and not knows_its_epoch:
        raise usage_error("a DataLoader's worker would read the same epoch again and again", remedy)
    # A worker that was not forked cannot see accelerate on its stack.
    may_be_dealt = caller.dealer is not None or (not loader.is_explicit and "accelerate" in sys.modules)
    if may_be_dealt and not serves_all and world_size > worker.num_workers:
        raise usage_error("accelerate would divide this rank's rows among the ranks again", remedy)


def _deals_whole_batches(caller: Caller) -> bool:
    """Otherwise the wrapper yields rows, and its DataLoader batches them again."""
    return caller.dealer.batch_size in (None, 1)


def check_length(loader: RankedLoader, caller: Caller) -> None:
    """A wrapper that noted one rank's length would make the transformers Trainer end each epoch early."""
    wrapper = caller.dealer.dataset
    if not isinstance(wrapper, Sized):
        return
    try:
        length = len(wrapper)
    except TypeError:
        return  # It asks an endless loader.
    native, ranks = loader.native, loader.ranks.world_size
    items_in_step = ranks if _deals_whole_batches(caller) else len(native.plan(native.step()))
    if length * ranks == native.steps_per_epoch() * items_in_step:
        raise usage_error(
            f"the length of {type(wrapper).__name__} is one rank's, and accelerate divides it by {ranks}",
            "call len(loader) inside __len__, or give the loader rank=0 and world_size=1",
        )


def shares_of(batch: Batch, caller: Caller) -> list[Batch]:
    """A global batch as each rank would have got it, which is the order in which accelerate deals."""
    ranks = caller.dealt_among
    if batch.size % ranks and _deals_whole_batches(caller):
        raise usage_error(
            f"accelerate would drop rows from a batch of {batch.size}, which {ranks} ranks cannot divide",
            "set batch_size or batch_seconds in place of the global one",
        )
    shares = []
    for first, end in itertools.pairwise(rank * batch.size // ranks for rank in range(ranks + 1)):
        share = Batch(
            (name, value if isinstance(value, int) else value[first:end]) for name, value in batch.items()
        )
        share["first_slot"] = first
        share.bad_rows = [bad for bad in batch.bad_rows if first <= bad.slot < end]
        shares.append(share)
    return shares
