"""Writes the data that scripts/check-installs runs its jobs on."""

import sys
from pathlib import Path

import h5py
import numpy as np
import soundfile

folder = Path(sys.argv[1])
rng = np.random.default_rng(0)
(folder / "songs").mkdir()
for number, suffix in enumerate(["wav", "flac", "mp3", "ogg"] * 4):
    soundfile.write(folder / f"songs/{number:02}.{suffix}", rng.uniform(-0.3, 0.3, 16_000), 16_000)
with h5py.File(folder / "traces.h5", "w") as file:
    file.create_dataset("data", data=rng.standard_normal((8, 3, 100), np.float32), compression="gzip")
