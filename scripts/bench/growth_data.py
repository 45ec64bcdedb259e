"""Corpora of any number of short, labelled rows, in each layout. Each gives a source and its options."""

import io
import json
import os
import tarfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

RATE_HZ, CLIP_FRAMES = 16_000, 800
CLIP_S = CLIP_FRAMES / RATE_HZ
WITH_TEXT = {"columns": ["audio", "text"]}
Source = tuple[Path, dict[str, Any]]


def flac(frames: int) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, np.random.default_rng(0).normal(0, 0.1, frames), RATE_HZ, format="FLAC")
    return file.getvalue()


CLIP = flac(CLIP_FRAMES)


def ids_of(rows: int) -> list[str]:
    """As in LibriSpeech, with 100 clips for each speaker."""
    return [f"{row // 100}-1-{row % 100:04}" for row in range(rows)]


def write_lines(file: Path, lines: Iterable[str]) -> Path:
    file.write_text("".join(f"{line}\n" for line in lines))
    return file


def write_clips(files: Iterable[Path], content: bytes = CLIP) -> None:
    """Most are hard links, which are quicker to make."""
    for number, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        if number % 1000 == 0:
            (original := file).write_bytes(content)
        else:
            os.link(original, file)


def hub_table(rows: int) -> Any:
    # Equal values would be stored once.
    audio = [{"bytes": CLIP + b"TAG" + name.encode().ljust(125), "path": name} for name in ids_of(rows)]
    return pa.table({"audio": audio, "text": ids_of(rows)})


def parquet(folder: Path, rows: int) -> Source:
    pq.write_table(hub_table(rows), folder / "train.parquet", row_group_size=100)
    return folder, WITH_TEXT


def arrow(folder: Path, rows: int) -> Source:
    table = hub_table(rows)
    with pa.ipc.new_stream(folder / "train.arrow", table.schema) as file:
        file.write_table(table, 1000)
    return folder, WITH_TEXT


def librispeech(folder: Path, rows: int) -> Source:
    ids = ids_of(rows)
    write_clips(folder / f"{row // 100}/1/{name}.flac" for row, name in enumerate(ids))
    for speaker in range(rows // 100):
        lines = (f"{name} SOME WORDS" for name in ids[100 * speaker : 100 * (speaker + 1)])
        write_lines(folder / f"{speaker}/1/{speaker}-1.trans.txt", lines)
    return folder, WITH_TEXT | {"class_fields": "speaker"}


def side_files(folder: Path, rows: int) -> Source:
    write_clips(folder / f"{name}.flac" for name in ids_of(rows))
    write_clips((folder / f"{name}.json" for name in ids_of(rows)), b'{"text": "some words"}')
    return folder, WITH_TEXT


def stems(folder: Path, rows: int) -> Source:
    write_clips(folder / name / f"{stem}.flac" for name in ids_of(rows) for stem in ("bass", "drums"))
    return folder, {"row_per": "folder"}


def kaldi(folder: Path, rows: int) -> Source:
    write_clips(folder / f"wav/{name}.flac" for name in ids_of(rows))
    (data := folder / "data").mkdir()
    write_lines(data / "wav.scp", (f"{name} flac -cds wav/{name}.flac |" for name in ids_of(rows)))
    write_lines(data / "text", (f"{name} SOME WORDS" for name in ids_of(rows)))
    return data, WITH_TEXT


def table_of_ids(folder: Path, rows: int) -> Source:
    write_clips(folder / f"audio/{row // 100}/{name}.flac" for row, name in enumerate(ids_of(rows)))
    return write_lines(
        folder / "clips.csv", ["id,text", *(f"{name},words" for name in ids_of(rows))]
    ), WITH_TEXT


def nested_json(folder: Path, rows: int) -> Source:
    names = [f"{talk}.flac" for talk in range(rows // 100)]
    write_clips((folder / name for name in names), flac(100 * CLIP_FRAMES))
    segments = [{"begin_time": n * CLIP_S, "end_time": (n + 1) * CLIP_S, "text": "words"} for n in range(100)]
    document = {"audios": [{"path": name, "segments": segments} for name in names]}
    return write_lines(folder / "talks.json", [json.dumps(document)]), WITH_TEXT


def perturbed_cuts(folder: Path, rows: int) -> Source:
    def cut(name: str) -> str:
        recording = {"id": name, "sampling_rate": RATE_HZ, "num_samples": CLIP_FRAMES, "duration": CLIP_S}
        recording["sources"] = [{"type": "file", "channels": [0], "source": f"{name}.flac"}]
        recording["transforms"] = [{"name": "Volume", "kwargs": {"factor": 0.5}}]
        span = {"id": name, "start": 0, "duration": CLIP_S, "channel": 0}
        supervision = span | {"recording_id": name, "text": "words"}
        return json.dumps(span | {"supervisions": [supervision], "recording": recording, "type": "MonoCut"})

    write_clips(folder / f"{name}.flac" for name in ids_of(rows))
    return write_lines(folder / "cuts.jsonl", map(cut, ids_of(rows))), WITH_TEXT


def hdf5_clips(folder: Path, rows: int) -> Source:
    with h5py.File(folder / "clips.h5", "w") as file:
        clips = file.create_dataset("flac", (rows,), h5py.vlen_dtype("uint8"))
        for row in range(rows):
            clips[row] = np.frombuffer(CLIP, np.uint8)
    return folder / "clips.h5", {}


def zipped(folder: Path, rows: int) -> Source:
    with zipfile.ZipFile(folder / "clips.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ids_of(rows):
            archive.writestr(f"{name}.flac", CLIP)
    return folder / "clips.zip", {}


def gzipped_tar(folder: Path, rows: int) -> Source:
    rng = np.random.default_rng(0)
    with tarfile.open(folder / "clips.tar.gz", "w:gz", compresslevel=1) as archive:
        for name in ids_of(rows):
            for suffix, content in (("flac", CLIP), ("txt", rng.bytes(20).hex().encode())):
                member = tarfile.TarInfo(f"{name}.{suffix}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return folder / "clips.tar.gz", WITH_TEXT


FORMATS: dict[str, Callable[[Path, int], Source]] = {
    "Parquet": parquet,
    "Arrow": arrow,
    "LibriSpeech's layout, with classes": librispeech,
    "A JSON file beside each clip": side_files,
    "A folder of stems for each row": stems,
    "Kaldi": kaldi,
    "A table of ids": table_of_ids,
    "Nested JSON": nested_json,
    "Perturbed Lhotse cuts": perturbed_cuts,
    "Encoded clips in HDF5": hdf5_clips,
    "A zip": zipped,
    "A gzipped tar, with `prepare`": gzipped_tar,
}
