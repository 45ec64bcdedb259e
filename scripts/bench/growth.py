"""Time and private memory as data grows tenfold: in rows for each format, and in length for each transform.

Each figure is from a fresh process with default options. Run it as
`.deps/venv/bin/python scripts/bench/growth.py` after `scripts/test`.
"""

import argparse
import multiprocessing
import re
import shutil
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from common import BUILD, machine, scratch_folder
from growth_data import FORMATS, RATE_HZ

sys.path.insert(0, str(BUILD / "python"))
import shardwave
from shardwave import transforms as T

CROPS = 256


def add_squares(row: dict[str, Any]) -> dict[str, Any]:
    return {"squares": row["audio"] ** 2}


TRANSFORMS: dict[str, Callable[[Path], dict[str, Any]]] = {
    "Noise": lambda _: {"transforms": [T.Noise(probability=1)]},
    "Reverb": lambda folder: {"transforms": [T.Reverb(folder / "room.wav", probability=1)]},
    "Remix": lambda _: {"transforms": [T.Remix()], "files": {"other": "{path}"}},
    "Mel": lambda _: {"transforms": [T.Mel()]},
    "Mel and SpecAugment": lambda _: {"transforms": [T.Mel(), T.SpecAugment()]},
    "Copy": lambda _: {"transforms": [T.Copy()]},
    "Map": lambda _: {"transforms": [T.Map(add_squares)]},
    "Two views": lambda _: {"views": 2},
}


def private_mb() -> float:
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def read_every_row(source: Path, options: dict[str, Any], rows: int) -> None:
    if source.suffix == ".gz":
        shardwave.prepare(source, source := source.with_name("prepared"))
    loader = shardwave.Loader(source, batch_size=50, **options)
    assert len({int(row) for batch in loader for row in batch["row"]}) == rows


def transform_crops(name: str, folder: Path, seconds: float) -> None:
    loader = shardwave.Loader(folder / "songs", batch_size=4, seconds=seconds, **TRANSFORMS[name](folder))
    for _ in range(CROPS // 4):
        loader.next_endless()


def seconds_and_peak_mb(work: Callable[..., None], *arguments: Any) -> tuple[float, float]:
    readings = [private_mb()]

    def watch() -> None:
        while True:
            readings.append(private_mb())
            time.sleep(0.005)

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started, max(readings) - readings[0]


def measure(work: Callable[..., None], *arguments: Any) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(seconds_and_peak_mb, work, *arguments).result()


def print_row(name: str, small: tuple[float, float], large: tuple[float, float]) -> None:
    times = f"{small[0]:.2f} | {large[0]:.2f} | {large[0] / small[0]:.1f}"
    print(f"| {name} | {times} | {small[1]:.0f} | {large[1]:.0f} |", flush=True)


def measure_format(name: str, folder: Path, rows: int) -> tuple[float, float]:
    folder.mkdir()
    figures = measure(read_every_row, *FORMATS[name](folder, rows), rows)
    shutil.rmtree(folder)
    return figures


def write_songs(folder: Path, seconds: float) -> None:
    rng = np.random.default_rng(0)
    (folder / "songs").mkdir()
    for number in range(8):
        soundfile.write(folder / f"songs/{number}.wav", rng.normal(0, 0.1, int(seconds * RATE_HZ)), RATE_HZ)
    decay = np.exp(-8 * np.arange(RATE_HZ) / RATE_HZ)
    soundfile.write(folder / "room.wav", rng.normal(0, 0.1, RATE_HZ) * decay, RATE_HZ)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="a multiple of 100")
    parser.add_argument("--seconds", type=float, default=10, help="of a crop")
    options = parser.parse_args()
    print(f"On {machine()}: seconds at 1x and 10x, their ratio, and private MB at 1x and 10x")
    with scratch_folder() as scratch:
        for number, name in enumerate(FORMATS):
            sizes = (options.rows, 10 * options.rows)
            print_row(name, *(measure_format(name, scratch / f"{number}-{rows}", rows) for rows in sizes))
        lengths = (options.seconds, 10 * options.seconds)
        write_songs(scratch, 1.2 * lengths[1])
        for name in TRANSFORMS:
            print_row(name, *(measure(transform_crops, name, scratch, seconds) for seconds in lengths))


if __name__ == "__main__":
    main()
