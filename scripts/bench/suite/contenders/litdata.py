"""LitData, on chunks without compression."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

from litdata import StreamingDataLoader, StreamingDataset, optimize
from litdata.streaming import downloader

from ..work import Batches, Work
from . import versions_of
from .records import collate, passes_per_epoch, records_of, repeats_of, shards_of


def versions() -> dict[str, str]:
    return versions_of("litdata")


def _stream(work: Work, workers: int) -> Batches:
    dataset = StreamingDataset(
        str(work.path), shuffle=True, drop_last=True, subsample=float(passes_per_epoch(work))
    )
    loader = StreamingDataLoader(
        dataset, batch_size=work.batch_size, num_workers=workers, collate_fn=partial(collate, work)
    )
    if work.step:
        taken = work.step * work.batch_size
        state = {"dataset": dataset.state_dict(taken, workers, work.batch_size), "num_samples_yielded": taken}
        loader.load_state_dict(loader.state_dict() | state | {"current_epoch": 1})
    while True:
        yield from loader


clips = latents = manifest = _stream


def speech_clips(work: Work, workers: int, predownload: int) -> Batches:
    # It has no setting for a store without TLS.
    downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True
    dataset = StreamingDataset(
        work.url, str(work.cache), shuffle=True, drop_last=True, max_pre_download=predownload
    )
    loader = StreamingDataLoader(
        dataset, batch_size=work.batch_size, num_workers=workers, collate_fn=partial(collate, work)
    )
    while True:
        yield from loader


def write(work: Work, folder: Path, workers: int) -> None:
    # Beside the output, so that finished chunks need not cross to another file system.
    staging = folder.with_name("litdata-staging")
    os.environ["DATA_OPTIMIZER_CACHE_FOLDER"] = str(staging / "chunks")
    os.environ["DATA_OPTIMIZER_DATA_CACHE_FOLDER"] = str(staging / "data")
    optimize(
        partial(records_of, work),
        shards_of(work),
        str(folder),
        chunk_bytes="64MB",
        num_workers=min(workers, len(shards_of(work))),
        start_method="fork",
        verbose=False,
    )
    shutil.rmtree(staging, ignore_errors=True)
    if repeats_of(work):
        index = json.loads((folder / "index.json").read_text())
        (first,) = index["chunks"]
        for shard in repeats_of(work):
            index["chunks"].append(first | {"filename": f"chunk-0-{shard}.bin"})
            (folder / f"chunk-0-{shard}.bin").hardlink_to(folder / first["filename"])
        (folder / "index.json").write_text(json.dumps(index))
