"""Usage: PYTHONPATH=build/python python tests/soak/kills.py [--kills 10000] [--seed N]

Two processes share a job: they index sources, read through a cache, or write a dataset. One of them is
killed at a random moment and started again, until both have finished. Neither may fail or see a wrong
sample, and what they leave must hold every row and no trace of the kills.
"""

import argparse
import itertools
import json
import os
import select
import shutil
import signal
import sys
import tarfile
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

import shardwave

ROWS, RATE_HZ = 24, 8000
CLIPS = [np.random.default_rng(row).integers(-9000, 9000, 3000 + 1500 * row, np.int16) for row in range(ROWS)]
SOURCES = ["clips", "clips.jsonl", "clips.tar", "clips.parquet"]
HANG_S, MOST_KILLS_IN_A_JOB = 120, 50


def write_sources():
    Path("clips").mkdir()
    files = [Path(f"clips/{row:02}.flac") for row in range(ROWS)]
    for file, clip in zip(files, CLIPS, strict=True):
        soundfile.write(file, clip, RATE_HZ)
    Path("clips.jsonl").write_text("".join(json.dumps({"path": str(file)}) + "\n" for file in files))
    for name, mode in (("clips.tar", "w"), ("clips.tar.gz", "w:gz")):
        with tarfile.open(name, mode) as tar:
            for file in files:
                tar.add(file)
    audio = [{"bytes": file.read_bytes(), "path": file.name} for file in files]
    pq.write_table(pa.table({"audio": audio}), "clips.parquet", row_group_size=5)


def check_rows(source, column="audio", scale=32768):
    dataset = shardwave.Dataset(source)
    assert len(dataset) == ROWS
    for row, clip in enumerate(CLIPS):
        assert np.array_equal(dataset.read(row, column).ravel() * scale, clip), f"row {row} of {source}"


def index(_task=0):
    for source in SOURCES:
        check_rows(source)


def read_through_cache(task=0):
    """The cache holds only a part of the rows, so pages are evicted all the time."""
    options = {"batch_size": 1, "seconds": 0.25, "prefetch_batches": 1, "seed": task}
    with shardwave.Loader(SOURCES, **options, cache_dir="work/cache", cache_limit="3MB") as loader:
        for batch in (batches := list(loader)):
            start = round(batch["start_s"][0] * RATE_HZ)
            assert np.array_equal(batch["audio"][0, 0] * 32768, CLIPS[batch["row"][0]][start : start + 2000])
        assert len(batches) == len(SOURCES) * ROWS


def prepare(task, source="clips.jsonl"):
    shardwave.prepare(source, "work/out", shard_bytes=150_000, task=(task, 2))


def prepare_archive(task):
    prepare(task, "clips.tar.gz")


def stage(_task):
    shardwave.stage("clips.jsonl", "work/out", nodes=1, node_rank=0)


def add_column(task):
    def make(_dataset, rows):
        return [CLIPS[row] for row in rows]

    shardwave.add_column("clips.jsonl", "work/out", "copy", make, shard_rows=3, rank=task, world_size=2)


# Each job, and the check of its result.
JOBS = {
    index: index,
    read_through_cache: read_through_cache,
    prepare: lambda: check_rows("work/out"),
    prepare_archive: lambda: check_rows("work/out"),
    stage: lambda: check_rows("work/out"),
    add_column: lambda: check_rows("work/out", "copy", 1),
}


class Child:
    """The parent never opens a source, so each child starts as a new process would."""

    def __init__(self, function, *arguments):
        self.ending, alive = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            signal.alarm(HANG_S)
            try:
                function(*arguments)
                os._exit(0)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        os.close(alive)

    def fileno(self):
        return self.ending

    def was_killed(self):
        """Waits for its end."""
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        os.close(self.ending)
        assert status in (0, -signal.SIGKILL), f"a process failed or hung, with the status {status}"
        return status != 0


def run_to_the_end(job, pauses_s=()):
    """Kills after each pause, and then lets the job end. Returns how many kills met a process at work."""
    shutil.rmtree("work", ignore_errors=True)
    running = {Child(job, task): task for task in range(2)}
    kills = 0
    while running:
        ended = select.select(running, [], [], pauses_s[kills] if kills < len(pauses_s) else None)[0]
        child = ended[0] if ended else next(iter(running))
        if not ended:
            os.kill(child.pid, signal.SIGKILL)
        task = running.pop(child)
        if child.was_killed():
            kills += 1
            running[Child(job, task)] = task
    return kills


def result_of(job):
    """The names of all files that it has left, and the bytes of the shards."""
    assert not Child(JOBS[job]).was_killed()
    files = (file for file in Path("work/out").rglob("*") if file.is_file())
    return {str(file): file.read_bytes() if file.suffix == ".shard" else None for file in files}


def run(wanted_kills, seed):
    rng = np.random.default_rng(seed)
    write_sources()
    os.environ["SHARDWAVE_INDEX_DIR"] = os.path.abspath("work/indexes")
    seconds, expected = {}, {}
    for job in JOBS:
        started = time.monotonic()
        run_to_the_end(job)
        seconds[job], expected[job] = time.monotonic() - started, result_of(job)

    counts = Counter()
    for job in itertools.cycle(JOBS):
        if counts.total() >= wanted_kills and all(counts[job.__name__] for job in JOBS):
            break
        pauses_s = rng.uniform(0, seconds[job] * np.linspace(0.1, 0.6, MOST_KILLS_IN_A_JOB))
        counts[job.__name__] += run_to_the_end(job, pauses_s)
        print(f"{counts.total()} kills", end="\r", file=sys.stderr)
        found = result_of(job)
        differing = {name for name, _ in found.items() ^ expected[job].items()}
        assert not differing, f"after {job.__name__}, these differ from an undisturbed run's: {differing}"
        # What a killed process leaves among the indexes is removed by the next one that writes there.
        assert not Child(lambda: shardwave.Dataset("clips/00.flac").summary()).was_killed()
        assert not (left := list(Path("work").rglob("*.partial"))), f"{job.__name__} has left {left}"
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="shardwave-kills-") as scratch:
        os.chdir(scratch)
        print(json.dumps(run(args.kills, args.seed)))
