"""The proxy that makes a store distant; see slow/proxy.cpp."""

import resource
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

from .native import compiled


class Traffic(NamedTuple):
    requests: int = 0
    answer_bytes: int = 0
    connections: int = 0


def traffic_in(counters: Path) -> Traffic:
    return Traffic(*struct.unpack("3q", counters.read_bytes()))


class Proxy:
    def __init__(self, server_port: int, counters: Path, delay_ms: int, bytes_per_second: float = 0) -> None:
        self.counters = counters
        command = [compiled("proxy"), server_port, delay_ms, bytes_per_second, counters]
        self._process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        # Each connection takes four descriptors.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.prlimit(self._process.pid, resource.RLIMIT_NOFILE, (most, most))
        assert self._process.stdout
        self.port = int(self._process.stdout.readline())
        self.endpoint = f"http://127.0.0.1:{self.port}"

    def close(self) -> None:
        self._process.communicate()
