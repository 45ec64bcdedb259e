"""NVIDIA DALI on the CPU. Its readers go through lists that are shuffled beforehand, so rows are known."""

import itertools
import json
import math
import random
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, types

from ..work import (
    BANDS,
    BANDS_HZ,
    BUCKET_SECONDS,
    CLIP_FRAMES,
    COMMON_GRID_HZ,
    FFT_SIZE,
    HOP,
    LATENT_COLUMNS,
    LOG_FLOOR,
    SOURCE_HZ,
    SPEECH_HZ,
    TARGET_HZ,
    WINDOW,
    Batches,
    Work,
)
from . import versions_of
from .batching import PCM16_STEP, Job, bucketed_rows, in_threads, read_at_once, shuffled_rows
from .records import records_of, write_in_pool

LISTED_BATCHES = 400
RESAMPLING_QUALITY = 50
"""Its default: a quarter as long as our filter, but it passes the check of its samples."""


def versions() -> dict[str, str]:
    return versions_of("nvidia-dali-cuda120")


def _run(graph: Callable[[], list[Any]], batch_size: int, threads: int) -> Iterator[list[Any]]:
    with Pipeline(batch_size, threads, device_id=None) as pipeline:
        pipeline.set_outputs(*graph())
    while True:
        yield [np.from_dlpack(output.as_tensor()) for output in pipeline.run()]


def _plans(work: Work) -> list[list[int]]:
    return list(itertools.islice(shuffled_rows(work), LISTED_BATCHES))


def crops(work: Work, threads: int) -> Batches:
    """Only the reader of NeMo's manifests seeks. The audio decoder would decode each song whole."""
    rows = np.concatenate(_plans(work))
    grid = SOURCE_HZ // COMMON_GRID_HZ
    starts = np.array([random.randrange(0, work.recordings[row].frames - SOURCE_HZ, grid) for row in rows])
    with tempfile.NamedTemporaryFile("w", suffix=".json", delete=False) as manifest:
        for row, start in zip(rows, starts, strict=True):
            offset_s = (start + 0.25) / SOURCE_HZ  # It rounds down to a frame.
            fields = {"audio_filepath": str(work.recordings[row].path), "offset": offset_s}
            print(json.dumps(fields | {"duration": 1.0}), file=manifest)

    def graph() -> list[Any]:
        audio, line = fn.readers.nemo_asr(
            manifest_filepaths=[manifest.name],
            downmix=False,
            read_sample_rate=False,
            read_text=False,
            read_idxs=True,
        )
        # It resamples single channels faster than interleaved ones.
        rates = {"in_rate": SOURCE_HZ, "out_rate": TARGET_HZ, "quality": RESAMPLING_QUALITY}
        return [fn.stack(*(fn.audio_resample(audio[:, channel], **rates) for channel in (0, 1))), line]

    for audio, lines in _run(graph, work.batch_size, threads):
        yield {"audio": audio, "row": rows[lines.ravel()], "start_s": starts[lines.ravel()] / SOURCE_HZ}


def utterances(work: Work, threads: int, readers: int = 0) -> Batches:
    """Its own readers make batches of one size, so the files of each bucket are handed to it."""
    job = Job(
        lambda rows: {
            "files": [np.frombuffer(read_at_once(work.recordings[row].path), np.uint8) for row in rows]
        },
        bucketed_rows(work),
    )
    read = in_threads(job, readers) if readers else map(job.fetch, job.plans)

    def graph() -> list[Any]:
        files = fn.external_source((batch["files"] for batch in read), dtype=types.UINT8, no_copy=False)
        return [fn.pad(fn.decoders.audio(files, dtype=types.FLOAT, downmix=True)[0])]

    frames = np.array([recording.frames for recording in work.recordings])
    for rows, (audio,) in zip(bucketed_rows(work), _run(graph, BUCKET_SECONDS, threads), strict=True):
        yield {"audio": audio[:, None], "audio_length": frames[rows], "row": rows}


def _features(work: Work, threads: int, first: int, step: int) -> Batches:
    def plans() -> Iterator[list[int]]:
        return itertools.islice(bucketed_rows(work), first, None, step)

    def graph() -> list[Any]:
        read = (
            [np.frombuffer(read_at_once(work.recordings[row].path), np.uint8) for row in rows]
            for rows in plans()
        )
        files = fn.external_source(read, dtype=types.UINT8, no_copy=False)
        power = fn.spectrogram(
            fn.decoders.audio(files, dtype=types.FLOAT, downmix=True)[0],
            nfft=FFT_SIZE,
            window_length=WINDOW,
            window_step=HOP,
            window_fn=(np.hanning(WINDOW) ** 0.85).tolist(),
            layout="tf",  # Faster than its default.
        )
        bands = fn.mel_filter_bank(
            power,
            nfilter=BANDS,
            sample_rate=SPEECH_HZ,
            freq_low=BANDS_HZ[0],
            freq_high=BANDS_HZ[1],
            mel_formula="htk",
            normalize=False,
        )
        # Padded last, so that nothing is computed on padding.
        return [
            fn.pad(fn.to_decibels(bands, multiplier=math.log(10), reference=1, cutoff_db=math.log(LOG_FLOOR)))
        ]

    frames = np.array([recording.frames for recording in work.recordings])
    for rows, (mel,) in zip(plans(), _run(graph, BUCKET_SECONDS, threads), strict=True):
        yield {
            "mel": mel.swapaxes(1, 2),
            "mel_length": frames[rows] // HOP + 1,
            "is_kaldi": False,
            "audio_length": frames[rows],
            "row": rows,
        }


def features(work: Work, threads: int, pipelines: int) -> Batches:
    """The threads of one pipeline wait for each other after each operator, so several may be faster."""
    parts = [_features(work, threads // pipelines, first, pipelines) for first in range(pipelines)]
    return map(next, itertools.cycle(parts))


def _read(work: Work, plans: list[list[int]], column: str, **region: Any) -> Any:
    files = [f"{row}.{column}.npy" for rows in plans for row in rows]
    return fn.readers.numpy(file_root=str(work.path), files=files, cache_header_information=True, **region)


def clips(work: Work, threads: int) -> Batches:
    plans = _plans(work)

    def graph() -> list[Any]:
        start = fn.random.uniform(range=[0, CLIP_FRAMES - TARGET_HZ], shape=[1], dtype=types.INT32)
        audio = _read(work, plans, "audio", roi_start=start, roi_shape=[TARGET_HZ], roi_axes=[1])
        return [audio * float(PCM16_STEP), start]

    for rows, (audio, starts) in zip(itertools.cycle(plans), _run(graph, work.batch_size, threads)):
        yield {"audio": audio, "row": rows, "start_s": starts.ravel() / TARGET_HZ}


def latents(work: Work, threads: int) -> Batches:
    plans = _plans(work)
    batches = _run(lambda: [_read(work, plans, name) for name in LATENT_COLUMNS], work.batch_size, threads)
    for rows, columns in zip(itertools.cycle(plans), batches):
        yield {"row": rows, **dict(zip(LATENT_COLUMNS, columns, strict=True))}


def _write_shard(work: Work, folder: Path, shard: int) -> None:
    columns = LATENT_COLUMNS if work.kind == "latents" else {"audio": ("int16", (2, CLIP_FRAMES))}
    for row, content in records_of(work, shard):
        offset = 0
        for name, (dtype, shape) in columns.items():
            array = np.ndarray(shape, dtype, content, offset)
            np.save(folder / f"{row}.{name}.npy", array)
            offset += array.nbytes


def write(work: Work, folder: Path, workers: int) -> None:
    write_in_pool(_write_shard, work, folder, workers)
