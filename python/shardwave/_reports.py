"""What a Loader tells about itself."""

from __future__ import annotations

from typing import NamedTuple


class PlannedCrop(NamedTuple):
    """`row` is None for the padding of an evaluation."""

    slot: int
    source: int
    row: int | None
    start_s: float


class CacheSizes(NamedTuple):
    """Values of `cache_limit` that hold the batches in the making, and all that this node reads."""

    least: int
    whole_share: int


class Timings(NamedTuple):
    """Totals since the loader was made. Times are summed over threads; `wait_s` is the caller's."""

    batches: int
    rows: int
    substitutions: int
    source_bytes: int
    fetch_s: float
    read_s: float
    decode_s: float
    augment_s: float
    convert_s: float
    wait_s: float
    threads: int
    # The parts of `augment_s`, with the name of each transform.
    transform_s: list[tuple[str, float]]
