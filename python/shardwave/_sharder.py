"""Moving data: prepare, stage and add_column. After Ctrl-C, a kill or a fault, call them again."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from . import _core
from ._arguments import Names, Path, list_of, path_of, ranks_of
from ._arrays import Framework, Parts, check_framework, to_parts
from ._dataset import Dataset, OpenOptions, Resampler
from ._errors import usage_error
from ._jobs import Progress, finish, logger

if TYPE_CHECKING:
    from typing_extensions import Unpack


class PreparedSplit(NamedTuple):
    rows: int
    seconds: float
    bytes: int


@dataclass(frozen=True)
class PrepareResult:
    """While other tasks have `unfinished_parts`, there is no dataset and the rest is empty."""

    splits: dict[str, PreparedSplit]
    rejected: dict[str, int]
    clipped_samples: int
    was_up_to_date: bool
    unfinished_parts: int


class StagedSplit(NamedTuple):
    """`first_row` is None if the rows were dealt at random."""

    rows: int
    whole_rows: int
    first_row: int | None


@dataclass(frozen=True)
class StageResult:
    splits: dict[str, StagedSplit]
    node_rank: int
    nodes: int
    was_reused: bool


def _options_among(arguments: dict[str, Any], *others: str) -> dict[str, Any]:
    """A function's own arguments as one dict with those in its `**options`."""
    left_out = ("source", "progress", "options", *others)
    return {name: value for name, value in arguments.items() if name not in left_out} | dict(
        arguments["options"]
    )


def prepare(
    source: Path,
    out: Path,
    *,
    split: str | None = None,
    columns: Names = (),
    where: Names = (),
    exclude: Path | None = None,
    min_seconds: float | None = None,
    max_seconds: float | None = None,
    dedupe: bool = False,
    segment_seconds: float | None = None,
    keep_tail: bool = False,
    whole_columns: Names = (),
    sample_rate: int | None = None,
    channels: int | None = None,
    resampler: Resampler = "auto",
    silence_db: float | None = None,
    peak_db: float | None = None,
    loudness_lufs: float | None = None,
    shuffle_seed: int | None = None,
    val_fraction: float = 0.0,
    group_field: str | None = None,
    encoding: Literal["auto", "pcm16", "float32", "flac", "flac24", "keep", "hdf5", "memmap"] = "auto",
    shard_bytes: int | str | None = None,
    on_bad_row: Literal["fail", "skip"] = "fail",
    skip_bad_rows: bool = False,
    append: bool = False,
    task: tuple[int, int] | None = None,
    threads: int | None = None,
    progress: Callable[[Progress], object] | None = None,
    **options: Unpack[OpenOptions],
) -> PrepareResult:
    """Packs a source into checksummed shards, as `shardwave prepare` does; see docs/prepare.md.

    With `task=(k, n)`, or in a SLURM array, it writes only that share.
    """
    given = _options_among(locals(), "out", "on_bad_row")
    if on_bad_row not in ("fail", "skip"):
        raise usage_error(f"on_bad_row cannot be {on_bad_row!r}", "choose from fail, skip")
    given["skip_bad_rows"] = skip_bad_rows or on_bad_row == "skip"
    given |= {"columns": list_of(columns), "where": list_of(where), "whole_columns": list_of(whole_columns)}
    given["shard_bytes"] = None if shard_bytes is None else str(shard_bytes)
    result = finish(_core.prepare(path_of(source, "source"), path_of(out, "out"), given), progress)
    prepared = PrepareResult({name: PreparedSplit(*split) for name, split in result[0].items()}, *result[1:])
    if prepared.clipped_samples:
        logger.warning(
            "%s: %d samples were clipped, which the default encoding would keep",
            out,
            prepared.clipped_samples,
        )
    return prepared


def stage(
    source: Path,
    folder: Path,
    *,
    nodes: int | None = None,
    node_rank: int | None = None,
    columns: Names = (),
    shuffle_seed: int | None = None,
    replace: bool = False,
    timeout_seconds: float | None = None,
    progress: Callable[[Progress], object] | None = None,
    **options: Unpack[OpenOptions],
) -> StageResult:
    """Copies this node's share into `folder`, as `shardwave stage` does; see docs/stage.md.

    All ranks may call it: one on each node copies, and the others wait for it.
    """
    given = _options_among(locals(), "folder") | {"columns": list_of(columns)}
    result = finish(_core.stage(path_of(source, "source"), path_of(folder, "folder"), given), progress)
    return StageResult({name: StagedSplit(*split) for name, split in result[0].items()}, *result[1:])


def add_column(
    source: Path,
    out: Path,
    name: str,
    make: Callable[[Dataset, range], Iterable[Any]],
    *,
    made_by: str = "",
    rate: float | Fraction | str | None = None,
    time_axis: int = 0,
    batch_rows: int = 16,
    shard_rows: int = 4096,
    rank: int | None = None,
    world_size: int | None = None,
    framework: Framework = "numpy",
    progress: Callable[[Progress], object] | None = None,
    **options: Unpack[OpenOptions],
) -> int:
    """Writes into `out` a dataset that opens as `source`, in all its splits, with the column `name` added.

    `make(dataset, rows)` runs on the caller's thread, and gives an array or tensor for each of up to
    `batch_rows` rows. These may differ only in the length of `time_axis`, which has `rate` frames a second.
    Ranks divide the shards of `shard_rows` rows among them, and finished shards are not made again. Work that
    was begun under another `made_by` is refused. Returns the shards that other ranks have yet to write.
    """
    given = _options_among(locals(), "out", "make", "framework")
    given |= {"rate": None if rate is None else str(rate), **ranks_of(rank, world_size)}
    check_framework(framework)
    splits: dict[str, Dataset] = {}

    def make_parts(split: _core.Dataset, first: int, count: int) -> list[Parts]:
        if split.split not in splits:
            splits[split.split] = Dataset.__new__(Dataset)._adopt(split, framework, options)
        values = make(splits[split.split], range(first, first + count))
        if not isinstance(values, Iterable) or isinstance(values, dict):
            raise usage_error(f"make returned {type(values).__name__}", "return an array for each row")
        return [to_parts(value) for value in values]

    job = _core.add_column(path_of(source, "source"), path_of(out, "out"), given)
    return finish(job, progress, make_parts)
