"""Disturbs a job, and compares it with one that was left alone. tests/soak/run gives it its namespaces.

For two thirds of the time ranks are killed and the run's disk fills. The last third is one life of the
ranks, over which their memory and open files must stay flat. The cache is damaged, and its disk filled,
throughout.
"""

import argparse
import errno
import itertools
import os
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from soak_data import bytes_below, make_sources, overwrite
from soak_jobs import PythonJob, TrainerJob
from soak_store import serve_slowly

ROUNDS = 60


def new_disk(folder, size_bytes):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_bytes}", "none", folder], check=True)
    return folder


def fill(disk):
    with (disk / "filler").open("ab", buffering=0) as filler:
        try:
            while True:
                filler.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def usage_of(rank):
    """Its private megabytes and its open files."""
    status = Path(f"/proc/{rank.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1000, len(os.listdir(f"/proc/{rank.pid}/fd"))


class Soak:
    def __init__(self, job, cache_disk, run_disk, rng):
        self.job, self.cache_disk, self.run_disk, self.rng = job, cache_disk, run_disk, rng
        self.counts = Counter()
        self.ranks = job.start()

    def restart(self):
        for rank in self.ranks:
            assert rank.wait(timeout=120) != 0, "a rank took its peer's end for success"
        self.ranks = self.job.start()
        self.counts["restarts"] += 1

    def watch(self, seconds, full_disk=None):
        """Gives the ranks' usage for each second. They may end only while the run's disk is full."""
        samples = []
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            # Again and again, since the job frees room.
            if full_disk:
                fill(full_disk)
            if any(rank.poll() is not None for rank in self.ranks):
                assert full_disk == self.run_disk, "a rank ended by itself"
                self.counts["ends on a full disk"] += 1
                break
            if full_disk != self.run_disk:
                samples.append([usage_of(rank) for rank in self.ranks])
            assert bytes_below(self.cache_disk / "cache") <= self.job.cache["cache_limit"]
            time.sleep(1)
        if full_disk:
            (full_disk / "filler").unlink()
        return samples

    def kill_rank(self, seconds):
        self.watch(seconds * self.rng.uniform(0, 1))
        self.ranks[self.rng.integers(2)].kill()
        self.restart()
        return self.watch(seconds / 2)

    def fill_run_disk(self, seconds):
        self.watch(seconds, self.run_disk)
        # A rank may have met the full disk at the last moment.
        for rank in self.ranks:
            rank.kill()
        self.restart()
        return []

    def fill_cache_disk(self, seconds):
        # The files are sparse: with holes in them, the cache needs room again.
        for file in self.cache_disk.glob("cache/*/pages-*"):
            if size := file.stat().st_size // 2:
                subprocess.run(["fallocate", "--punch-hole", "--length", str(size), file], check=True)
        return self.watch(seconds, self.cache_disk)

    def damage_cache(self, seconds):
        """Its pages and its tables alike."""
        for file in self.cache_disk.glob("cache/*/*"):
            for _ in range(8 if (size := file.stat().st_size) > 64 else 0):
                overwrite(file, int(self.rng.integers(size - 64)), 64, self.rng)
                self.counts["damaged places"] += 1
        return self.watch(seconds)

    def disturb(self, kinds, seconds, round_seconds):
        samples = []
        end = time.monotonic() + seconds
        for kind in itertools.cycle(kinds):
            if time.monotonic() > end:
                break
            samples += kind(round_seconds)
            self.counts[kind.__name__] += 1
            print(f"{kind.__name__}, {end - time.monotonic():.0f} s left of this part", file=sys.stderr)
        return samples

    def run(self, seconds):
        round_seconds = max(15, seconds / ROUNDS)
        gentle = [self.damage_cache, self.fill_cache_disk]
        self.watch(round_seconds)
        self.disturb([self.kill_rank, *gentle, self.fill_run_disk], seconds * 2 / 3, round_seconds)
        samples = self.disturb(gentle, seconds / 3, round_seconds)
        for rank in self.ranks:
            rank.kill()
            rank.wait()
        return np.array(samples)


def check_flat(samples):
    """Compares the last quarter of the ranks' life with the second, by which they have warmed up."""
    _, early, _, late = np.array_split(samples, 4)
    before, after = (np.median(part[:, :, 0], axis=0) for part in (early, late))
    files_before, files_after = (part[:, :, 1].max(axis=0) for part in (early, late))
    print(f"The ranks had {before.round(1)} then {after.round(1)} MB")
    print(f"They had {files_before} then {files_after} open files")
    assert all(after <= before * 1.03), "memory grows"
    assert all(files_after <= files_before + 8), "open files grow"


def main():
    parser = argparse.ArgumentParser(prog="tests/soak/run")
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--job", choices=["python", "trainer"], default="python")
    parser.add_argument("--pause", type=float, default=0)
    parser.add_argument("--store-mb-per-s", type=float, default=20, help="for the trainer's job")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.pause and args.job == "trainer":
        parser.error("only the Python job can pause after each step")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    rng = np.random.default_rng(args.seed)
    kind = {"python": PythonJob, "trainer": TrainerJob}[args.job]
    data = make_sources(args.scratch / "data", rng)
    served = serve_slowly(data, args.store_mb_per_s * 1e6) if kind is TrainerJob else data
    limit = bytes_below(*(data / name for name in kind.SOURCES)) // 4
    cache_disk = new_disk(args.scratch / "cache-disk", 2 * limit)
    run_disk = new_disk(args.scratch / "run-disk", 256 << 20)
    cache = {"cache_dir": str(cache_disk / "cache"), "cache_limit": limit}
    disturbed = kind(served, run_disk / "run", args.scratch / "disturbed", cache, args.pause)
    disturbed.run.mkdir()
    soak = Soak(disturbed, cache_disk, run_disk, rng)
    try:
        samples = soak.run(args.minutes * 60)
    except BaseException:
        print(disturbed.log()[-6000:], file=sys.stderr)
        raise
    step, weights = disturbed.saved()
    print(f"{step} steps through a cache of {limit / 1e6:.0f} MB, with {dict(soak.counts)}")

    steady = kind(data, args.scratch / "steady-run", args.scratch / "steady")
    steady.run.mkdir()
    assert [rank.wait() for rank in steady.start(step)] == [0, 0], steady.log()
    assert len(steady.steps_before(step)) >= step
    assert disturbed.steps_before(step) == steady.steps_before(step), "the steps differ"
    assert (step, weights) == steady.saved(), "the weights differ"
    assert disturbed.substitutions(step) == steady.substitutions(step) > 0
    print(f"Steps and weights equal the undisturbed run's, with {steady.substitutions(step)} substitutions")
    check_flat(samples)


if __name__ == "__main__":
    main()
