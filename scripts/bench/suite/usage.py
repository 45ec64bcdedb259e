"""What the processes of a process group have used, from Linux's /proc."""

import os
import resource
import time
from contextlib import suppress
from pathlib import Path


def group_members(group: int) -> list[int]:
    members = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(ProcessLookupError):
            if os.getpgid(pid) == group:
                members.append(pid)
    return members


def cpu_seconds(members: list[int]) -> float:
    """With children that have ended."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    total = ended.ru_utime + ended.ru_stime
    for pid in members:
        with suppress(OSError):
            total += time.clock_gettime((~pid << 3) | 2)  # The clock that clock_getcpuclockid() names.
    return total


def _sum_of_fields(pid: int, file: str, *names: str) -> int:
    try:
        lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return sum(int(line.split()[1]) for line in lines if line.partition(":")[0] in names)


def private_bytes(members: list[int]) -> int:
    """This process's memory that no file backs, and what each of the others does not share."""
    own = _sum_of_fields(os.getpid(), "status", "RssAnon", "RssShmem")
    others = (_sum_of_fields(pid, "smaps_rollup", "Private_Dirty") for pid in members if pid != os.getpid())
    return 1024 * (own + sum(others))


def disk_bytes(members: list[int]) -> int:
    return sum(_sum_of_fields(pid, "io", "read_bytes") for pid in members)
