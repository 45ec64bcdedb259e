"""Writes one of each thing that users store. Run it with an empty folder for the files of a new version.

Those beside this file are never written again: later releases must open them as they are.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
from codec_runs import Run, noisy_tones
from safetensors import safe_open

import shardwave as sw

RATE = 8000
ROWS = 7
LOADER = {"global_batch_size": 3, "seed": 5, "seconds": 0.02, "gain_db": (-6, 0), "endless": True}


def samples_of(row):
    """int16 (frames, 2), by a formula that no library can change."""
    return (
        ((np.arange(2 * (240 + 80 * row)) ** 2 * (row + 3)) % 20_011 - 10_000).astype(np.int16).reshape(-1, 2)
    )


def codes_of(row):
    return np.arange(2 * (3 + row), dtype=np.uint16).reshape(-1, 2) + row


def run_in(shardwave, parent):
    clips = parent / "clips"
    clips.mkdir(parents=True)
    # The stored runs know these files by their sizes, which depend on who writes the header.
    for seed in range(13):
        soundfile.write(clips / f"{seed:02}.wav", noisy_tones(seed, 500 + 40 * seed), RATE, subtype="FLOAT")
    return Run(shardwave, clips, parent / "run")


def export_header(file):
    with safe_open(file, "np") as export:
        return json.loads(export.metadata()["shardwave"])


def version_of(path):
    if path.suffix == ".safetensors":
        return export_header(path)["version"]
    file = path if path.is_file() else next(path.glob("*.json"))
    return json.loads(file.read_text())["version"]


def versioned(path):
    return path.rename(path.with_stem(f"{path.stem}-v{version_of(path)}"))


def state_over(source):
    with sw.Loader(source, **LOADER) as loader:
        loader.exclude_rows([2])
        for _ in range(5):
            loader.next()
        return json.dumps(loader.state_dict()) + "\n"


def write_data(out):
    (scratch := out / "files").mkdir()
    with (scratch / "rows.jsonl").open("w") as manifest:
        for row in range(ROWS):
            soundfile.write(scratch / f"{row}.wav", samples_of(row), RATE)
            print(json.dumps({"path": f"{row}.wav", "text": f"réc {row}"}), file=manifest)
    sw.prepare(scratch / "rows.jsonl", out / "flac-dataset", encoding="flac")
    sw.prepare(scratch / "rows.jsonl", out / "dataset")
    dataset = versioned(out / "dataset")
    sw.add_column(dataset, out / "overlay", "codes", lambda _, rows: list(map(codes_of, rows)), rate=100)
    sw.prepare(scratch / "rows.jsonl", out / "scaled-dataset", peak_db=-40)
    sw.add_column(
        scratch / "rows.jsonl", out / "files-overlay", "codes", lambda _, rows: list(map(codes_of, rows))
    )
    (out / "loader-state.json").write_text(state_over(dataset))
    (out / "files-state.json").write_text(state_over(scratch / "rows.jsonl"))
    states = ("loader-state.json", "files-state.json")
    for name in ("flac-dataset", "scaled-dataset", "overlay", "files-overlay", *states):
        versioned(out / name)


def write_training(out, scratch, shardwave):
    run = run_in(shardwave, scratch)
    run.arguments = [word.replace(f"{scratch}/", "") for word in run.arguments]
    run.train("train.steps=2", "parallel.strategy=full_shard", "--nproc", "2", cwd=scratch)
    shutil.copytree(run.checkpoints()[-1], out / "checkpoint")
    shardwave("export", run.folder, "-o", out / "export.safetensors")
    shutil.copy(run.folder / "data.json", out)
    for name in ("checkpoint", "export.safetensors", "data.json"):
        versioned(out / name)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    (work := folder / "work").mkdir()
    write_data(folder)
    write_training(
        folder, work, lambda *words, cwd=None: subprocess.run(["shardwave", *words], cwd=cwd, check=True)
    )
