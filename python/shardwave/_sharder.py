"""Moving data: prepare, stage and add_column. After Ctrl-C, a kill or a fault, call them again."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _core
from ._arguments import Path, path_of, ranks_of, shows_options
from ._arrays import Framework, Parts, check_framework, to_parts
from ._dataset import Dataset
from ._errors import usage_error
from ._jobs import Progress, finish, logger
from ._options import OpenOptions, PrepareOptions, StageOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


class PreparedSplit(NamedTuple):
    """The size of one split that `prepare` wrote."""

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
    """Which share the folder holds, and whether it was there already."""

    splits: dict[str, StagedSplit]
    node_rank: int
    nodes: int
    was_reused: bool


@shows_options("prepare", "open")
def prepare(
    source: Path,
    out: Path,
    *,
    split: str | None = None,
    task: tuple[int, int] | None = None,
    threads: int | None = None,
    progress: Callable[[Progress], object] | None = None,
    **options: Unpack[PrepareOptions],
) -> PrepareResult:
    """Packs a source into checksummed shards, as `shardwave prepare` does; see docs/prepare.md.

    With `task=(k, n)`, or in a SLURM array, it writes only that share.
    """
    given = {**options, "split": split, "threads": threads}
    result = finish(_core.prepare(path_of(source, "source"), path_of(out, "out"), given, task), progress)
    prepared = PrepareResult({name: PreparedSplit(*split) for name, split in result[0].items()}, *result[1:])
    if prepared.clipped_samples:
        logger.warning(
            "%s: %d samples were clipped, which the default encoding would keep",
            out,
            prepared.clipped_samples,
        )
    return prepared


@shows_options("stage", "open", without="split")
def stage(
    source: Path,
    folder: Path,
    *,
    progress: Callable[[Progress], object] | None = None,
    **options: Unpack[StageOptions],
) -> StageResult:
    """Copies this node's share into `folder`, as `shardwave stage` does; see docs/stage.md.

    All ranks may call it: one on each node copies, and the others wait for it.
    """
    result = finish(_core.stage(path_of(source, "source"), path_of(folder, "folder"), {**options}), progress)
    return StageResult({name: StagedSplit(*split) for name, split in result[0].items()}, *result[1:])


@shows_options("open", without="split")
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

    Args:
        make: Is called as `make(dataset, rows)` on the caller's thread, and gives an array or a tensor on
            any device for each row.
        made_by: Is recorded. Work that was begun or finished under another is refused. Without it, a
            finished column is refused if `make` now gives clearly other values for its first rows.
        rate: The frames a second, like 50 or "44100/2048". With it, a loader crops the column at the same
            times as the audio.
        time_axis: The only axis in whose length the rows may differ.
        batch_rows: The most rows in one call of `make`.
        shard_rows: The rows of a shard, which is the unit that ranks divide and that a second run skips.
            Lower it if a small dataset leaves ranks idle.
        rank: By default it is found as a loader's is, or else it is the task of a SLURM array.
        world_size: Pass 1 to do all the work on one rank of many.
        framework: That of the dataset which `make` gets.
        progress: Gets the progress in place of the logger.

    Returns:
        The number of shards that other ranks have yet to write. The last rank to finish publishes the
            dataset, so put a barrier before its first use.
    """
    given = {**options, "name": name, "made_by": made_by, "rate": None if rate is None else str(rate)}
    given |= {"time_axis": time_axis, "batch_rows": batch_rows, "shard_rows": shard_rows}
    given |= ranks_of(rank, world_size)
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
