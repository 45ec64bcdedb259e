"""What a Loader does to each crop, on its own threads. docs/transforms.md has their settings.

A setting that is left out, or None, has its default there. A range is two numbers, or one for both.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from . import _code_identity, _core
from ._arguments import Names, Path, list_of, path_of
from ._dataset import Dataset
from ._errors import usage_error
from ._sources import Source

__all__ = ["Copy", "Map", "Mel", "Noise", "Remix", "Reverb", "SpecAugment", "Transform"]

_Range = float | tuple[float, float]
_Rows = Path | Dataset | Source


class Transform:
    """A value, which several loaders may share."""

    def __init__(self, name: str, **settings: Any) -> None:
        self._name = name
        self._settings = {key: value for key, value in settings.items() if value is not None}
        if not isinstance(self, Map):
            _core.check_transform(self.spec())

    def spec(self) -> dict[str, Any]:
        """As a trainer's config has it."""
        return {self._name: dict(self._settings)}

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in self._settings.items())
        return f"{type(self).__name__}({settings})"


def _source_spec(given: _Rows | None, where: Names) -> dict[str, Any] | None:
    if given is None:
        if where:
            raise usage_error("where needs a source", "name one, which may be the loader's own")
        return None
    source = given if isinstance(given, Source) else Source(given)
    rows = source.dataset
    spec = (
        {"source": rows.source, "split": rows.split, **rows._options}
        if isinstance(rows, Dataset)
        else {"source": path_of(rows, "a transform's source"), **source.options}
    )
    return spec | {"where": list_of(source.where) + list_of(where), "weight": source.weight}


class Noise(Transform):
    """Adds clips from `source` at `snr_db` below the crop's mean energy. Without one, it adds other rows."""

    def __init__(
        self,
        source: _Rows | None = None,
        snr_db: _Range | None = None,
        *,
        probability: float | None = None,
        count: int | tuple[int, int] | None = None,
        repeat: bool | None = None,
        where: Names = (),
        column: str | None = None,
    ) -> None:
        super().__init__(
            "noise",
            source=_source_spec(source, where),
            snr_db=snr_db,
            probability=probability,
            count=count,
            repeat=repeat,
            column=column,
        )


class Reverb(Transform):
    """Convolves with an impulse response from `source`. The crop keeps its timing, length and energy."""

    def __init__(
        self,
        source: _Rows,
        *,
        probability: float | None = None,
        max_seconds: float | None = None,
        where: Names = (),
        column: str | None = None,
    ) -> None:
        super().__init__(
            "reverb",
            source=_source_spec(source, where),
            probability=probability,
            max_seconds=max_seconds,
            column=column,
        )


class Remix(Transform):
    """Takes each stem but the first from another row, scales and flips them, and sums the mixture anew."""

    def __init__(
        self,
        stems: Names | None = None,
        *,
        mixture: str | None = None,
        probability: float | None = None,
        scale: _Range | None = None,
        flip_signs: bool | None = None,
        swap_channels: bool | None = None,
    ) -> None:
        super().__init__(
            "remix",
            stems=stems,
            mixture=mixture,
            probability=probability,
            scale=scale,
            flip_signs=flip_signs,
            swap_channels=swap_channels,
        )


class Copy(Transform):
    """Keeps `column` as it is at this point under the name `to`, such as a clean target."""

    def __init__(self, column: str | None = None, to: str | None = None) -> None:
        super().__init__("copy", column=column, to=to)


class Mel(Transform):
    """Adds log-mel features as (bands, frames), as the preset's own package makes them.

    `switches` change any of its settings, such as `bands`, `hop` or `sample_rate`.
    """

    def __init__(
        self,
        preset: Literal["kaldi", "whisper", "nemo", "hifigan", "vocos"] = "kaldi",
        *,
        column: str | None = None,
        to: str | None = None,
        **switches: float | str,
    ) -> None:
        super().__init__("mel", preset=preset, column=column, to=to, **switches)


class SpecAugment(Transform):
    """Masks runs of bands and of frames in features."""

    def __init__(
        self,
        column: str | None = None,
        *,
        probability: float | None = None,
        band_masks: int | None = None,
        max_bands: int | None = None,
        frame_masks: int | None = None,
        max_frames: int | None = None,
        max_share: float | None = None,
        fill: float | None = None,
    ) -> None:
        super().__init__(
            "spec_augment",
            column=column,
            probability=probability,
            band_masks=band_masks,
            max_bands=max_bands,
            frame_masks=frame_masks,
            max_frames=max_frames,
            max_share=max_share,
            fill=fill,
        )


class Map(Transform):
    """Runs `function(row, rng)` on each crop, in worker processes. It returns columns, or None to reject it.

    Arrays that it adds are padded along `time_axis` to `pad_to[name]`, or else to the batch's longest, with
    `padding[name]`: by default 0, and -100 for "labels". An evaluation leaves it out if it is `random`. With
    `processes=0` it runs on a thread of this process. States record its `version`, or a hash of its code.
    """

    def __init__(
        self,
        function: Callable[..., Mapping[str, Any] | None],
        *,
        random: bool = False,
        padding: Mapping[str, float] | None = None,
        pad_to: Mapping[str, int] | None = None,
        time_axis: Literal[0, -1] = -1,
        processes: int | None = None,
        version: str | None = None,
    ) -> None:
        if not callable(function):
            raise usage_error(
                f"Map cannot run a {type(function).__name__}", "pass a function of a row and a generator"
            )
        self.function, self.random, self.time_axis, self.processes = (
            function,
            bool(random),
            time_axis,
            processes,
        )
        self.name = _code_identity.name_of(function)
        self.padding = _numbers_by_name("padding", padding, float, math.isfinite)
        self.pad_to = _numbers_by_name("pad_to", pad_to, int, lambda value: value > 0)
        if time_axis not in (0, -1):
            raise usage_error(f"time_axis cannot be {time_axis!r}", "give 0 or -1")
        if processes is not None and (not isinstance(processes, int) or not 0 <= processes <= 4096):
            raise usage_error(f"processes cannot be {processes!r}", "give a whole number from 0 to 4096")
        self._takes_generator = _takes_generator(function)
        super().__init__(
            "map",
            function=self.name,
            version=_code_identity.version_of(function) if version is None else str(version),
            random=self.random,
            padding=self.padding,
            pad_to=self.pad_to,
            time_axis=time_axis,
        )

    def call(self, row: dict[str, Any], rng: np.random.Generator) -> Mapping[str, Any] | None:
        return self.function(row, rng) if self._takes_generator else self.function(row)


def _numbers_by_name(name: str, given: Any, kind: type, is_allowed: Callable[[Any], bool]) -> dict[str, Any]:
    try:
        numbers = {str(key): kind(value) for key, value in dict({} if given is None else given).items()}
        if all(map(is_allowed, numbers.values())):
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    raise usage_error(f"{name} cannot be {given!r}", 'give a number for each column, like {"labels": 448}')


def _takes_generator(function: Callable[..., Any]) -> bool:
    """A function of the row alone will do too, as for datasets.map."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return True
    positional = [one for one in parameters if one.kind not in (one.KEYWORD_ONLY, one.VAR_KEYWORD)]
    return len(positional) > 1 and (
        positional[1].default is inspect.Parameter.empty or positional[1].name == "rng"
    )
