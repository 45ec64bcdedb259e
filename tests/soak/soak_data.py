"""The sources of the soak: FLAC and WAV files, the same in Parquet, and shards. All have damaged rows."""

import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile


def write_clips(folder, count, rate, rng):
    folder.mkdir()
    for number in range(count):
        phases = np.arange(int(rate * rng.uniform(2, 6)))[:, None] * rng.uniform(0.02, 0.5, size=2)
        clip = 0.3 * np.sin(phases) + 0.05 * rng.standard_normal(phases.shape)
        soundfile.write(folder / f"{number:04}.{'wav' if number % 3 == 0 else 'flac'}", clip, rate)
    return folder


def overwrite(file, offset, count, rng):
    with file.open("r+b") as stream:
        stream.seek(offset)
        stream.write(rng.bytes(count))


def make_sources(parent, rng):
    """Writes `files`, `files.parquet`, `shards` and the undamaged `noises` into that folder."""
    parent.mkdir()
    files = write_clips(parent / "files", 600, 22_050, rng)
    for number, file in enumerate(sorted(files.glob("*.flac"))[::20]):
        size = file.stat().st_size
        if number % 3 == 0:
            overwrite(file, 0, 4096, rng)
        elif number % 3 == 1:
            overwrite(file, size // 2, 4096, rng)
        else:
            file.write_bytes(file.read_bytes()[: size // 2])

    audio = [{"bytes": file.read_bytes(), "path": file.name} for file in sorted(files.iterdir())]
    pq.write_table(pa.table({"audio": audio}), parent / "files.parquet", row_group_size=20)

    noises = write_clips(parent / "noise-clips", 50, 8000, rng)
    subprocess.run(["shardwave", "prepare", noises, parent / "noises"], check=True, capture_output=True)

    shards = parent / "shards"
    clips = write_clips(parent / "clips", 400, 16_000, rng)
    subprocess.run(["shardwave", "prepare", clips, shards], check=True, capture_output=True)
    largest = max(shards.rglob("*"), key=lambda file: file.stat().st_size)
    for tenth in range(1, 9):
        overwrite(largest, largest.stat().st_size * tenth // 10, 16, rng)
    return parent


def bytes_below(*paths):
    return sum(file.stat().st_size for path in paths for file in (path, *path.rglob("*")) if file.is_file())
