"""Hugging Face's `datasets`: mapped Arrow files on a disk, and streamed Parquet."""

from pathlib import Path
from typing import Any

import datasets
import pyarrow
import pyarrow.dataset
import pyarrow.parquet
from torch.utils.data import DataLoader

from ..work import HUB_CLIP_FRAMES, Batch, Batches, Work
from . import versions_of
from .batching import as_float, empty, in_dataloader, shuffled_rows
from .files import read_with_soundfile
from .records import SHUFFLE_BUFFER, collate, records_of, repeats_of, write_in_pool

ROW_GROUP = 64


def versions() -> dict[str, str]:
    return versions_of("datasets", "pyarrow")


def _collate(work: Work, table: Any) -> Batch:
    """From Arrow's own buffers, which saves a copy of each row."""
    contents = [cell.as_buffer() for cell in table["data"]]
    return collate(work, list(zip(table["row"].to_pylist(), contents, strict=True)))


def _mapped(work: Work, workers: int) -> Batches:
    shards = [datasets.Dataset.from_file(str(path)) for path in sorted(work.path.glob("*.arrow"))]
    dataset = datasets.concatenate_datasets(shards).with_format("arrow")
    return in_dataloader(lambda rows: _collate(work, dataset[rows]), shuffled_rows(work), workers)


clips = latents = manifest = _mapped


def speech_clips(work: Work, workers: int) -> Batches:
    assert work.bucket
    dataset = datasets.load_dataset(
        "parquet",
        data_files=work.bucket.http_urls(".parquet"),
        split="train",
        streaming=True,
        fragment_scan_options=pyarrow.dataset.ParquetFragmentScanOptions(pre_buffer=True),
    )
    dataset = dataset.with_format("arrow").shuffle(0, buffer_size=SHUFFLE_BUFFER, max_buffer_input_shards=1)
    loader = DataLoader(
        dataset.repeat(None),
        work.batch_size,
        num_workers=workers,
        collate_fn=lambda rows: _collate(work, pyarrow.concat_tables(rows)),
    )
    return iter(loader)


def _decode_clips(table: Any) -> Batch:
    audio = empty((len(table), 1, HUB_CLIP_FRAMES))
    for out, clip in zip(audio.numpy(), table["audio"], strict=True):
        as_float(read_with_soundfile(clip["bytes"].as_py()).T, out)
    return {"audio": audio, "row": table["row"].to_pylist()}


def _parquet_files(work: Work) -> list[str]:
    return sorted(map(str, work.source.glob("*.parquet")))


def hub_clips(work: Work, workers: int, streaming: bool = False) -> Batches:
    """At its best it reads the copy in Arrow that `load_dataset` makes, and not the Parquet."""
    if not streaming:
        shards = [datasets.Dataset.from_file(str(path)) for path in sorted(work.path.rglob("*.arrow"))]
        mapped = datasets.concatenate_datasets(shards).with_format("arrow")
        return in_dataloader(lambda rows: _decode_clips(mapped[rows]), shuffled_rows(work), workers)
    dataset = datasets.load_dataset("parquet", data_files=_parquet_files(work), split="train", streaming=True)
    dataset = dataset.with_format("arrow").shuffle(0, buffer_size=SHUFFLE_BUFFER, max_buffer_input_shards=1)
    loader = DataLoader(
        dataset.repeat(None),
        work.batch_size,
        num_workers=workers,
        collate_fn=lambda rows: _decode_clips(pyarrow.concat_tables(rows)),
    )
    return iter(loader)


def _write_shard(work: Work, folder: Path, shard: int) -> None:
    rows, contents = zip(*records_of(work, shard), strict=True)
    table = pyarrow.table({"row": rows, "data": pyarrow.array(contents, pyarrow.binary())})
    if work.kind == "speech_clips":
        plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        pyarrow.parquet.write_table(table, folder / f"{shard}.parquet", ROW_GROUP, **plain)
    else:
        with pyarrow.ipc.new_stream(str(folder / f"{shard}.arrow"), table.schema) as writer:
            writer.write_table(table)


def write(work: Work, folder: Path, workers: int) -> None:
    if work.kind == "hub_clips":
        datasets.load_dataset("parquet", data_files=_parquet_files(work), cache_dir=str(folder))
        return
    write_in_pool(_write_shard, work, folder, workers)
    for shard in repeats_of(work):
        (folder / f"{shard}.arrow").hardlink_to(folder / "0.arrow")
