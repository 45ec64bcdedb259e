"""Indexing WebDataset tars with `shardwave inspect`, against Python's tarfile, json and soundfile.

Both learn each sample's place, fields and length from the same tars, in the page cache. Python gets a process
for each core. Run it as `.deps/venv/bin/python scripts/bench/tars.py` after `scripts/test`.
"""

import argparse
import io
import json
import os
import shutil
import tarfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from common import CPUS, machine, medians_in_turn, scratch_folder, shardwave

RATE_HZ = 16_000
CLIP_FRAMES = 4000


def write_tar(file: Path, samples: int) -> None:
    clip = io.BytesIO()
    soundfile.write(clip, np.zeros(CLIP_FRAMES), RATE_HZ, format="WAV")
    with tarfile.open(file, "w") as tar:
        for sample in range(samples):
            fields = {"text": f"utterance number {sample}", "speaker": sample % 97, "language": "en"}
            for suffix, content in [("wav", clip.getvalue()), ("json", json.dumps(fields).encode())]:
                member = tarfile.TarInfo(f"{sample:08}.{suffix}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))


def count_frames(file: Path) -> int:
    frames = 0
    with tarfile.open(file) as tar:
        for member in tar:
            content = tar.extractfile(member)
            assert content is not None
            if member.name.endswith(".json"):
                json.load(content)
            else:
                frames += soundfile.info(content).frames
    return frames


def time_python(files: list[Path], rows: int) -> float:
    start = time.perf_counter()
    with ProcessPoolExecutor(CPUS) as pool:
        assert sum(pool.map(count_frames, files)) == rows * CLIP_FRAMES
    return time.perf_counter() - start


def time_shardwave(pattern: Path, rows: int, *, keep_index: bool) -> float:
    if not keep_index:
        shutil.rmtree(os.environ["SHARDWAVE_INDEX_DIR"], ignore_errors=True)
    start = time.perf_counter()
    split = shardwave("inspect", pattern)["splits"]["train"]
    assert round(split["columns"]["audio"]["seconds"] * RATE_HZ) == rows * CLIP_FRAMES
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tars", type=int, default=20)
    parser.add_argument("--samples", type=int, default=2000, help="in each tar")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rows = options.tars * options.samples
    with scratch_folder() as scratch:
        files = [scratch / f"{number:05}.tar" for number in range(options.tars)]
        write_tar(files[0], options.samples)
        for file in files[1:]:
            shutil.copy(files[0], file)
        ours = partial(time_shardwave, scratch / "*.tar", rows)
        contenders = {
            "Python": partial(time_python, files, rows),
            "first open": partial(ours, keep_index=False),
            "reopen": partial(ours, keep_index=True),
        }
        seconds = medians_in_turn(contenders, options.rounds)
    print(f"{rows} samples in {options.tars} tars, on {machine()}")
    for name, taken in seconds.items():
        print(f"{name}: {taken:.3f} s, {seconds['Python'] / taken:.1f} times Python's speed")


if __name__ == "__main__":
    main()
