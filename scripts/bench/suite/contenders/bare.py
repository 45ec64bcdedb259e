"""The limits: only the work that a row cannot avoid, on every core, with nothing handed over."""

import ctypes
import itertools
import multiprocessing
import os
import random
import socket
import threading
import time
from collections.abc import Callable, Iterator
from ctypes.util import find_library
from typing import Any
from urllib.parse import urlsplit

import h5py
import numpy as np
import soundfile
from common import CPUS

from ..work import (
    CLIP_FRAMES,
    HUB_CLIP_FRAMES,
    LATENT_COLUMNS,
    SOURCE_HZ,
    SPEECH_HZ,
    TARGET_HZ,
    TRACE_SHAPE,
    Batches,
    Bucket,
    Work,
)
from .files import mapped

FILTER_TAPS = 90
"""The multiply-adds for each output of our filter of 128 taps, once it is folded about its mirrors."""
Loop = Callable[[], Iterator[float]]
"""Works without end, and yields the samples that each piece of work stands for."""


def versions() -> dict[str, str]:
    return {"libsndfile": soundfile.__libsndfile_version__}


def _in_processes(loop: Loop) -> Batches:
    context = multiprocessing.get_context("fork")
    done = np.frombuffer(context.RawArray("d", 16 * CPUS)).reshape(CPUS, 16)[:, 0]  # A cache line for each.

    def run(process: int) -> None:
        for amount in loop():
            done[process] += amount

    processes = [context.Process(target=run, args=[process], daemon=True) for process in range(CPUS)]
    for process in processes:
        process.start()
    counted = 0.0
    while all(process.is_alive() for process in processes):
        time.sleep(0.005)
        if done.all():
            earlier, counted = counted, done.sum()
            yield {"amount": counted - earlier}
    raise RuntimeError("a process of the limit failed")


def _decoded_mp3(work: Work) -> Iterator[float]:
    """From front to back, in long pieces, since soundfile seeks after each read."""
    out = np.empty((8 * SOURCE_HZ, 2), np.float32)
    while True:
        with soundfile.SoundFile(random.choice(work.recordings).path) as file:
            while frames := file.buffer_read_into(out, "float32"):
                yield frames / SOURCE_HZ


def _decoded_flac(work: Work, rate_hz: int) -> Iterator[float]:
    """From front to back by libFLAC, whose samples are left where they are."""
    library = ctypes.CDLL(find_library("FLAC"))
    library.FLAC__stream_decoder_new.restype = ctypes.c_void_p
    decoder = ctypes.c_void_p(library.FLAC__stream_decoder_new())
    block_sizes: list[int] = []

    def note_block(_decoder: int, header: Any, *_: int) -> int:
        block_sizes.append(header[0])
        return 0

    pointer = ctypes.c_void_p
    on_block = ctypes.CFUNCTYPE(ctypes.c_int, pointer, ctypes.POINTER(ctypes.c_uint32), pointer, pointer)(
        note_block
    )
    on_error = ctypes.CFUNCTYPE(None, pointer, ctypes.c_int, pointer)(lambda *_: os.abort())
    while True:
        path = bytes(random.choice(work.recordings).path)
        if library.FLAC__stream_decoder_init_file(decoder, path, on_block, None, on_error, None):
            raise RuntimeError(f"libFLAC cannot open {path!r}")
        library.FLAC__stream_decoder_process_until_end_of_metadata(decoder)
        while library.FLAC__stream_decoder_process_single(decoder) and block_sizes:
            yield block_sizes.pop() / rate_hz
        library.FLAC__stream_decoder_finish(decoder)


def crops(work: Work) -> Batches:
    """Decoding, and a matrix product with as many multiply-adds as the resampling filter has."""

    def loop() -> Iterator[float]:
        taps = np.ones((FILTER_TAPS, 160), np.float32)
        windows = np.ones((2 * TARGET_HZ // 160, FILTER_TAPS), np.float32)
        out = windows @ taps
        decoders = {".flac": _decoded_flac(work, SOURCE_HZ), ".mp3": _decoded_mp3(work)}
        owed = 0.0
        for seconds in decoders.get(work.recordings[0].path.suffix, itertools.repeat(1)):
            owed += seconds
            while owed >= 1:
                np.matmul(windows, taps, out=out)
                owed -= 1
            yield seconds

    return _in_processes(loop)


def utterances(work: Work) -> Batches:
    return _in_processes(lambda: _decoded_flac(work, SPEECH_HZ))


features = augmented = utterances


def hub_clips(work: Work) -> Batches:
    return _in_processes(lambda: _decoded_flac(work, HUB_CLIP_FRAMES))


def _copies(work: Work, columns: list[np.ndarray], dtype: str | None = None) -> Batches:
    """Random rows, from mapped files into one batch that is used again and again."""

    def loop() -> Iterator[float]:
        outs = [np.empty((work.batch_size, *column.shape[1:]), dtype or column.dtype) for column in columns]
        while True:
            for slot, row in enumerate(random.choices(range(work.rows), k=work.batch_size)):
                for column, out in zip(columns, outs, strict=True):
                    out[slot] = column[row]
            yield work.batch_size

    return _in_processes(loop)


def clips(work: Work) -> Batches:
    stored = mapped(work.path / "clips.bin", "int16", (2, CLIP_FRAMES))
    return _copies(work, [stored[:, :, :TARGET_HZ]], "float32")


def latents(work: Work) -> Batches:
    return _copies(
        work, [mapped(work.source / f"{name}.bin", *form) for name, form in LATENT_COLUMNS.items()]
    )


def traces(work: Work) -> Batches:
    with h5py.File(work.source) as file:
        array = file["data"]
        if not array.compression:
            stored = np.memmap(work.source, array.dtype, "r", array.id.get_offset(), array.shape)
            return _copies(work, [np.asarray(stored)])
        chunks = [array.id.read_direct_chunk((row, 0, 0))[1] for row in range(500)]

    def inflate() -> Iterator[float]:
        library = ctypes.CDLL(find_library("deflate"))
        library.libdeflate_alloc_decompressor.restype = ctypes.c_void_p
        state = ctypes.c_void_p(library.libdeflate_alloc_decompressor())
        out = ctypes.create_string_buffer(np.empty(TRACE_SHAPE, np.float32).nbytes)
        for chunk in itertools.cycle(chunks):
            sizes = ctypes.c_size_t(len(chunk)), ctypes.c_size_t(len(out))
            if library.libdeflate_zlib_decompress(state, chunk, sizes[0], out, sizes[1], None):
                raise RuntimeError("libdeflate refuses a chunk")
            yield 1

    return _in_processes(inflate)


def _ranges(bucket: Bucket, request_bytes: int) -> Iterator[int]:
    """Random ranges over one connection. The kernel drops their bytes without copying them."""
    sizes = {key: size for key, size in bucket.objects.items() if size > request_bytes}
    buffer = bytearray(request_bytes)
    with socket.create_connection(("127.0.0.1", urlsplit(bucket.endpoint).port)) as connection:
        while True:
            key = random.choice(list(sizes))
            first = random.randrange(sizes[key] - request_bytes)
            wanted = f"Range: bytes={first}-{first + request_bytes - 1}"
            connection.sendall(
                f"GET /{bucket.name}/{key} HTTP/1.1\r\nHost: store\r\n{wanted}\r\n\r\n".encode()
            )
            head, ended, body = connection.recv(2048).partition(b"\r\n\r\n")
            if not (ended and head.startswith(b"HTTP/1.1 206")):
                raise RuntimeError(f"the store answers {head!r}")
            left = request_bytes - len(body)
            while left:
                got = connection.recv_into(buffer, left, socket.MSG_TRUNC | socket.MSG_WAITALL)
                if not got:
                    raise RuntimeError("the store has closed the connection")
                left -= got
            yield request_bytes


def _requests(work: Work, sample_bytes: int, request_bytes: int, connections: int) -> Batches:
    done = np.zeros(connections)

    def run(place: int) -> None:
        assert work.bucket
        for received in _ranges(work.bucket, request_bytes):
            done[place] += received / sample_bytes

    threads = [threading.Thread(target=run, args=[place], daemon=True) for place in range(connections)]
    for thread in threads:
        thread.start()
    counted = 0.0
    while all(thread.is_alive() for thread in threads):
        time.sleep(0.02)
        if done.sum() > counted:
            earlier, counted = counted, done.sum()
            yield {"amount": counted - earlier}
    raise RuntimeError("a connection of the limit failed")


speech_clips = songs = _requests
