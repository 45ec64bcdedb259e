"""What the peers leave to their user, written for speed: which rows come when, and filling a batch."""

import itertools
import json
import math
import os
import random
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
import soxr
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset, get_worker_info

from ..work import (
    BUCKET_SECONDS,
    CLIP_FRAMES,
    COMMON_GRID_HZ,
    SOURCE_HZ,
    SPEECH_HZ,
    TARGET_HZ,
    Batch,
    Batches,
    Recording,
    Work,
)

PCM16_STEP = np.float32(2**-15)
Samples = NDArray[Any]
"""(frames, channels), as float32 or int16."""
ReadSecond = Callable[[int], Samples]
"""Gives the second of one song that starts at a frame."""


class Job(NamedTuple):
    """A map-style dataset that makes a whole batch in one call, and its batch sampler."""

    fetch: Callable[[list[int]], Batch]
    plans: Iterator[list[int]]


def empty(shape: Sequence[int], dtype: str = "float32") -> torch.Tensor:
    """In a worker it lies in shared memory from the start, as in PyTorch's own collation."""
    if get_worker_info() is None:
        return torch.from_numpy(np.empty(shape, dtype))
    storage = torch.UntypedStorage._new_shared(math.prod(shape) * np.dtype(dtype).itemsize)  # type: ignore[no-untyped-call]
    return torch.empty(0, dtype=getattr(torch, dtype)).set_(storage).view(*shape)


def as_float(samples: Samples, out: Samples | None = None) -> Samples:
    """libsndfile reads 16 bits much faster than floats, and numpy converts them faster than it does."""
    if samples.dtype == np.int16:
        return np.multiply(samples, PCM16_STEP, out=out)
    if out is not None:
        out[:] = samples
    return samples


def read_at_once(path: Path) -> bytes:
    """In one call, where a decoder would make dozens that each wait for a slow file system."""
    with path.open("rb", buffering=0) as file:
        return os.read(file.fileno(), os.fstat(file.fileno()).st_size)


def shuffled_rows(work: Work) -> Iterator[list[int]]:
    """Without epochs, so that no worker ever pauses. Resuming cuts into the epoch's permutation."""
    first = work.step * work.batch_size
    for seed in itertools.count():
        order = np.random.default_rng(seed).permutation(max(work.rows, work.batch_size))
        for start in range(first, len(order) - work.batch_size + 1, work.batch_size):
            yield (order[start : start + work.batch_size] % work.rows).tolist()
        first = 0


def bucketed_rows(work: Work) -> Iterator[list[int]]:
    frames = np.array([recording.frames for recording in work.recordings])
    buckets = np.array_split(frames.argsort(), 10)
    rng = np.random.default_rng(0)
    while True:
        plans = []
        for bucket in buckets:
            size = BUCKET_SECONDS * SPEECH_HZ // frames[bucket[-1]]
            plans += np.array_split(rng.permutation(bucket), math.ceil(len(bucket) / size))
        yield from (plans[index].tolist() for index in rng.permutation(len(plans)))


class Crops:
    """Each process keeps all songs open, and has read the end of each, so that decoders can seek at once."""

    def __init__(self, work: Work, open_song: Callable[[Recording], ReadSecond]) -> None:
        self._songs = work.recordings
        self._open_song = open_song
        self._locks = [threading.Lock() for _ in self._songs]
        self._opening = threading.Lock()

    @cached_property
    def _readers(self) -> list[ReadSecond]:
        readers = [self._open_song(song) for song in self._songs]
        if self._songs[0].path.suffix == ".mp3":
            for song, read in zip(self._songs, readers, strict=True):
                read(song.frames - SOURCE_HZ)
        return readers

    def __call__(self, rows: list[int]) -> Batch:
        with self._opening:
            readers = self._readers
        audio = empty((len(rows), 2, TARGET_HZ))
        starts = []
        for out, row in zip(audio.numpy(), rows, strict=True):
            start = random.randrange(0, self._songs[row].frames - SOURCE_HZ, SOURCE_HZ // COMMON_GRID_HZ)
            with self._locks[row]:
                samples = readers[row](start)
            # Given each channel apart, soxr returns them so, and nothing is interleaved on the way.
            planar = np.empty(samples.T.shape, np.float32)
            as_float(samples.T, planar)
            out[:] = soxr.resample(planar.T, SOURCE_HZ, TARGET_HZ, "HQ").T
            starts.append(start / SOURCE_HZ)
        return {"audio": audio, "row": rows, "start_s": starts}


def crops_job(work: Work, open_song: Callable[[Recording], ReadSecond]) -> Job:
    return Job(Crops(work, open_song), shuffled_rows(work))


def utterances_job(work: Work, read: Callable[[Path | bytes], Samples]) -> Job:
    def source_of(row: int) -> Path | bytes:
        path = work.recordings[row].path
        return read_at_once(path) if work.file_system else path

    def fetch(rows: list[int]) -> Batch:
        lengths = np.array([work.recordings[row].frames for row in rows])
        audio = empty((len(rows), 1, int(lengths.max())))
        for out, row, length in zip(audio.numpy(), rows, lengths, strict=True):
            as_float(read(source_of(row)).T, out[:, :length])
            out[:, length:] = 0
        return {"audio": audio, "audio_length": lengths, "row": rows}

    return Job(fetch, bucketed_rows(work))


def crop_clips(rows: list[int], clips: Iterable[NDArray[np.int16]]) -> Batch:
    audio = empty((len(rows), 2, TARGET_HZ))
    starts = [random.randrange(CLIP_FRAMES - TARGET_HZ + 1) for _ in rows]
    for out, clip, start in zip(audio.numpy(), clips, starts, strict=True):
        as_float(clip[:, start : start + TARGET_HZ], out)
    return {"audio": audio, "row": rows, "start_s": [start / TARGET_HZ for start in starts]}


def read_listed(work: Work, rows: list[int], lines: Iterable[bytes]) -> Batch:
    """The audio that lines of the manifest name."""
    audio = empty((len(rows), 2, SOURCE_HZ))
    for out, fields in zip(audio.numpy(), map(json.loads, lines), strict=True):
        path, start = work.source.parent / fields["path"], fields["offset"] * SOURCE_HZ
        as_float(soundfile.read(path, SOURCE_HZ, start, dtype="int16")[0].T, out)
    return {"audio": audio, "row": rows}


class Fetching(Dataset[Batch]):
    def __init__(self, fetch: Callable[[Any], Batch]) -> None:
        self.fetch = fetch

    def __getitem__(self, plan: Any) -> Batch:
        return self.fetch(plan)


def unchanged(batch: Any) -> Any:
    """As a collate_fn, it keeps small arrays from becoming tensors that each need shared memory."""
    return batch


def in_dataloader(fetch: Callable[[Any], Batch], plans: Iterable[Any], workers: int) -> Batches:
    return iter(DataLoader(Fetching(fetch), None, sampler=plans, num_workers=workers, collate_fn=unchanged))


def in_threads(job: Job, threads: int) -> Batches:
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[Batch]] = deque()
        for plan in job.plans:
            ahead.append(pool.submit(job.fetch, plan))
            if len(ahead) > 2 * threads:
                yield ahead.popleft().result()
