"""A process that imports one contender, in the peers' environment, and forks a trial of it on each request.

Each trial is then a fresh process group, and yet the seconds of importing are spent only once.
"""

import atexit
import importlib
import os
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from . import slow_files, usage
from .heap import keep_freed_memory
from .proxy import traffic_in
from .roster import OURS
from .trials import Turn
from .work import Batch, Batches, Counts, Settings, Work, readers_in


def refuse_network() -> None:
    """Some peers look for updates or cloud credentials. They need only Unix sockets and the store."""
    connect, resolve = socket.socket.connect, socket.getaddrinfo

    def require_loopback(host: object) -> None:
        if host != "127.0.0.1":
            raise OSError("the benchmarks do not use the network")

    def resolve_locally(host: Any, *arguments: Any, **options: Any) -> Any:
        require_loopback(host)
        return resolve(host, *arguments, **options)

    def connect_locally(self: socket.socket, address: Any) -> None:
        if self.family != socket.AF_UNIX:
            require_loopback(address[0])
        connect(self, address)

    socket.getaddrinfo = resolve_locally
    socket.socket.connect = connect_locally  # type: ignore[method-assign, assignment]


class Runner:
    """Its public methods are what a `Trial` can ask for."""

    def __init__(self, contender: ModuleType, bytes_before: int) -> None:
        self._contender = contender
        self._bytes_before = bytes_before
        self.counts: Callable[[], Counts] = dict

    def _tune_heap(self, work: Work) -> None:
        """Not in the kinds of work whose memory is compared, where it would count against the peer."""
        is_ours = self._contender.__name__.endswith(f".{OURS.module}")
        if not is_ours and work.kind not in ("crops", "manifest"):
            keep_freed_memory()

    def _reach_storage(self, work: Work) -> None:
        if bucket := work.bucket:
            os.environ.update(dict.fromkeys(("AWS_ENDPOINT_URL", "S3_ENDPOINT_URL"), bucket.endpoint))
            self.counts = lambda: traffic_in(bucket.counters)._asdict()
        if work.file_system:
            self.counts = slow_files.start(work.file_system)

    def counts_at_first_batch(self) -> Counts:
        return self._counts_at_first_batch

    def start(self, work: Work, settings: Settings) -> tuple[float, Batch]:
        """The seconds until the first batch, and that batch."""
        self._tune_heap(work)
        self._reach_storage(work)
        self._work = work
        self._workers = readers_in(settings)
        started = time.perf_counter()
        self._batches: Batches = getattr(self._contender, work.kind)(work, **settings)
        batch = next(self._batches)
        seconds = time.perf_counter() - started
        self._counts_at_first_batch = self.counts()
        return seconds, {name: np.array(np.asarray(value)) for name, value in batch.items()}

    def _take(self, seconds: float, most: float, pause_s: float) -> float:
        """As many batches from each worker, since they tend to finish together."""
        amount, end = 0.0, time.perf_counter() + seconds
        while True:
            for _ in range(self._workers):
                amount += self._work.amount(next(self._batches))
            if pause_s:
                time.sleep(pause_s)
            if amount >= most or time.perf_counter() >= end:
                return amount

    def turn(
        self, settle_s: float, skipped_batches: int, seconds: float, most: float, pause_s: float
    ) -> Turn:
        """What was made ahead goes uncounted: so many batches, and all that come within `settle_s`."""
        members = usage.group_members(os.getpgrp())
        disk_before = usage.disk_bytes(members)
        for _ in range(skipped_batches):
            next(self._batches)
        self._take(settle_s, most / 3, pause_s)
        counts_before = self.counts()
        cpu_before, started = usage.cpu_seconds(members), time.perf_counter()
        amount = self._take(seconds, most, pause_s)
        elapsed, cpu_s = time.perf_counter() - started, usage.cpu_seconds(members) - cpu_before
        counts = {name: count - counts_before[name] for name, count in self.counts().items()}
        private_bytes = usage.private_bytes(members) - self._bytes_before
        disk_bytes = usage.disk_bytes(members) - disk_before
        return Turn(amount / elapsed, cpu_s / amount, private_bytes, disk_bytes, amount, counts)

    def write(self, work: Work, folder: Path, settings: Settings) -> tuple[float, float]:
        """The seconds, and the CPU time, until the contender's own format is on the disk."""
        self._tune_heap(work)
        cpu_before, started = usage.cpu_seconds([os.getpid()]), time.perf_counter()
        self._contender.write(work, folder, **settings)
        for path in folder.rglob("*"):
            descriptor = os.open(path, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
        return time.perf_counter() - started, usage.cpu_seconds(
            usage.group_members(os.getpgrp())
        ) - cpu_before


def answer(connection: Connection, function: Callable[..., object], *arguments: object) -> None:
    try:
        connection.send((None, function(*arguments)))
    except Exception as error:
        traceback.print_exc()
        last_line = str(error).strip().rpartition("\n")[2]
        connection.send((f"{type(error).__name__}: {last_line}", None))


def serve_trial(connection: Connection, runner: Runner) -> None:
    os.setpgid(0, 0)
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        answer(connection, os.getpid)
        while request := connection.recv():
            answer(connection, getattr(runner, request[0]), *request[1:])
    finally:
        # Peers free their named shared memory at exit. The rest of Python's shutdown is only slow.
        with suppress(Exception):
            atexit._run_exitfuncs()
        os.killpg(0, signal.SIGKILL)


def main(module: str, descriptor: str) -> None:
    connection = Connection(int(descriptor))
    refuse_network()
    torch.set_num_threads(1)
    # A training process has PyTorch anyway, so only what comes after it counts as the loader's memory.
    bytes_before = usage.private_bytes([])
    name = f"suite.contenders.{module}"
    answer(connection, lambda: importlib.import_module(name).versions())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with suppress(EOFError):
        while True:
            trial = Connection(recv_handle(connection))
            if os.fork() == 0:
                connection.close()
                serve_trial(trial, Runner(sys.modules[name], bytes_before))
            trial.close()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
