"""Lhotse's indexed Shar, which it shuffles row by row with a permutation that resumes anywhere."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from lhotse.indexing import LazyShuffledRange
from lhotse.shar.readers.indexed import LazyIndexedSharIterator

from ..work import Batches, Work
from . import lhotse
from .batching import in_dataloader

versions = lhotse.versions


def _plans(work: Work) -> Iterator[list[int]]:
    position = work.step * work.batch_size
    for epoch in itertools.count():
        order = LazyShuffledRange(work.rows, epoch)
        order.load_state_dict(order.state_dict() | {"pos": position})
        while len(rows := list(itertools.islice(order, work.batch_size))) == work.batch_size:
            yield rows
        position = 0


def _indexed(work: Work, workers: int) -> Batches:
    cuts = LazyIndexedSharIterator(in_dir=work.path)
    collate = partial(lhotse.collate_cuts, work)
    return in_dataloader(lambda rows: collate(cuts[row] for row in rows), _plans(work), workers)


clips = latents = manifest = _indexed


def write(work: Work, folder: Path, workers: int) -> None:
    lhotse.write(work, folder, workers, indexed=True)
