"""SeaweedFS on loopback, with objects that are kept between runs."""

import fcntl
import http.client
import json
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from common import DEPS

WEED = DEPS / "seaweedfs/bin/weed"
KEY_ID, SECRET = "BENCHKEY", "bench-secret"
CHUNK_MB = 64
"""Each GET looks up the list of its object's chunks, so large chunks make it cheaper."""
PARTS = ("s3", "master", "volume", "filer")


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def _status_of(port: int, method: str, path: str, body: bytes | None = None) -> int:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        # With this type it does not try to compress.
        connection.request(method, path, body, {"Content-Type": "application/zip"})
        return connection.getresponse().status


class Seaweed:
    """If another process already serves the folder, that server is used, and left running."""

    def __init__(self, folder: Path) -> None:
        if not WEED.exists():
            raise FileNotFoundError(f"{WEED} is missing; install micromamba and run scripts/setup --tests")
        self._folder = folder
        (folder / "buckets").mkdir(parents=True, exist_ok=True)
        self._process: subprocess.Popen[bytes] | None = None
        with (folder / "lock").open("w") as lock, suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._start(lock.fileno())
        self._ports: dict[str, int] = json.loads((folder / "ports.json").read_text())
        self.port = self._ports["s3.port"]
        try:
            self._wait_until_ready()
        except BaseException:
            self.close()
            raise

    def _start(self, lock: int) -> None:
        keys = [{"accessKey": KEY_ID, "secretKey": SECRET}]
        identities = [
            {"name": "bench", "credentials": keys, "actions": ["Read", "List"]},
            {"name": "anonymous", "actions": ["Read", "List"]},
        ]
        (self._folder / "s3.json").write_text(json.dumps({"identities": identities}))
        names = [f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        (self._folder / "ports.json").write_text(json.dumps(ports))
        flags = {
            **ports,
            **dict.fromkeys(("ip", "ip.bind", "s3.ip.bind"), "127.0.0.1"),
            "s3.port.iceberg": 0,
            "master.telemetry": "false",
            "master.peers": "none",
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
            "s3.config": "s3.json",
            "dir": ".",
            "volume.max": 200,
            "volume.minFreeSpace": 0,
            "master.volumeSizeLimitMB": 8000,
            "volume.hasSlowRead": "false",
            "volume.readBufferSizeMB": 1,
            "volume.preStopSeconds": 0,
        }
        with (self._folder / "log").open("w") as log:
            self._process = subprocess.Popen(
                [WEED, "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())],
                cwd=self._folder,
                env={"HOME": str(self._folder), "GOGC": "off", "GOMEMLIMIT": "1500MiB"},
                pass_fds=[lock],
                stdout=log,
                stderr=log,
            )

    def _put(self, bucket: str, key: str, content: bytes) -> bool:
        path = f"/buckets/{bucket}/{key}?maxMB={CHUNK_MB}"
        return _status_of(self._ports["filer.port"], "PUT", path, content) == http.HTTPStatus.CREATED

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and (self._process is None or self._process.poll() is None):
            with suppress(OSError):
                if (
                    self._put("ready", "ready", b"yes")
                    and _status_of(self.port, "GET", "/ready/ready") == 200
                ):
                    return
            time.sleep(0.2)
        raise RuntimeError(f"SeaweedFS does not start; see {self._folder / 'log'}")

    def bucket(self, name: str, fill: Callable[[Path], object]) -> dict[str, int]:
        """The size of each object. The first time, they are uploaded from a folder that `fill` writes."""
        listing = self._folder / f"buckets/{name}.json"
        if not listing.exists():
            print(f"Making s3://{name}", file=sys.stderr)
            folder = listing.with_suffix(".partial")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            files = {
                str(path.relative_to(folder)): path for path in sorted(folder.rglob("*")) if path.is_file()
            }
            with ThreadPoolExecutor(2) as pool:
                if not all(pool.map(lambda key: self._put(name, key, files[key].read_bytes()), files)):
                    raise RuntimeError(f"SeaweedFS refuses an upload; see {self._folder / 'log'}")
            listing.write_text(json.dumps({key: path.stat().st_size for key, path in files.items()}))
            shutil.rmtree(folder)
        return dict(json.loads(listing.read_text()))

    def volumes_of(self, bucket: str) -> list[Path]:
        return sorted(self._folder.glob(f"{bucket}_*.dat"))

    def close(self) -> None:
        if self._process:
            # It has nothing left to write, and would take many seconds to stop by itself.
            self._process.kill()
            self._process.wait()
            for part in PARTS:  # No flag moves these.
                port = self._ports[f"{part}.port.grpc"]
                Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)
