"""Child processes that end with their part."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


class CheckError(Exception):
    """Goes into the part's result."""


@dataclass(frozen=True)
class Deadline:
    monotonic_s: float

    def left_s(self) -> float:
        return self.monotonic_s - time.monotonic()

    def check(self) -> None:
        if self.left_s() <= 0:
            raise CheckError("the part's time ran out")


def last_words(log: Path) -> str:
    return log.read_text(errors="replace")[-3000:]


@contextlib.contextmanager
def started(
    command: Sequence[object], log: Path, variables: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Afterwards it is killed, with all that it has started."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ | dict(variables or {}),
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run(
    command: Sequence[object], log: Path, deadline: Deadline, variables: Mapping[str, str] | None = None
) -> None:
    with started(command, log, variables) as process:
        try:
            status = process.wait(max(0, deadline.left_s()))
        except subprocess.TimeoutExpired:
            raise CheckError(f"the part's time ran out\n{last_words(log)}") from None
    if status != 0:
        raise CheckError(f"exit status {status}\n{last_words(log)}")
