"""The sources of the soak: a folder of FLAC and WAV files, and prepared shards. Both have damaged rows."""

import subprocess

import numpy as np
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
    files = write_clips(parent / "files", 600, 22_050, rng)
    for number, file in enumerate(sorted(files.glob("*.flac"))[::20]):
        size = file.stat().st_size
        if number % 3 == 0:
            overwrite(file, 0, 4096, rng)
        elif number % 3 == 1:
            overwrite(file, size // 2, 4096, rng)
        else:
            file.write_bytes(file.read_bytes()[: size // 2])

    shards = parent / "shards"
    clips = write_clips(parent / "clips", 400, 16_000, rng)
    subprocess.run(["shardwave", "prepare", clips, shards], check=True, capture_output=True)
    largest = max(shards.rglob("*"), key=lambda file: file.stat().st_size)
    for tenth in range(1, 9):
        overwrite(largest, largest.stat().st_size * tenth // 10, 16, rng)
    return files, shards


def bytes_below(*folders):
    return sum(file.stat().st_size for folder in folders for file in folder.rglob("*") if file.is_file())
