"""Datasets to serve, and what loaders make of them."""

import json

import numpy as np
import soundfile
from built import package


def write_clips(folder, count=12, frames=9000, seed=0):
    folder.mkdir(parents=True)
    clips = np.random.default_rng(seed).integers(-20000, 20000, (count, frames), np.int16)
    for row, clip in enumerate(clips):
        soundfile.write(folder / f"{row:03}.wav", clip, 8000)
    return clips[:, None] / np.float32(32768)


def write_memmap(folder, rows=40, width=100, name="vae.bin", seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    values = np.random.default_rng(seed).random((rows, width, 4), np.float32)
    values.tofile(folder / name)
    (folder / "metas.jsonl").write_text("".join(f'{{"text": "clip {row}"}}\n' for row in range(rows)))
    column = {"storage": "memmap", "path": name, "dtype": "float32", "shape": [width, 4], "rate": 25}
    describe(folder, splits={"train": {"metas": "metas.jsonl", "columns": {"vae": column}}})
    return values


def describe(folder, **keys):
    folder.mkdir(exist_ok=True)
    (folder / "dataset.json").write_text(json.dumps({"format": "shardwave-dataset", "version": 1, **keys}))


def loader_of(source, **options):
    return package().Loader(source, **{"batch_size": 4, "seed": 3, "threads": 1, **options})


def plain(batch):
    return {
        name: value.tobytes() if isinstance(value, np.ndarray) else value for name, value in batch.items()
    }


def epoch_of(source, **options):
    """The batches, and the state after them."""
    loader = loader_of(source, **options)
    batches = [plain(batch) for batch in loader]
    assert batches
    return batches, loader.state_dict()


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
