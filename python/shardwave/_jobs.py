"""Waits for native work in short stretches, between which Python handles Ctrl-C."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from . import _core

T = TypeVar("T")

TURN_S = 0.05
# Work that does not stop in this time waits for a lock or a file, and is left to end by itself.
STOP_S = 2.0
LOG_EVERY_S = 5.0

logger = logging.getLogger("shardwave")


class Progress(NamedTuple):
    """How far a long task has come. A `total` of 0 means that it is not known."""

    task: str
    done: int
    total: int
    unit: str


def log_warnings() -> None:
    for warning in _core.take_warnings():
        logger.warning("%s", warning)


def finish(
    job: _core.Job[T],
    progress: Callable[[Progress], object] | None = None,
    helper: Callable[..., Any] | None = None,
) -> T:
    """The job's result. `helper` does what the job asks of this thread."""
    try:
        logged = time.monotonic()
        is_done = False
        while not is_done:
            is_done = job.wait(TURN_S, helper)
            log_warnings()
            latest = job.take_progress()
            if latest and progress:
                progress(Progress(*latest))
            elif latest and time.monotonic() - logged > LOG_EVERY_S:
                logged = time.monotonic()
                task, done, total, unit = latest
                logger.info("%s: %s %s", task, f"{done}/{total}" if total else done, unit)
    except BaseException:
        job.cancel()
        job.wait(STOP_S, None)
        raise
    return job.take_result()
