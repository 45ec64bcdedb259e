"""Sources of any size in each format, and strace's count of the paths that a loader looks up in them."""

import gzip
import io
import json
import re
import subprocess
import sys
import tarfile
import time
from typing import NamedTuple

import h5py
import hub_files
import numpy as np
import pyarrow
import soundfile

import shardwave as sw

RATE = 8000
FRAMES = 80


def clip(row, frames=FRAMES):
    file = io.BytesIO()
    soundfile.write(file, np.full(frames, (row % 100) / 128), RATE, format="WAV")
    return file.getvalue()


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def put_tar(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as tar:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def folder(root, count):
    for row in range(count):
        put(root / f"{row // 100:02}/{row:05}/a.wav", clip(row))
    return root


def manifest(root, count):
    for row in range(count):
        put(root / f"audio/{row:05}.wav", clip(row))
    put(root / "rows.jsonl", lines({"path": f"audio/{row:05}.wav", "label": "a"} for row in range(count)))
    return root / "rows.jsonl"


def tars(root, count):
    for row in range(count):
        put_tar(root / f"{row:05}.tar", {f"{row}.wav": clip(row), f"{row}.json": b'{"label": "a"}'})
    return root


def tars_in_folders(root, count):
    for row in range(count):
        put_tar(root / f"{row:05}/a.tar", {f"{row}.wav": clip(row)})
    return root


def tars_by_pattern(root, count):
    return tars(root, count) / f"{{00000..{count - 1:05}}}.tar"


def _put_parquet(path, row):
    hub_files.write(path, pyarrow.table({"audio": hub_files.embedded([clip(row)])}))


def parquet_in_partitions(root, count):
    for row in range(count):
        _put_parquet(root / f"speaker={row}/part-0.parquet", row)
    return root


def parquet_in_the_hubs_cache(root, count):
    """Each file is a link."""
    hub_files.write_card(root / "snapshot", {"default": {"train": "data/train-*"}})
    (root / "snapshot/data").mkdir()
    for row in range(count):
        _put_parquet(root / f"blobs/{row}.parquet", row)
        (root / f"snapshot/data/train-{row:05}-of-{count:05}.parquet").symlink_to(
            f"../../blobs/{row}.parquet"
        )
    return root / "snapshot"


def shar(root, count):
    for row in range(count):
        put_tar(root / f"recording.{row:06}.tar", {f"c{row}.wav": clip(row), f"c{row}.json": b"{}"})
        cut = {"id": f"c{row}", "start": 0, "duration": FRAMES / RATE, "type": "MonoCut"}
        put(root / f"cuts.{row:06}.jsonl.gz", gzip.compress(lines([cut])))
    return root


def shards(root, count, encoding="pcm16"):
    sw.prepare(manifest(root / "raw", count), root / "prepared", encoding=encoding, shard_bytes=1)
    return root / "prepared"


def flac_shards(root, count):
    return shards(root, count, "flac")


def hdf5(root, count):
    root.mkdir(parents=True)
    with h5py.File(root / "waves.h5", "w") as file:
        file["waveforms"] = np.ones((count, 1, FRAMES), np.float32)
    return root / "waves.h5"


def arrays(root, count):
    root.mkdir(parents=True)
    for row in range(count):
        np.save(root / f"{row:05}.npy", np.full((2, 4), row, np.float32))
    return root


def take_until(loader, has_happened=lambda: False):
    """The sweep goes by the clock, so this waits for what it finds."""
    deadline = time.monotonic() + 120
    while not has_happened():
        assert time.monotonic() < deadline
        loader.next_endless()
        time.sleep(0.02)


class Trace(NamedTuple):
    """The calls with a path, while the loader was made and while it gave its first batches."""

    opening: list[str]
    reading: list[str]
    output: str


SCRIPT = """
import json, os, sys
import shardwave as sw
source, options, batches = json.loads(sys.argv[1])
os.access("/mark", 0)
loader = sw.Loader(source, **options)
os.access("/mark", 0)
for _ in range(batches):
    loader.next_endless()
os.access("/mark", 0)
"""


def trace(scratch, source, batches=1, **options):
    """All calls count, whatever their folder, but for those on the machine's own files."""
    log = scratch / "strace.log"
    arguments = json.dumps([source, {"batch_size": 2} | options, batches], default=str)
    command = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", "trace=%file", "-o", log, sys.executable]
    result = subprocess.run([*command, "-c", SCRIPT, arguments], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    _, opening, reading, _ = log.read_text().split('"/mark"')
    own = re.compile(r'"(/proc|/sys|/etc|/usr|/lib|/dev)\b|\.(so|pyc?)\b|getcwd')
    calls = [re.findall(r'^\d+ +(\w+\((?:\w+, )?"[^"]+".*)', part, re.M) for part in (opening, reading)]
    return Trace(*([call for call in part if not own.search(call)] for part in calls), result.stderr)
