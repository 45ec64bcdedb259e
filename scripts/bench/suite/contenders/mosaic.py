"""MosaicML Streaming, on MDS shards without compression or hashes."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

from torch.utils.data import DataLoader

from ..work import Batch, Batches, Work
from . import versions_of
from .records import collate, passes_per_epoch, records_of, repeats_of, write_in_pool

# Its example datasets need transformers, and a torchvision that fits the torch. Nothing here calls them.
for unused in (
    "streaming.text",
    "streaming.vision",
    "transformers.feature_extraction_utils",
    "transformers.tokenization_utils_base",
):
    sys.modules[unused] = MagicMock()

from streaming import MDSWriter, StreamingDataset  # noqa: E402
from streaming.base.util import merge_index  # noqa: E402


def versions() -> dict[str, str]:
    return versions_of("mosaicml-streaming")


def _batches(work: Work, dataset: Any, workers: int) -> Batches:
    def collate_samples(samples: list[Any]) -> Batch:
        return collate(work, [(sample["row"], sample["data"]) for sample in samples])

    loader = DataLoader(
        dataset,
        work.batch_size,
        num_workers=workers,
        collate_fn=collate_samples,
        persistent_workers=workers > 0,
    )
    while True:
        yield from loader


def _stream(work: Work, workers: int) -> Batches:
    dataset = StreamingDataset(
        local=str(work.path),
        shuffle=True,
        batch_size=work.batch_size,
        epoch_size=work.rows * passes_per_epoch(work),
        num_canonical_nodes=1,
    )
    if work.step:
        state = {"epoch": 0, "sample_in_epoch": work.step * work.batch_size, "num_canonical_nodes": 1}
        dataset.load_state_dict(state | {"shuffle_seed": dataset.shuffle_seed, "initial_physical_nodes": 1})
    return _batches(work, dataset, workers)


clips = latents = manifest = _stream


def speech_clips(work: Work, workers: int, predownload: int) -> Batches:
    """Its default shuffle would draw each batch from all shards, and so wait for them all."""
    dataset = StreamingDataset(
        remote=work.url,
        local=str(work.cache),
        shuffle=True,
        shuffle_algo="py1s",
        batch_size=work.batch_size,
        predownload=predownload,
        num_canonical_nodes=1,
    )
    # Its forked workers would share the connection that fetched the index, and mix up their answers.
    dataset.streams[0]._downloader.clean_up()
    return _batches(work, dataset, workers)


def _write_shard(work: Work, folder: Path, shard: int) -> None:
    with MDSWriter(out=str(folder / str(shard)), columns={"row": "int", "data": "bytes"}) as writer:
        for row, content in records_of(work, shard):
            writer.write({"row": row, "data": content})


def write(work: Work, folder: Path, workers: int) -> None:
    write_in_pool(_write_shard, work, folder, workers)
    for shard in repeats_of(work):
        shutil.copytree(folder / "0", folder / str(shard), copy_function=os.link)
    merge_index(str(folder), keep_local=True)
