"""`verify` of shards against `cat`, from the disk and cached, and `inspect` of a large manifest."""

import argparse
import os
import resource
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from common import SHARDWAVE, machine, medians_in_turn, scratch_folder, shardwave

CLIP_FRAMES = 5 * 48_000


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(command: list[str | Path], evict: list[Path], in_cpu_time: bool = False) -> float:
    for path in evict:
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    clock = cpu_seconds if in_cpu_time else time.perf_counter
    started = clock()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return clock() - started


def write_manifest(path: Path, rows: int, fields: str = "") -> Path:
    path.write_text(f'{{"path": "clip.wav"{fields}}}\n' * rows)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--rows", type=int, default=10_000_000)
    options = parser.parse_args()
    print(machine())
    with scratch_folder() as folder:
        samples = np.random.default_rng(0).integers(-9000, 9000, (CLIP_FRAMES, 2), np.int16)
        soundfile.write(folder / "clip.wav", samples, 48_000)
        clips = write_manifest(folder / "clips.jsonl", round(options.gigabytes * 1e9 / samples.nbytes))
        shardwave("prepare", clips, folder / "shards")
        shards = sorted((folder / "shards").glob("*.shard"))
        commands: dict[str, list[str | Path]] = {
            "cat": ["cat", *shards],
            "verify": [SHARDWAVE, "verify", folder / "shards"],
        }
        for case, evict, in_cpu_time in [("from the disk", shards, False), ("CPU time, cached", [], True)]:
            runs = {name: partial(timed, command, evict, in_cpu_time) for name, command in commands.items()}
            for name, seconds in medians_in_turn(runs, 3).items():
                print(f"{name}, {case}: {options.gigabytes / seconds:.2f} GB/s")

        manifest = write_manifest(folder / "large.jsonl", options.rows, ', "duration": 2')
        shardwave("index", manifest)
        inspect = partial(timed, [SHARDWAVE, "inspect", manifest], [])
        for name, seconds in medians_in_turn({"wall": inspect, "CPU": partial(inspect, True)}, 5).items():
            print(f"inspect of {options.rows} rows, {name}: {1000 * seconds:.0f} ms")


if __name__ == "__main__":
    main()
