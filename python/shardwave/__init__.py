"""Exact, resumable batches of audio and features, from the files you already have."""

import importlib
from typing import TYPE_CHECKING

from . import _core, transforms
from ._batch import BadRow, Batch
from ._dataset import AudioFormat, Dataset
from ._errors import DataError, Error, IoError, UsageError
from ._jobs import Progress
from ._loader import Loader
from ._options import OpenOptions
from ._reports import CacheSizes, PlannedCrop, Timings
from ._sharder import PreparedSplit, PrepareResult, StagedSplit, StageResult, add_column, prepare, stage
from ._sources import Source

__version__: str = _core.version

__all__ = [
    "AudioFormat",
    "BadRow",
    "Batch",
    "CacheSizes",
    "DataError",
    "Dataset",
    "Error",
    "IoError",
    "Loader",
    "OpenOptions",
    "PlannedCrop",
    "PrepareResult",
    "PreparedSplit",
    "Progress",
    "Source",
    "StageResult",
    "StagedSplit",
    "Timings",
    "UsageError",
    "add_column",
    "prepare",
    "stage",
    "transforms",
]

# Tracebacks then show the public names.
for _error in (Error, DataError, IoError, UsageError):
    _error.__module__ = __name__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The modules that need a framework are imported on their first use."""
        if name in ("lightning", "transformers"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
