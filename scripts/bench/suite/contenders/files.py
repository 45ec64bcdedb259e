"""Reading files in place with soundfile, numpy and h5py, for PyTorch's DataLoader and for SPDL."""

import io
import json
import mmap
import os
import random
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from ..work import CLIP_FRAMES, LATENT_COLUMNS, SOURCE_HZ, SPEECH_HZ, TRACE_SHAPE, Batch, Recording, Work
from .batching import (
    Job,
    ReadSecond,
    Samples,
    as_float,
    crop_clips,
    empty,
    read_at_once,
    read_listed,
    shuffled_rows,
)
from .records import records_of, write_in_pool


def mapped(path: Path, dtype: str, shape: tuple[int, ...]) -> NDArray[Any]:
    """A plain array, since slicing an np.memmap costs more."""
    return np.asarray(np.memmap(path, dtype, "r")).reshape(-1, *shape)


def open_with_soundfile(song: Recording) -> ReadSecond:
    file = soundfile.SoundFile(song.path)
    dtype = "int16" if file.subtype == "PCM_16" else "float32"

    def read(start: int) -> Samples:
        file.seek(start)
        return np.asarray(file.read(SOURCE_HZ, dtype))

    return read


def read_with_soundfile(source: Path | bytes) -> Samples:
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    return np.asarray(soundfile.read(file, dtype="int16", always_2d=True)[0])


def speech_crops_job(work: Work) -> Job:
    """It knows nothing of the source beforehand, so it lists the folder or reads the manifest."""
    if work.source.is_dir():
        folder, names = work.source, sorted(os.listdir(work.source))
    else:
        lines = read_at_once(work.source).splitlines()
        folder, names = work.source.parent, [json.loads(line)["path"] for line in lines]

    def fetch(rows: list[int]) -> Batch:
        audio, starts = empty((len(rows), 1, SPEECH_HZ)), []
        for out, row in zip(audio.numpy(), rows, strict=True):
            with soundfile.SoundFile(io.BytesIO(read_at_once(folder / names[row]))) as file:
                starts.append(file.seek(random.randrange(file.frames - SPEECH_HZ + 1)) / SPEECH_HZ)
                as_float(file.read(SPEECH_HZ, "int16"), out[0])
        return {"audio": audio, "row": rows, "start_s": starts}

    return Job(fetch, shuffled_rows(work))


def clips_job(work: Work) -> Job:
    clips = mapped(work.path / "clips.bin", "int16", (2, CLIP_FRAMES))
    return Job(lambda rows: crop_clips(rows, (clips[row] for row in rows)), shuffled_rows(work))


def latents_job(work: Work) -> Job:
    columns = {name: mapped(work.source / f"{name}.bin", *form) for name, form in LATENT_COLUMNS.items()}

    def fetch(rows: list[int]) -> Batch:
        batch: dict[str, Any] = {"row": rows}
        for name, (dtype, shape) in LATENT_COLUMNS.items():
            batch[name] = empty((len(rows), *shape), dtype)
            # The default mode would copy through a buffer.
            columns[name].take(rows, axis=0, out=batch[name].numpy(), mode="clip")
        return batch

    return Job(fetch, shuffled_rows(work))


def traces_job(work: Work, inflate_outside: bool = False) -> Job:
    """By h5py's low-level calls. Threads must inflate outside libhdf5, which has one lock for all."""
    import h5py

    @cache
    def array_in(_process: int) -> Any:
        return h5py.File(work.source, rdcc_nbytes=0)["data"].id

    def fetch(rows: list[int]) -> Batch:
        array = array_in(os.getpid())
        waveform = empty((len(rows), *TRACE_SHAPE))
        stored, wanted = array.get_space(), h5py.h5s.create_simple((1, *TRACE_SHAPE))
        for out, row in zip(waveform.numpy(), rows, strict=True):
            if inflate_outside:
                inflated = zlib.decompress(array.read_direct_chunk((row, 0, 0))[1], bufsize=out.nbytes)
                planes = np.frombuffer(inflated, np.uint8).reshape(out.itemsize, -1)
                np.stack(list(planes), axis=1, out=out.reshape(-1, 1).view(np.uint8))
            else:
                stored.select_hyperslab((row, 0, 0), (1, *TRACE_SHAPE))
                array.read(wanted, stored, out, h5py.h5t.NATIVE_FLOAT)
        return {"waveform": waveform, "row": rows}

    return Job(fetch, shuffled_rows(work))


def manifest_job(work: Work) -> Job:
    """With a mapped index of the lines, where most code parses them all into a list."""
    starts = mapped(work.path / "starts.bin", "int64", ())
    with work.source.open("rb") as file:
        text = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def fetch(rows: list[int]) -> Batch:
        return read_listed(work, rows, (text[starts[row] : starts[row + 1]] for row in rows))

    return Job(fetch, shuffled_rows(work))


def _write_song(work: Work, folder: Path, song: int) -> None:
    with (folder / "clips.bin").open("r+b") as file:
        for row, clip in records_of(work, song):
            os.pwrite(file.fileno(), clip, row * len(clip))


def write(work: Work, folder: Path, workers: int) -> None:
    """The plain script: clips in one array of int16, or the index of a manifest's lines."""
    if work.kind == "manifest":
        line_ends = np.flatnonzero(mapped(work.source, "uint8", ()) == ord("\n")) + 1
        np.concatenate([[0], line_ends]).tofile(folder / "starts.bin")
    else:
        (folder / "clips.bin").touch()
        write_in_pool(_write_song, work, folder, workers)
