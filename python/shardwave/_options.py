"""The keywords' types. scripts/lib/options.py writes this file from the tables of options."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._arguments import Names, Path


class OpenOptions(TypedDict, total=False):
    root: Path | None
    path_field: str | None
    offset_field: str | None
    duration_field: str | None
    end_field: str | None
    time_unit: str | None
    text_field: str | None
    files: Mapping[str, Path] | None
    select_channels: Sequence[int] | None
    metas: Path | None
    header: Names | None
    rows: str | None
    path_fields: str | None
    row_per: str | None
    subset: str | None
    dataset_key: str | None
    channels_last: bool | None
    max_samples: int | None
    old_reading: bool | None
    recheck: bool | None
    index_beside: bool | None


class LoaderOptions(OpenOptions, total=False):
    split: str | None
    batch_size: int | None
    batch_seconds: float | None
    global_batch_size: int | None
    global_batch_seconds: float | None
    batch_multiple: int | None
    bucket_padding: float | None
    seed: int | None
    crops_per_row: int | None
    columns: Names | None
    whole_columns: Names | None
    sample_rate: int | None
    seconds: float | None
    frames: int | None
    channels: int | None
    resampler: Literal["auto", "libsamplerate"] | None
    shuffle: Literal["lanes", "uniform", "none"] | bool | None
    replacement: bool | None
    by_duration: bool | None
    evaluate: bool | None
    balance: str | None
    weight_power: float | None
    views: int | None
    epoch_steps: int | None
    endless: bool | None
    where: Names | None
    min_seconds: float | None
    max_seconds: float | None
    exclude: Path | None
    speeds: Sequence[float] | None
    silence_db: float | None
    peak_db: float | None
    loudness_lufs: float | None
    gain_db: tuple[float, float] | None
    polarity_probability: float | None
    channel_swap_probability: float | None
    transforms: Any | None
    augment_evaluation: bool | None
    layout: Literal["stored", "time_first", "time_last"] | None
    dtypes: Mapping[str, Any] | None
    text_fields: Names | None
    number_fields: Names | None
    class_fields: Names | None
    classes: Any | None
    class_separator: str | None
    caption_fields: Names | None
    on_bad_row: Literal["fail", "substitute"] | None
    bad_row_budget: int | None
    bad_row_log: Path | None
    check_finite: bool | None
    cache_dir: Path | None
    cache_limit: int | str | None
    rank: int | None
    world_size: int | None
    threads: int | None
    io_threads: int | None
    prefetch_batches: int | None
    stall_seconds: float | None
    timeout_seconds: float | None


class PrepareOptions(OpenOptions, total=False):
    columns: Names | None
    exclude: Path | None
    where: Names | None
    min_seconds: float | None
    max_seconds: float | None
    dedupe: bool | None
    on_bad_row: Literal["fail", "skip"] | None
    segment_seconds: float | None
    keep_tail: bool | None
    whole_columns: Names | None
    shuffle_seed: int | None
    sample_rate: int | None
    channels: int | None
    resampler: Literal["auto", "libsamplerate"] | None
    silence_db: float | None
    peak_db: float | None
    loudness_lufs: float | None
    val_fraction: float | None
    group_field: str | None
    encoding: Literal["auto", "pcm16", "float32", "flac", "flac24", "keep", "hdf5", "memmap"] | None
    shard_bytes: int | str | None
    append: bool | None


class StageOptions(OpenOptions, total=False):
    nodes: int | None
    node_rank: int | None
    columns: Names | None
    shuffle_seed: int | None
    replace: bool | None
    timeout_seconds: float | None
