"""Rows for the peers that have a format of their own. One field of raw bytes is what each reads fastest."""

import itertools
import math
import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from ..work import (
    CLIP_FRAMES,
    CLIP_SECONDS,
    LATENT_COLUMNS,
    MANIFEST_PERIOD,
    SOURCE_HZ,
    SPEECH_CLIP_FRAMES,
    TARGET_HZ,
    Batch,
    Work,
)
from .batching import as_float, crop_clips, empty, read_listed

SHUFFLE_BUFFER = 256
"""Of the peers that read shards from front to back. A larger one would slow them down."""
LATENT_SHARDS = 16
SPEECH_SHARDS = 64
"""Of 64 MB each, which is what these peers advise."""
Record = tuple[int, Any]
"""A row's number and its bytes."""


def _clips_of_song(work: Work, song: int) -> Iterator[Record]:
    row = sum(earlier.clips for earlier in work.recordings[:song])
    end = row + work.recordings[song].clips
    resampler = soxr.ResampleStream(SOURCE_HZ, TARGET_HZ, 2, quality="HQ")
    pending = np.empty((0, 2), np.float32)
    with soundfile.SoundFile(work.recordings[song].path) as file:
        while row < end:
            block = file.read(CLIP_SECONDS * SOURCE_HZ, "int16")
            resampled = resampler.resample_chunk(as_float(block), last=file.tell() == file.frames)
            pending = np.concatenate([pending, resampled])
            while len(pending) >= CLIP_FRAMES and row < end:
                clip, pending = pending[:CLIP_FRAMES] * 32768, pending[CLIP_FRAMES:]
                np.rint(clip, out=clip).clip(-32768, 32767, out=clip)
                yield row, clip.T.astype(np.int16, order="C").tobytes()
                row += 1


def records_of(work: Work, shard: int) -> Iterator[Record]:
    if work.kind == "clips":
        yield from _clips_of_song(work, shard)
    elif work.kind == "speech_clips":
        with soundfile.SoundFile(work.recordings[0].path) as file:
            for row in range(shard, work.rows, SPEECH_SHARDS):
                file.seek(work.speech_clip_start(row))
                yield row, file.read(SPEECH_CLIP_FRAMES, "int16").tobytes()
    elif work.kind == "latents":
        columns = [
            np.memmap(work.source / f"{name}.bin", mode="r").reshape(work.rows, -1) for name in LATENT_COLUMNS
        ]
        for row in range(shard, work.rows, LATENT_SHARDS):
            yield row, b"".join(column[row].tobytes() for column in columns)
    else:
        with work.source.open("rb") as lines:
            yield from enumerate(itertools.islice(lines, MANIFEST_PERIOD))


def shards_of(work: Work) -> list[int]:
    """The longest first, so that workers finish together. The manifest has one, which is then repeated."""
    if work.kind == "clips":
        return sorted(range(len(work.recordings)), key=lambda song: -work.recordings[song].frames)
    return list(range({"latents": LATENT_SHARDS, "speech_clips": SPEECH_SHARDS}.get(work.kind, 1)))


def repeats_of(work: Work) -> range:
    """The numbers under which shard 0 is to be linked again."""
    return range(1, work.rows // MANIFEST_PERIOD if work.kind == "manifest" else 1)


def write_in_pool(
    write_shard: Callable[[Work, Path, int], None], work: Work, folder: Path, workers: int
) -> None:
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        pool.starmap(write_shard, [(work, folder, shard) for shard in shards_of(work)], chunksize=1)


def collate(work: Work, records: Sequence[Record]) -> Batch:
    rows, contents = [int(row) for row, _ in records], [content for _, content in records]
    if work.kind == "clips":
        return crop_clips(rows, (np.frombuffer(content, np.int16).reshape(2, -1) for content in contents))
    if work.kind == "manifest":
        return read_listed(work, rows, map(bytes, contents))
    if work.kind == "speech_clips":
        audio = empty((len(rows), 1, SPEECH_CLIP_FRAMES))
        for out, content in zip(audio.numpy(), contents, strict=True):
            as_float(np.frombuffer(content, np.int16), out[0])
        return {"audio": audio, "row": rows}
    batch: dict[str, Any] = {"row": rows}
    offset = 0
    for name, (dtype, shape) in LATENT_COLUMNS.items():
        batch[name] = empty((len(rows), *shape), dtype)
        for out, content in zip(batch[name].numpy(), contents, strict=True):
            out[:] = np.frombuffer(content, dtype, math.prod(shape), offset).reshape(shape)
        offset += out.nbytes
    return batch


def passes_per_epoch(work: Work) -> int:
    """For the peers that pause between epochs, which the suite's small datasets would otherwise overrate."""
    return math.ceil(100_000 / work.rows)
