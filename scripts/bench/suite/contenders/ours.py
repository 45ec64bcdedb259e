"""shardwave, through its Python `Loader`."""

import os
from pathlib import Path
from typing import Any

import shardwave

from ..work import BUCKET_SECONDS, CLIP_SECONDS, SOURCE_HZ, TARGET_HZ, Batches, Work


def versions() -> dict[str, str]:
    return {"shardwave": shardwave.__version__}


def _loader(work: Work, **options: Any) -> shardwave.Loader:
    return shardwave.Loader(work.path, endless=True, framework="torch", **options)


def _rows(work: Work, **options: Any) -> Batches:
    return iter(_loader(work, batch_size=work.batch_size, **options))


def crops(work: Work, **settings: Any) -> Batches:
    return _rows(work, seconds=1.0, sample_rate=TARGET_HZ, channels=2, **settings)


clips = crops
latents = traces = _rows


def utterances(work: Work, **settings: Any) -> Batches:
    return iter(_loader(work, batch_seconds=BUCKET_SECONDS, **settings))


def manifest(work: Work) -> Batches:
    loader = _loader(work, batch_size=work.batch_size, seconds=1.0, sample_rate=SOURCE_HZ, channels=2)
    if work.step:
        loader.seek(work.step)
        loader.load_state_dict(loader.state_dict())
    return iter(loader)


def write(work: Work, folder: Path) -> None:
    # An index from an earlier run would save the scan of the source, which is part of this work.
    os.environ["SHARDWAVE_INDEX_DIR"] += f"/{os.getpid()}"
    shardwave.prepare(work.source, folder, sample_rate=TARGET_HZ, segment_seconds=CLIP_SECONDS)
