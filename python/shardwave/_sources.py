"""The forms in which a Loader takes its data."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import _core
from ._arguments import Names, Path, list_of
from ._dataset import Dataset
from ._errors import UsageError, usage_error

_CONDITION_ON_SPLIT = re.compile(r"\s*(\w*split\w*|subset|partition|set)\s*[=!]", re.IGNORECASE)


@dataclass(frozen=True, init=False)
class Source:
    """One dataset of a mixture, with its share of the draws, and conditions and options for it alone.

    If no source has a weight, each row of all of them comes once in an epoch. Otherwise None means 1.
    """

    dataset: Dataset | Path
    weight: float | None
    where: Names
    options: dict[str, Any] = field(default_factory=dict, hash=False)

    def __init__(
        self, dataset: Dataset | Path, weight: float | None = None, where: Names = (), **options: Any
    ) -> None:
        own = options.pop("options", {}) | options  # As dataclasses.replace() passes them.
        if own and isinstance(dataset, Dataset):
            raise usage_error(f"{min(own)} cannot change a Dataset that is open", "pass it to Dataset")
        vars(self).update(dataset=dataset, weight=weight, where=where, options=own)


Sources = (
    Dataset
    | Path
    | Source
    | Mapping[str, float]
    | Mapping[Path | Dataset, float]
    | Sequence[Source | Dataset | Path]
)


def open_sources(
    given: Sources, opening: dict[str, Any], where: Names
) -> list[tuple[Dataset, float | None, list[str]]]:
    """`opening` has the options for those that are given as paths."""
    split = opening.pop("split", "train")
    if isinstance(given, Mapping):
        sources = [Source(dataset, weight) for dataset, weight in given.items()]
    elif isinstance(given, Sequence) and not isinstance(given, str | bytes):
        sources = [item if isinstance(item, Source) else Source(item) for item in given]
    else:
        sources = [given if isinstance(given, Source) else Source(given)]
    if not sources:
        raise usage_error("the mixture is empty", "name a source")

    shared = _core.Opening(len(sources))

    def opened_from(source: Source) -> Dataset:
        if isinstance(source.dataset, Dataset):
            return source.dataset
        options = {"split": split} | opening | source.options
        if options["split"] == "train" and any(
            map(_CONDITION_ON_SPLIT.match, list_of(where) + list_of(source.where))
        ):
            # In a manifest, such a condition chooses among all of the rows.
            with contextlib.suppress(UsageError):
                whole = Dataset._for_loader(source.dataset, options | {"split": "all"}, shared)
                if not whole._native.joins_splits:
                    return whole
        return Dataset._for_loader(source.dataset, options, shared)

    opened = [opened_from(source) for source in sources]
    if all(isinstance(source.dataset, Dataset) for source in sources):
        idle = [*opening, *("split" for dataset in opened if split not in ("train", dataset.split))]
        if idle:
            raise usage_error(f"{min(idle)} cannot change a Dataset that is open", "pass it to Dataset")
    return [
        (dataset, None if source.weight is None else float(source.weight), list_of(source.where))
        for dataset, source in zip(opened, sources, strict=True)
    ]
