"""The suite's side of the processes in which contenders run. `host.py` is the other."""

import itertools
import math
import os
import signal
import subprocess
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any, NamedTuple

from common import BUILD

from . import slow_files, store
from .results import Options
from .usage import group_members
from .work import Batch, Counts, Settings, Work

PATIENCE_S = 120


class Failure(Exception):
    """A contender could not be imported, raised an error, died or hung."""


class Turn(NamedTuple):
    rate: float
    cpu_s: float
    """For each sample."""
    private_bytes: int
    disk_bytes: int
    samples: float = 0
    counts: Counts = {}  # noqa: RUF012

    def per_sample(self, counter: str) -> float:
        return self.counts[counter] / self.samples


def receive(connection: Connection, patience_s: float = PATIENCE_S) -> Any:
    if not connection.poll(patience_s):
        raise Failure(f"gave no answer in {patience_s} s")
    try:
        error, value = connection.recv()
    except (EOFError, ConnectionError):
        raise Failure("its process died") from None
    if error:
        raise Failure(error)
    return value


def remove_leftovers(killed: list[int]) -> None:
    """OpenMP and PyTorch name shared memory after their process, and would have removed it at exit."""
    for pid, prefix in itertools.product(killed, ("__KMP_REGISTERED_LIB", "torch")):
        for path in Path("/dev/shm").glob(f"{prefix}_{pid}_*"):
            path.unlink(missing_ok=True)


class Trial:
    """A contender with one choice of settings. Between requests its processes are stopped."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._group: int = receive(connection)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._group, number)

    def _ask(self, *request: object, patience_s: float = PATIENCE_S) -> Any:
        self._signal(signal.SIGCONT)
        try:
            with suppress(ConnectionError):
                self._connection.send(request)
            return receive(self._connection, patience_s)
        finally:
            self._signal(signal.SIGSTOP)

    def start(self, work: Work, settings: Settings) -> tuple[float, Batch]:
        seconds, batch = self._ask("start", work, settings)
        return seconds, batch

    def turn(
        self,
        seconds: float,
        settle_s: float = 0.1,
        skipped_batches: int = 0,
        most: float = math.inf,
        pause_s: float = 0,
    ) -> Turn:
        return Turn(*self._ask("turn", settle_s, skipped_batches, seconds, most, pause_s))

    def counts(self) -> Counts:
        return dict(self._ask("counts"))

    def counts_at_first_batch(self) -> Counts:
        return dict(self._ask("counts_at_first_batch"))

    def write(self, work: Work, folder: Path, settings: Settings) -> tuple[float, float]:
        seconds, cpu_s = self._ask("write", work, folder, settings, patience_s=10 * PATIENCE_S)
        return seconds, cpu_s

    def close(self) -> None:
        if self._connection.closed:
            return
        members = group_members(self._group)
        self._signal(signal.SIGCONT)
        with suppress(ConnectionError):
            self._connection.send(None)
        self._connection.poll(1)  # Until all that hold the other end are gone.
        self._signal(signal.SIGKILL)
        self._connection.close()
        remove_leftovers(members)


class Hosts:
    """Starts each contender's host when it is first needed. What they print goes to `log`."""

    def __init__(self, python: Path, options: Options) -> None:
        self.versions: dict[str, str] = {}
        self.log = options.data / "contenders.log"
        self.log.write_text("")
        self._python = python
        self._scratch = options.scratch
        self._hosts: dict[str, tuple[subprocess.Popen[bytes], Connection]] = {}
        self._import_errors: dict[str, str] = {}

    def _start(self, module: str) -> None:
        ours, theirs = Pipe()
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "S3_"))
        }
        environment |= store.ENVIRONMENT | {
            "LD_PRELOAD": str(slow_files.library()),
            "HF_HOME": str(self._scratch / "huggingface"),
            "HF_HUB_OFFLINE": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "PYTHONPATH": f"{Path(__file__).parent.parent}:{BUILD.resolve() / 'python'}",
            "TMPDIR": str(self._scratch),
            "LITDATA_CACHE_DIR": str(self._scratch / "litdata"),
            "LITDATA_DISABLE_VERSION_CHECK": "1",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        with theirs, self.log.open("a") as log:
            process = subprocess.Popen(
                [self._python, "-m", "suite.host", module, str(theirs.fileno())],
                env=environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._hosts[module] = process, ours
        try:
            self.versions |= receive(ours)
        except Failure as error:
            self._import_errors[module] = f"could not be installed or imported ({error})"

    def trial(self, module: str) -> Trial:
        if module not in self._hosts:
            self._start(module)
        if module in self._import_errors:
            raise Failure(self._import_errors[module])
        process, connection = self._hosts[module]
        ours, theirs = Pipe()
        with theirs:
            send_handle(connection, theirs.fileno(), process.pid)
        return Trial(ours)

    def close(self) -> None:
        for process, connection in self._hosts.values():
            connection.close()
            process.kill()
            process.wait()
            remove_leftovers([process.pid])
