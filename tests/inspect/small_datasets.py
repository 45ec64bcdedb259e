"""Small datasets, and a reader of pictures."""

import json
import subprocess

import numpy as np
import soundfile


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def noise_folder(folder, lengths, seed=0):
    """000.wav and so on, at 8 kHz."""
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(seed)
    for row, frames in enumerate(lengths):
        soundfile.write(folder / f"{row:03}.wav", rng.integers(-9000, 9000, frames, np.int16), 8000)
    return folder


def memmaps(folder, splits, extra=None, metas=None):
    """`splits` has an array for each column of each split, and `extra` more keys for some columns."""
    description = {"format": "shardwave-dataset", "version": 1, "splits": {}}
    for split, columns in splits.items():
        section = description["splits"][split] = {"columns": {}}
        if metas:
            section["metas"] = write_lines(folder / f"{split}.jsonl", metas).name
        for name, values in columns.items():
            values.tofile(folder / f"{split}_{name}.bin")
            form = {"path": f"{split}_{name}.bin", "dtype": values.dtype.name, "shape": values.shape[1:]}
            section["columns"][name] = {"storage": "memmap", **form, **(extra or {}).get(name, {})}
    (folder / "dataset.json").write_text(json.dumps(description))
    return folder


def levels_of(png, width=1024, height=256):
    """Each pixel's place in the palette, with the bottom line first, as ffmpeg decodes it."""
    command = ["ffmpeg", "-v", "error", "-err_detect", "crccheck+explode", "-i", png, "-f", "rawvideo", "-"]
    pixels = np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, np.uint8)
    assert len(pixels) == width * height + 1024
    return pixels[:-1024].reshape(height, width)[::-1].astype(int)
