"""The loader at scale: flat memory, resuming in constant time, mixed batches and little padding.

Usage: order.py [SPEECH...], where each is a source of utterances on which to measure the padding of buckets.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from common import BUILD, machine, scratch_folder

sys.path.insert(0, str(BUILD / "python"))
import shardwave


def private_megabytes() -> float:
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["RssAnon"].split()[0]) / 1000


def memory(mixture: dict[str, float]) -> None:
    loader = shardwave.Loader(mixture, batch_size=2)
    for batches in (10_000, 100_000, 1_000_000):
        while loader.step < batches:
            loader.next_endless()
        print(f"Private memory after {batches:,} batches: {private_megabytes():.1f} MB")


def resuming(mixture: dict[str, float]) -> None:
    for step in (0, 10**6, 10**12):
        saved = shardwave.Loader(mixture, global_batch_size=64)
        saved.seek(step)
        state = json.loads(json.dumps(saved.state_dict()))
        times = []
        for _ in range(9):
            start = time.perf_counter()
            with shardwave.Loader(mixture, global_batch_size=64, rank=1, world_size=3) as loader:
                loader.load_state_dict(state)
                loader.next_endless()
                times.append(time.perf_counter() - start)
        print(f"From nothing to the batch of step {step:,}: {1000 * np.median(times):.1f} ms")


def entropy(source: str, rows: int) -> None:
    def mean_entropy(batches: list[list[int]]) -> float:
        counts = [np.unique(np.array(batch) * 100 // rows, return_counts=True)[1] for batch in batches]
        return float(np.mean([-(own / own.sum()) @ np.log(own / own.sum()) for own in counts]))

    for ranks in (1, 8):
        loader = shardwave.Loader(source, global_batch_size=64, rank=0, world_size=ranks)
        own = [[crop.row or 0 for crop in loader.plan(step)] for step in range(2000)]
        uniform = np.random.default_rng(0).integers(rows, size=(2000, 64 // ranks)).tolist()
        ratio = mean_entropy(own) / mean_entropy(uniform)
        print(f"Class entropy on 100 sorted classes, one rank of {ranks}: {ratio:.3f} of a uniform shuffle's")


def padding(source: str) -> None:
    loader = shardwave.Loader(source, batch_seconds=200, sample_rate=8000, channels=1, columns="audio")
    batches = [(batch["audio_length"].sum(), batch["audio"].shape) for batch in loader]
    filled = sum(frames for frames, _ in batches) / sum(np.prod(shape) for _, shape in batches)
    rows = sum(shape[0] for _, shape in batches)
    buckets = len({shape for _, shape in batches})
    print(f"{source}: {1 - filled:.1%} padding in {buckets} buckets, {rows} of {len(loader.dataset)} rows")


def main() -> None:
    print(machine())
    with scratch_folder() as folder:
        rows = {str(folder / "large.npy"): 10_000_000, str(folder / "small.npy"): 100_003}
        for path, count in rows.items():
            np.lib.format.open_memmap(path, "w+", np.uint8, (count, 16)).flush()
        mixture = dict(zip(rows, (0.7, 0.3), strict=True))
        memory(mixture)
        resuming(mixture)
        entropy(*next(iter(rows.items())))
        for source in sys.argv[1:]:
            padding(source)


if __name__ == "__main__":
    main()
