"""WebDataset, with batches made in the workers."""

from functools import partial
from pathlib import Path

import webdataset
from torch.utils.data import DataLoader

from ..work import Batches, Work
from . import versions_of
from .batching import unchanged
from .records import SHUFFLE_BUFFER, collate, records_of, repeats_of, write_in_pool


def versions() -> dict[str, str]:
    return versions_of("webdataset")


def _stream(work: Work, workers: int) -> Batches:
    shards = work.bucket.http_urls(".tar") if work.bucket else list(map(str, work.path.iterdir()))
    dataset = (
        webdataset.WebDataset(shards, resampled=True, shardshuffle=False)
        .shuffle(SHUFFLE_BUFFER, initial=SHUFFLE_BUFFER)
        .to_tuple("__key__", "bin")
        .batched(work.batch_size, collation_fn=partial(collate, work))
    )
    return iter(DataLoader(dataset, batch_size=None, num_workers=workers, collate_fn=unchanged))


clips = latents = manifest = speech_clips = _stream


def _write_shard(work: Work, folder: Path, shard: int) -> None:
    # A time in whole seconds needs no second header for each member.
    with webdataset.TarWriter(str(folder / f"{shard}.tar"), encoder=False, mtime=1) as writer:
        for row, content in records_of(work, shard):
            writer.write({"__key__": str(row), "bin": content})


def write(work: Work, folder: Path, workers: int) -> None:
    write_in_pool(_write_shard, work, folder, workers)
    for shard in repeats_of(work):
        (folder / f"{shard}.tar").hardlink_to(folder / "0.tar")
