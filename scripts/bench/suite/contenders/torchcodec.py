"""torchcodec's decoders, in a DataLoader's workers or in threads.

soxr resamples, since FFmpeg's default filter, which torchcodec would use, is a quarter as long as ours.
"""

from pathlib import Path

import numpy as np
from torchcodec.decoders import AudioDecoder, WavDecoder

from ..work import SOURCE_HZ, Batches, Recording, Work
from . import versions_of
from .batching import Job, ReadSecond, Samples, crops_job, in_dataloader, in_threads, utterances_job


def versions() -> dict[str, str]:
    return versions_of("torchcodec")


def _open_song(song: Recording) -> ReadSecond:
    decoder = (WavDecoder if song.path.suffix == ".wav" else AudioDecoder)(song.path)
    # The times of an MP3 count the encoder's delay.
    origin_s = decoder.metadata.begin_stream_seconds_from_header or 0

    def read(start: int) -> Samples:
        start_s = origin_s + start / SOURCE_HZ
        return np.asarray(decoder.get_samples_played_in_range(start_s, start_s + 1).data.numpy().T)

    return read


def _read_whole(source: Path | bytes) -> Samples:
    return np.asarray(AudioDecoder(source).get_all_samples().data.numpy().T)


def _run(job: Job, workers: int = 0, threads: int = 0) -> Batches:
    return in_threads(job, threads) if threads else in_dataloader(*job, workers)


def crops(work: Work, **settings: int) -> Batches:
    return _run(crops_job(work, _open_song), **settings)


def utterances(work: Work, **settings: int) -> Batches:
    return _run(utterances_job(work, _read_whole), **settings)
