"""The benchmarks' proxy and slow file system pass on what they get, and count it exactly."""

import http.client
import json
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import soundfile
from suite import slow_files
from suite.proxy import Proxy, Traffic, traffic_in

CONTENT = random.Random(0).randbytes(3_000_000)


def answer_of(size):
    return f"HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n".encode() + CONTENT[:size]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.wfile.write(answer_of(int(self.path[1:])))


@pytest.fixture
def server_port():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.server_port
        server.shutdown()


@pytest.mark.parametrize("bytes_per_second", [0, 1e9])
def test_the_proxy_counts_what_it_passes_on(tmp_path, server_port, bytes_per_second):
    sizes = [0, 1, 70_000, len(CONTENT)]

    def get_all(port):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            for size in sizes:
                # So long that the proxy gets the request in pieces.
                connection.request("GET", f"/{size}", headers={"Padding": "x" * 9000})
                assert connection.getresponse().read() == CONTENT[:size]

    with closing(Proxy(server_port, tmp_path / "counters", 1, bytes_per_second)) as proxy:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(get_all, [proxy.port] * 3))
        assert traffic_in(proxy.counters) == Traffic(12, 3 * sum(len(answer_of(size)) for size in sizes), 3)


def counts_of(folder, statements):
    """Of a process that runs the statements in the folder's parent."""
    program = f"""
import ctypes, json, mmap, os, pathlib
from suite import slow_files, work
counts = slow_files.start(work.FileSystem(pathlib.Path({str(folder)!r})))
{statements}
print(json.dumps(counts()))
"""
    environment = os.environ | {"LD_PRELOAD": str(slow_files.library()), "PYTHONPATH": ":".join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", program], cwd=folder.parent, env=environment)
    return json.loads(output)


@pytest.fixture
def folder(tmp_path):
    for name in ("slow", "slow-not"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a").write_bytes(bytes(100))
    return tmp_path.resolve() / "slow"


CALLS = {
    "beside the folder": ("os.stat('slow-not/a'); open('slow-not/a').read()", (0, 0, 0, 0)),
    "look-ups": (
        "os.stat('slow/a'); os.lstat(os.path.abspath('slow/a')); os.access('slow/b', 0)",
        (3, 0, 0, 0),
    ),
    "reads": (
        "d = os.open('slow/a', 0); os.read(d, 7); os.pread(d, 50, 80); os.preadv(d, [bytearray(3)], 0)",
        (1, 3, 30, 1),
    ),
    "a reused descriptor": (
        "os.close(os.open('slow/a', 0)); os.read(os.open('slow-not/a', 0), 9)",
        (1, 0, 0, 1),
    ),
    "open files": (
        "d = os.open('slow', 0); os.close(os.open('a', 0, dir_fd=d)); [os.open('slow/a', 0) for _ in 'ab']",
        (4, 0, 0, 3),
    ),
    "a listing": ("assert os.listdir('slow') == ['a']", (1, 1, 0, 1)),
    "a mapping": ("mmap.mmap(os.open('slow/a', 0), 0, access=mmap.ACCESS_READ)", (1, 1, 100, 1)),
    "a stream": (
        "c = ctypes.CDLL(None); c.fopen.restype = ctypes.c_void_p\n"
        "f = ctypes.c_void_p(c.fopen(b'slow/a', b'r'))\n"
        "[c.fread(ctypes.create_string_buffer(10), 1, 10, f) for _ in 'ab']",
        (1, 1, 20, 1),
    ),
    "a child": ("os.fork() or (os.stat('slow/a'), os._exit(0)); os.wait()", (1, 0, 0, 0)),
    "a read that may not wait": (
        "assert ctypes.CDLL(None).preadv2(os.open('slow/a', 0), None, 0, None, 8) == -1",  # RWF_NOWAIT
        (1, 0, 0, 1),
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_file_system_counts_the_calls_in_its_folder(folder, name):
    statements, expected = CALLS[name]
    assert counts_of(folder, statements) == dict(zip(slow_files.COUNTERS, expected, strict=True))


def test_the_file_system_sees_what_libsndfile_reads(folder):
    soundfile.write(folder / "a.flac", np.random.default_rng(0).uniform(-1, 1, 50_000), 16_000)
    counts = counts_of(folder, "import soundfile; soundfile.read('slow/a.flac')")
    assert counts["most_open_files"] == 1
    assert counts["read_bytes"] >= (folder / "a.flac").stat().st_size
