"""The descript-audio-codec package, installed without the dependencies that its models never call."""

import importlib.util
import sys
import warnings
from unittest import mock

# For files, plots, command lines and compiled loops. A result that passed through one would be no tensor.
NEVER_CALLED = [
    "argbind",
    "ffmpy",
    "flatten_dict",
    "importlib_resources",
    "numba",
    "pooch",
    "randomname",
    "torchaudio",
    "rich",
    *(
        f"rich.{name}"
        for name in ["console", "live", "markdown", "padding", "panel", "progress", "rule", "table"]
    ),
]


def import_dac():
    missing = [name for name in NEVER_CALLED if not importlib.util.find_spec(name.partition(".")[0])]
    sys.modules.update({name: mock.MagicMock(name=name) for name in missing})
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            import dac as package

            # librosa imports its parts when they are first used.
            importlib.import_module("librosa.filters").mel(sr=8000, n_fft=64, n_mels=4)
    finally:
        for name in missing:
            del sys.modules[name]
    return package


dac = import_dac()
AudioSignal = sys.modules["audiotools"].AudioSignal
