"""The forms in which a Loader takes its data."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ._arguments import Names, Path, list_of
from ._dataset import Dataset, ReadingOptions
from ._errors import UsageError, usage_error

_CONDITION_ON_SPLIT = re.compile(r"\s*(\w*split\w*|subset|partition|set)\s*[=!]", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """One dataset of a mixture, with its share of the draws and conditions for it alone.

    If no source has a weight, each row of all of them comes once in an epoch. Otherwise None means 1.
    """

    dataset: Dataset | Path
    weight: float | None = None
    where: Names = ()


Sources = (
    Dataset
    | Path
    | Source
    | Mapping[str, float]
    | Mapping[Path | Dataset, float]
    | Sequence[Source | Dataset | Path]
)


def open_sources(
    given: Sources, split: str, root: Path | None, reading: ReadingOptions, where: Names
) -> list[tuple[Dataset, float, list[str]]]:
    """`split`, `root` and `reading` are for those given as paths."""
    if unknown := sorted(reading.keys() - ReadingOptions.__optional_keys__):
        raise TypeError(f"Loader got an unexpected keyword argument {unknown[0]!r}")
    if isinstance(given, Mapping):
        sources = [Source(dataset, weight) for dataset, weight in given.items()]
    elif isinstance(given, Sequence) and not isinstance(given, str | bytes):
        sources = [item if isinstance(item, Source) else Source(item) for item in given]
    else:
        sources = [given if isinstance(given, Source) else Source(given)]
    if not sources:
        raise usage_error("the mixture is empty", "name a source")

    def open_path(path: Path, conditions: list[str]) -> Dataset:
        if split == "train" and any(map(_CONDITION_ON_SPLIT.match, conditions)):
            # In a manifest, such a condition chooses among all of the rows.
            with contextlib.suppress(UsageError):
                whole = Dataset(path, split="all", root=root, **reading)
                if whole.format != "hdf5":
                    return whole
        return Dataset(path, split=split, root=root, **reading)

    opened = [
        source.dataset
        if isinstance(source.dataset, Dataset)
        else open_path(source.dataset, [*list_of(where), *list_of(source.where)])
        for source in sources
    ]
    has_paths = any(not isinstance(source.dataset, Dataset) for source in sources)
    if not has_paths and (root is not None or any(split not in ("train", one.split) for one in opened)):
        raise usage_error("split and root cannot change a Dataset that is open", "pass them to Dataset")
    if not has_paths and reading:
        raise usage_error(f"{min(reading)} cannot change a Dataset that is open", "pass it to Dataset")
    return [
        (dataset, weight, list_of(source.where))
        for dataset, weight, source in zip(opened, _weights_of(sources), sources, strict=True)
    ]


def _weights_of(sources: Sequence[Source]) -> list[float]:
    """The native loader takes NaN for all sources to mean that none has a weight."""
    if all(source.weight is None for source in sources):
        return [math.nan] * len(sources)
    weights = [1.0 if source.weight is None else float(source.weight) for source in sources]
    if any(math.isnan(weight) for weight in weights):
        raise usage_error("the weights cannot be nan", "give numbers from 0 up, and one above it")
    return weights
