"""Rows per second of `shardwave bench` against h5py, on float32 rows of (3, 6000) in a random order.

The files are in the page cache. Run it as `.deps/venv/bin/python scripts/bench/hdf5.py` after `scripts/test`.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from common import machine, medians_in_turn, scratch_folder, shardwave

ROW_SHAPE = (3, 6000)
LAYOUTS: dict[str, dict[str, Any]] = {
    "contiguous": {},
    "gzip and shuffle": {"chunks": (1, *ROW_SHAPE), "compression": "gzip", "shuffle": True},
}


def write_traces(path: Path, rows: int, layout: dict[str, Any]) -> None:
    """Random walks in whole counts, which compress about as well as a seismometer's output."""
    steps = np.random.default_rng(0).normal(scale=30, size=(rows, *ROW_SHAPE))
    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=steps.cumsum(axis=-1).round().astype("f4"), **layout)


def require_same_values(path: Path) -> None:
    saved = path.with_suffix(".npy")
    with h5py.File(path) as file:
        row = len(file["data"]) - 1
        shardwave("show", path, "--row", row, "-o", saved)
        if not np.array_equal(np.load(saved), file["data"][row]):
            sys.exit("the two readers' values differ")


def peer_rate(path: Path, threads: int, duration_s: float) -> float:
    with h5py.File(path) as file, ThreadPoolExecutor(threads) as pool:
        array = file["data"]
        orders = [np.random.default_rng(seed).permutation(len(array)).tolist() for seed in range(threads)]
        started = time.perf_counter()

        def read(order: list[int]) -> int:
            count = 0
            while time.perf_counter() - started < duration_s:
                array[order[count % len(order)]]
                count += 1
            return count

        return sum(pool.map(read, orders)) / (time.perf_counter() - started)


def own_rate(path: Path, threads: int, duration_s: float) -> float:
    return float(shardwave("bench", path, "--threads", threads, "--duration", duration_s)["rows_per_second"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000, help="how many rows of 72 kB to make")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--duration", type=float, default=1, help="seconds that each turn lasts")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    print(f"Medians of {options.rounds} rounds on {machine()}")
    for name, layout in LAYOUTS.items():
        with scratch_folder() as scratch:
            path = scratch / "traces.h5"
            write_traces(path, options.rows, layout)
            require_same_values(path)
            contenders = {
                f"{reader}, threads={threads}": partial(rate, path, threads, options.duration)
                for reader, rate in [("h5py", peer_rate), ("shardwave", own_rate)]
                for threads in options.threads
            }
            rates = medians_in_turn(contenders, options.rounds)
        best_peer = max(rate for reader, rate in rates.items() if reader.startswith("h5py"))
        for reader, rate in rates.items():
            print(f"{name:<18}{reader:<24}{rate:>8.0f} rows/s{rate / best_peer:>8.2f}x")


if __name__ == "__main__":
    main()
