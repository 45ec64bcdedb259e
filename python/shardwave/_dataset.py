from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from . import _core
from ._arguments import Path, path_of, shows_options
from ._arrays import Framework, check_framework, from_parts
from ._errors import usage_error
from ._jobs import finish
from ._options import OpenOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

Resampler = Literal["auto", "libsamplerate"]


class AudioFormat(NamedTuple):
    """The form of one row's audio as it is stored."""

    sample_rate: int
    channels: int
    frames: int

    @property
    def seconds(self) -> float:
        return self.frames / self.sample_rate


class Dataset:
    """One split of a source, for random access. It may be shared by threads, forked and pickled.

    `dataset[row]` is a dict of the row's fields and columns, and `len(dataset)` counts the rows. The
    keywords are the options for opening a source.
    """

    @shows_options("open")
    def __init__(
        self,
        source: Path,
        *,
        split: str = "train",
        framework: Framework = "numpy",
        **options: Unpack[OpenOptions],
    ) -> None:
        check_framework(framework)
        native = finish(_core.open_dataset(path_of(source, "source"), {**options, "split": split}))
        self._adopt(native, framework, options)

    @classmethod
    def _for_loader(cls, source: Path, options: Any, opening: _core.Opening) -> Dataset:
        """One that checks only its share of the few files that a loader looks at as it starts."""
        own = {name: value for name, value in options.items() if name != "split"}
        native = finish(_core.open_dataset(path_of(source, "source"), options, opening))
        return cls.__new__(cls)._adopt(native, "numpy", cast("OpenOptions", own))

    def _adopt(self, native: _core.Dataset, framework: Framework, options: OpenOptions) -> Dataset:
        self._native = native
        self._framework = framework
        self._options = options
        self._kinds: dict[str, str] = {}
        return self

    @property
    def source(self) -> str:
        """Its path or URL."""
        return self._native.source

    @property
    def format(self) -> str:
        """The kind of source, such as "folder"."""
        return self._native.format

    @property
    def split(self) -> str:
        """The name of this split."""
        return self._native.split

    @property
    def splits(self) -> list[str]:
        """All splits of the source, this one among them."""
        return self._native.splits

    @property
    def columns(self) -> list[str]:
        """The names of its audio, arrays and texts."""
        return self._native.columns

    def __len__(self) -> int:
        return self._native.rows

    def __getitem__(self, row: int) -> dict[str, Any]:
        """The row's fields and columns as they are stored, with "row" and the "sample_rate" of "audio"."""
        row = self._row(row)
        item = self.metas(row) | {name: self.read(row, name) for name in self.columns} | {"row": row}
        if self._kinds.get("audio") == "audio":
            item["sample_rate"] = self.audio_format(row).sample_rate
        return item

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[row] for row in range(len(self)))

    def metas(self, row: int) -> dict[str, Any]:
        """The row's fields, such as its speaker."""
        return self._native.metas(self._row(row))

    def read(
        self,
        row: int,
        column: str = "audio",
        *,
        offset: float | None = None,
        seconds: float | None = None,
        sample_rate: int | None = None,
        channels: int | None = None,
        resampler: Resampler | None = None,
    ) -> Any:
        """One value, or the stretch of it from `offset` seconds on. Audio is float32 (channels, frames)."""
        view = {
            "offset": offset,
            "seconds": seconds,
            "sample_rate": sample_rate,
            "channels": channels,
            "resampler": resampler,
        }
        if self._kind(column) != "text":
            return from_parts(self._native.read_array(self._row(row), column, view), self._framework, column)
        if given := [name for name, value in view.items() if value is not None]:
            raise usage_error(f"the column {column!r} is text", f"leave out {given[0]}")
        return self._native.read_text(self._row(row), column)

    def audio_format(self, row: int, column: str = "audio") -> AudioFormat:
        """The row's sample rate, channels and length, from the index and without decoding."""
        self._kind(column)
        return AudioFormat(*self._native.audio_format(self._row(row), column))

    def summary(self) -> dict[str, Any]:
        """What `shardwave inspect --json` says of this split."""
        whole = finish(_core.summarise(self.source, {**self._options, "split": self.split}))
        return dict(whole["splits"][self.split])

    def __repr__(self) -> str:
        return f"<shardwave.Dataset {self.source!r}, {self.split}: {len(self)} rows of {self.columns}>"

    def __getstate__(self) -> dict[str, Any]:
        """What opens it again, with the attributes of a subclass."""
        return {**vars(self), "_native": (self.source, self.split)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        source, split = state["_native"]
        Dataset.__init__(self, source, split=split, framework=self._framework, **self._options)

    def _kind(self, column: str) -> str:
        """Indexes the column, and gives "audio", "text" or the type of its arrays."""
        if column not in self._kinds:
            self._kinds[column] = finish(self._native.index_column(column))
        return self._kinds[column]

    def _row(self, row: int) -> int:
        row, rows = operator.index(row), self._native.rows
        if not -rows <= row < rows:
            raise IndexError(f"{self.source} has no row {row}; the split {self.split!r} has {rows}")
        return row % rows
