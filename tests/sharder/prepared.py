"""Inputs for `prepare`, and the reader that docs/shard-format.md gives."""

import json
import re
from pathlib import Path

import numpy as np
import soundfile

FORMAT_PAGE = Path(__file__).parents[2] / "docs" / "shard-format.md"
reader = {}
exec(re.search(r"```python\n(.*?)```", FORMAT_PAGE.read_text(), re.S)[1], reader)
read_rows, ENTRY = reader["read_rows"], reader["ENTRY"]


def write_clips(folder, count=12, frames=900, first=0):
    folder.mkdir(exist_ok=True)
    clips = {}
    for i in range(first, first + count):
        name = f"clip {i:03}.{'flac' if i % 3 == 0 else 'wav'}"
        samples = np.random.default_rng(i).integers(-32768, 32768, (frames + 7 * i, 1 + i % 2), np.int16)
        soundfile.write(folder / name, samples, 8000)
        clips[name] = samples.T / np.float32(32768)
    return clips


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def paths(folder, split="train"):
    return [row["metas"]["path"] for row in read_rows(folder, split)]


def write_lines(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def read_lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def write_memmaps(folder, rows=10, semantic_codebooks=1, **names):
    """A latent-diffusion trainer's files, with three rows in `val`. Returns its config and the values."""
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(rows)
    config = {"dataset_dir": str(folder), "vae_n_tokens_memmap": 8, "vae_dim": 3, "vae_use_float16": True}
    config |= {"semantic_n_tokens_memmap": 2, "semantic_n_codebooks": semantic_codebooks}
    config |= {"codec_n_tokens_memmap": 2, "codec_n_codebooks": 4}
    values = {}
    for split, count in [("train", rows), ("val", 3)]:
        values[split] = {
            "vae": rng.normal(size=(count, 8, 3)).astype(np.float16),
            "semantic": rng.integers(0, 9999, (count, 2, semantic_codebooks), np.uint16),
            "codec": rng.integers(0, 9999, (count, 2, 4), np.uint16),
            "metas": [{"id": f"{split}{row}", "text": f"clip é {row}"} for row in range(count)],
        }
        for kind, content in values[split].items():
            name = names.get(f"{split}_{kind}", f"{split}_{kind}.{'jsonl' if kind == 'metas' else 'bin'}")
            (folder / name).parent.mkdir(exist_ok=True)
            if kind == "metas":
                write_lines(folder / name, content)
            else:
                content.tofile(folder / name)
            config[f"{split}_{kind}{'' if kind == 'metas' else '_memmap'}_filename"] = name
    (folder / "config.json").write_text(json.dumps(config))
    return folder / "config.json", values
