"""SPDL's pipeline of threads. A task is a whole batch, which keeps its event loop out of the way."""

from pathlib import Path

import numpy as np
import spdl.io
from spdl.pipeline import PipelineBuilder

from ..work import SOURCE_HZ, Batches, Recording, Work
from . import files, versions_of
from .batching import Job, ReadSecond, Samples, crops_job, utterances_job


def versions() -> dict[str, str]:
    return versions_of("spdl")


def _pipeline(job: Job, threads: int) -> Batches:
    builder = PipelineBuilder().add_source(job.plans).pipe(job.fetch, concurrency=threads).add_sink(2)
    pipeline = builder.build(num_threads=threads, max_failures=0, use_thread_output_queue=True)
    with pipeline.auto_stop():
        yield from pipeline


def _open_wav(song: Recording) -> ReadSecond:
    samples = np.asarray(spdl.io.load_wav(files.mapped(song.path, "uint8", ())))
    return lambda start: samples[start : start + SOURCE_HZ]


def _read_whole(source: Path | bytes) -> Samples:
    named = str(source) if isinstance(source, Path) else source
    return np.asarray(spdl.io.to_numpy(spdl.io.load_audio(named, filter_desc=None)))


def crops(work: Work, threads: int) -> Batches:
    """`spdl.io.load_audio` opens the file for each crop, so soundfile is the faster for FLAC and MP3."""
    is_wav = work.recordings[0].path.suffix == ".wav"
    return _pipeline(crops_job(work, _open_wav if is_wav else files.open_with_soundfile), threads)


def utterances(work: Work, threads: int, decoder: str) -> Batches:
    read = {"spdl.io": _read_whole, "soundfile": files.read_with_soundfile}[decoder]
    return _pipeline(utterances_job(work, read), threads)


def clips(work: Work, threads: int) -> Batches:
    return _pipeline(files.clips_job(work), threads)


def latents(work: Work, threads: int) -> Batches:
    return _pipeline(files.latents_job(work), threads)


def traces(work: Work, threads: int, inflate_outside: bool = False) -> Batches:
    return _pipeline(files.traces_job(work, inflate_outside), threads)


def manifest(work: Work, threads: int) -> Batches:
    return _pipeline(files.manifest_job(work), threads)
