"""Crops per second of `shardwave bench` against a PyTorch DataLoader with soundfile and soxr.

Both draw random 1 s stereo crops from the same 44.1 kHz WAV files, in the page cache, and deliver batches of
float32 at 48 kHz. Run it as `.deps/venv/bin/python scripts/bench/loader.py` after `scripts/test`.
"""

import argparse
import random
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from common import CPUS, machine, medians_in_turn, scratch_folder, shardwave
from torch.utils.data import DataLoader, IterableDataset

SOURCE_HZ = 44_100
TARGET_HZ = 48_000
BATCH_SIZE = 16


def read_crop(file: Path, start: int) -> torch.Tensor:
    samples, _ = soundfile.read(file, start=start, frames=SOURCE_HZ, dtype="float32")
    return torch.from_numpy(soxr.resample(samples, SOURCE_HZ, TARGET_HZ, quality="HQ").T)


class Crops(IterableDataset[torch.Tensor]):
    """Endless and with the lengths known ahead, so that the peer pays for neither epochs nor headers."""

    def __init__(self, files: list[Path]) -> None:
        self.files = [(file, soundfile.info(file).frames) for file in files]

    def __iter__(self) -> Iterator[torch.Tensor]:
        while True:
            file, frames = random.choice(self.files)
            yield read_crop(file, random.randrange(frames - SOURCE_HZ + 1))


def write_songs(folder: Path, count: int) -> list[Path]:
    """Thirty seconds of chords each. The cost of PCM does not depend on what it holds."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    seconds = np.arange(30 * SOURCE_HZ)[:, None] / SOURCE_HZ
    chords = sum(0.1 * np.sin(2 * np.pi * hz * seconds) for hz in rng.uniform(50, 16_000, (8, 2)))
    files = [folder / f"{song:04}.wav" for song in range(count)]
    for file in files:
        soundfile.write(file, np.roll(chords, rng.integers(SOURCE_HZ), axis=0), SOURCE_HZ, "PCM_16")
    return files


def require_same_samples(file: Path, scratch: Path) -> None:
    """Away from the edges, where the peer lacks the neighbouring samples."""
    saved = scratch / "crop.npy"
    shardwave("show", file, "--row=0", "--offset=2", "--seconds=1", "--sample-rate", TARGET_HZ, "-o", saved)
    gap = np.abs(np.load(saved) - read_crop(file, 2 * SOURCE_HZ).numpy())[:, 500:-500].max()
    if gap > 1e-3:
        sys.exit(f"the two loaders' samples differ by {gap}")


def peer_rate(crops: Crops, workers: int, duration_s: float) -> float:
    batches = iter(DataLoader(crops, batch_size=BATCH_SIZE, num_workers=workers))
    for _ in range(8 + 4 * workers):
        next(batches)
    count, started = 0, time.perf_counter()
    while time.perf_counter() - started < duration_s:
        count += len(next(batches))
    return count / (time.perf_counter() - started)


def own_rate(folder: Path, duration_s: float) -> float:
    crops = ["--seconds=1", "--channels=2", "--sample-rate", TARGET_HZ, "--batch-size", BATCH_SIZE]
    return float(shardwave("bench", folder, *crops, "--duration", duration_s)["crops_per_second"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=200, help="how many files of 5 MB to make")
    parser.add_argument("--duration", type=float, default=3, help="seconds that each turn lasts")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)

    with scratch_folder() as scratch:
        files = write_songs(scratch / "songs", options.files)
        require_same_samples(files[0], scratch)
        crops = Crops(files)
        peers = {
            f"DataLoader, num_workers={workers}": partial(peer_rate, crops, workers, options.duration)
            for workers in sorted({0, max(1, CPUS // 2), CPUS, CPUS + 1, 2 * CPUS})
        }
        own = partial(own_rate, scratch / "songs", options.duration)
        rates = medians_in_turn({**peers, "shardwave bench": own}, options.rounds)

    best_peer = max(rates[name] for name in peers)
    print(f"Medians of {options.rounds} rounds on {machine()}")
    for name, rate in rates.items():
        print(f"{name:<28}{rate:>8.0f} crops/s{rate / best_peer:>8.2f}x")
    if rates["shardwave bench"] < 2 * best_peer:
        sys.exit("shardwave is not twice as fast as the best peer")


if __name__ == "__main__":
    main()
