"""Inputs for the tests of the package, and a way to run a script beside them."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import soundfile

RATE = 8000


def samples_of(row, frames=None):
    """float32 (1, frames), exact in 16 bits."""
    frames = frames or 2400 + 160 * (row % 11)
    return np.random.default_rng(row).integers(-9000, 9000, (1, frames)).astype(np.float32) / 32768


def write_manifest(folder, rows=23, frames=None, first=0):
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for row in range(first, first + rows):
        name = f"{row:04}.{'flac' if row % 3 == 0 else 'wav'}"
        soundfile.write(folder / name, (samples_of(row, frames).T * 32768).astype(np.int16), RATE)
        lines.append({"path": name, "text": f"clip é {row}", "lang": ["en", "de"][row % 2], "snr": row / 2})
    (folder / "train.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder / "train.jsonl"


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def plain(batch):
    return {name: value.tolist() if hasattr(value, "tolist") else value for name, value in batch.items()}


def take(loader, count):
    return [plain(loader.next_endless()) for _ in range(count)]


def start_script(code, *arguments, env=None):
    """With `sw` and `sys` imported."""
    return subprocess.Popen(
        [sys.executable, "-c", "import sys, shardwave as sw\n" + textwrap.dedent(code), *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | (env or {}),
        # A shell starts its background jobs with SIGINT ignored, which Python would keep.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def output_of(process, status=0):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == status, err
    return out, err


def run_script(code, *arguments, status=0, env=None):
    return output_of(start_script(code, *arguments, env=env), status)
