"""Rows per second from a file per row, on one thread, against numpy.load and torch.load.

The files are in the page cache and are taken in random order. Run it as
`.deps/venv/bin/python scripts/bench/array_files.py` after `scripts/test`.
"""

import argparse
import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from common import machine, medians_in_turn, scratch_folder, shardwave


def save_latents(file: Path) -> None:
    """A VAE posterior in Fortran order, and a caption's features."""
    rng = np.random.default_rng(0)
    mean, std = rng.random((2, 20, 312), np.float32)
    np.savez(file, mean=mean.T, std=std.T, tokens=rng.random((77, 1024), np.float32))


def load_latents(file: Path) -> object:
    with np.load(file) as members:
        return [np.ascontiguousarray(members[name]) for name in members]


def save_codes(file: Path) -> None:
    torch.save(torch.randint(1024, (8, 1125)), file)


def time_python(files: list[Path], load: Callable[[Path], object], seconds: float) -> float:
    rows = 0
    start = time.perf_counter()
    while time.perf_counter() - start < seconds:
        load(random.choice(files))
        rows += 1
    return rows / (time.perf_counter() - start)


def time_shardwave(folder: Path, seconds: float) -> float:
    return float(shardwave("bench", folder, "--threads", 1, "--duration", seconds)["rows_per_second"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    layouts: dict[str, tuple[Callable[[Path], None], Callable[[Path], object]]] = {
        "npz": (save_latents, load_latents),
        "pt": (save_codes, partial(torch.load, weights_only=True)),
    }
    print(f"One thread, on {machine()}")
    for suffix, (save, load) in layouts.items():
        with scratch_folder() as scratch:
            (scratch / "rows").mkdir()
            files = [scratch / f"rows/{row}.{suffix}" for row in range(options.files)]
            for file in files:
                save(file)
            contenders = {
                "Python": partial(time_python, files, load, options.seconds),
                "shardwave": partial(time_shardwave, scratch / "rows", options.seconds),
            }
            python, ours = medians_in_turn(contenders, options.rounds).values()
        print(f".{suffix}: {ours:.0f} rows/s against Python's {python:.0f}, {ours / python:.1f} times")


if __name__ == "__main__":
    main()
