"""shardwave, through its Python `Loader`."""

import os
from pathlib import Path
from typing import Any

import shardwave
from shardwave.transforms import Mel, Noise, Reverb

from ..work import (
    BUCKET_SECONDS,
    CLIP_SECONDS,
    PROBABILITY,
    SNR_DB,
    SOURCE_HZ,
    SPEECH_HZ,
    TARGET_HZ,
    Batches,
    Work,
)


def versions() -> dict[str, str]:
    return {"shardwave": shardwave.__version__}


def _loader(work: Work, endless: bool = True, **options: Any) -> shardwave.Loader:
    source: Any = [work.path, *work.mixed_with] if work.mixed_with else work.url
    return shardwave.Loader(source, endless=endless, framework="torch", cache_dir=work.cache, **options)


def _rows(work: Work, **options: Any) -> Batches:
    return iter(_loader(work, batch_size=work.batch_size, **options))


def _forget_indexes() -> None:
    os.environ["SHARDWAVE_INDEX_DIR"] += f"/{os.getpid()}"


def _one_pass(work: Work) -> Batches:
    """Fills the cache, by reading each row whole."""
    with _loader(work, endless=False, batch_size=1) as loader:
        rows = sum(1 for _ in loader)
    yield {"amount": rows}


def crops(work: Work) -> Batches:
    return _rows(work, seconds=1.0, sample_rate=TARGET_HZ, channels=2)


clips = crops
latents = traces = speech_clips = _rows


def hub_clips(work: Work) -> Batches:
    return _rows(work, shuffle="uniform")


def songs(work: Work, one_pass: bool = False) -> Batches:
    return _one_pass(work) if one_pass else _rows(work, seconds=1.0)


def speech_crops(work: Work, one_pass: bool = False, fresh_index: bool = False) -> Batches:
    if fresh_index:
        _forget_indexes()
    return _one_pass(work) if one_pass else _rows(work, seconds=1.0, sample_rate=SPEECH_HZ, channels=1)


def utterances(work: Work) -> Batches:
    return iter(_loader(work, batch_seconds=BUCKET_SECONDS))


def features(work: Work) -> Batches:
    return iter(_loader(work, batch_seconds=BUCKET_SECONDS, transforms=[Mel()]))


def augmented(work: Work) -> Batches:
    reverb = Reverb(work.responses[0].path.parent, probability=PROBABILITY)
    noise = Noise(work.noises[0].path.parent, SNR_DB, probability=PROBABILITY)
    return iter(_loader(work, batch_seconds=BUCKET_SECONDS, transforms=[reverb, noise, Mel()]))


def manifest(work: Work) -> Batches:
    loader = _loader(work, batch_size=work.batch_size, seconds=1.0, sample_rate=SOURCE_HZ, channels=2)
    if work.step:
        loader.seek(work.step)
        loader.load_state_dict(loader.state_dict())
    return iter(loader)


def write(work: Work, folder: Path) -> None:
    # An index from an earlier run would save the scan of the source, which is part of this work.
    _forget_indexes()
    shardwave.prepare(work.source, folder, sample_rate=TARGET_HZ, segment_seconds=CLIP_SECONDS)
