"""Exact, resumable batches of audio and features, from the files you already have."""

from . import _core, transforms
from ._batch import BadRow, Batch
from ._dataset import AudioFormat, Dataset
from ._errors import DataError, Error, IoError, UsageError
from ._jobs import Progress
from ._loader import CacheSizes, Loader, PlannedCrop, Timings
from ._options import OpenOptions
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
