"""The workers of one loader's Map."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import socket
import sys
import threading
import time
import warnings
import weakref
from typing import TYPE_CHECKING, NoReturn

from . import _core
from ._map_worker import serve

if TYPE_CHECKING:
    from .transforms import Map


class MapPool:
    """They start when the first batch is wanted, and end with this object or its process."""

    def __init__(self, transform: Map) -> None:
        self._transform = transform
        self.is_random = transform.random
        self.native = _core.MappedRows(transform.spec()["map"], transform.random)
        self._count = 0
        self._children: list[int] = []
        self._starting = threading.Lock()
        self.close = weakref.finalize(self, _stop, self.native, self._children, os.getpid())

    def start(self, threads: int) -> None:
        """A loader's thread waits while its row is mapped, so each has use for one process."""
        processes = self._transform.processes
        with self._starting:
            while self._count < max(1, threads if processes is None else processes) and self.close.alive:
                self._add_worker(in_process=processes == 0)
                self._count += 1

    def _add_worker(self, in_process: bool) -> None:
        own, theirs = socket.socketpair()
        for end in (own, theirs):
            end.setblocking(True)
        if in_process:
            threading.Thread(
                target=serve, args=(theirs, self._transform, False), daemon=True, name="shardwave-map"
            ).start()
        else:
            with theirs:
                self._children.append(_fork_worker(theirs, self._transform))
        self.native.add_worker(own.detach())


def _fork_worker(channel: socket.socket, transform: Map) -> int:
    """A fork, as in PyTorch's DataLoader, so that any function will do and its tables are shared."""
    parent = os.getpid()
    _flush()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
        child = os.fork()
    if child == 0:
        _work(channel, transform, parent)
    return child


def _work(channel: socket.socket, transform: Map, parent: int) -> NoReturn:
    try:
        gc.freeze()  # The parent's objects must not be finalised here.
        # Ctrl-C and a scheduler's warning reach all of a job's processes, and are for the parent to act on.
        signal.set_wakeup_fd(-1)
        for number in signal.valid_signals():
            if number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2) or (
                number != signal.SIGCHLD and callable(signal.getsignal(number))
            ):
                signal.signal(number, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # OpenMP's threads do not survive a fork.
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        os.environ["TOKENIZERS_PARALLELISM"] = "false"
        # What the function prints must be out before the worker is ended.
        with contextlib.suppress(AttributeError):
            sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
        serve(channel, transform, True)
    finally:
        os._exit(0)


def _end_with(parent: int) -> NoReturn:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(0)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _stop(native: _core.MappedRows, children: list[int], owner: int) -> None:
    if os.getpid() != owner:
        return
    native.hang_up()
    for child in children:
        # If another has waited for it, its id may be some other process's by now.
        with contextlib.suppress(ChildProcessError, ProcessLookupError):
            if os.waitpid(child, os.WNOHANG) == (0, 0):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
