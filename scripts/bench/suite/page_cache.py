"""Brings files into the page cache and out of it, and measures the disk behind it."""

import os
import random
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

PIECE_BYTES = 1 << 20


def files_in(paths: Iterable[Path]) -> list[Path]:
    """Each file once, whatever names it has."""
    found = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
    return list({file.stat().st_ino: file for file in found}.values())


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    with path.open("rb", buffering=0) as file:
        yield file.fileno()


def warm(files: list[Path]) -> None:
    with open(os.devnull, "wb") as nowhere:
        for path in files:
            with _opened(path) as descriptor:
                while os.sendfile(nowhere.fileno(), descriptor, None, 1 << 30):
                    pass


def evict(files: list[Path]) -> None:
    """Pages that a process has mapped and touched stay."""
    for path in files:
        with _opened(path) as descriptor:
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def disk_bytes_per_second(files: list[Path], seconds: float) -> float:
    """Of sixteen threads that read random mebibytes of the files, each once and with nothing read ahead."""
    pieces = [(path, offset) for path in files for offset in range(0, path.stat().st_size, PIECE_BYTES)]
    random.shuffle(pieces)
    evict(files)
    started = time.perf_counter()

    def read(share: list[tuple[Path, int]]) -> int:
        total, buffer = 0, bytearray(PIECE_BYTES)
        for path, offset in share:
            if time.perf_counter() - started > seconds:
                break
            with _opened(path) as descriptor:
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_RANDOM)
                total += os.preadv(descriptor, [buffer], offset)
        return total

    with ThreadPoolExecutor(16) as pool:
        total = sum(pool.map(read, (pieces[thread::16] for thread in range(16))))
    return total / (time.perf_counter() - started)
