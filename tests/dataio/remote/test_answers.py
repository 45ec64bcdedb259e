"""Servers that answer something else than was asked, or ask us to wait."""

import gzip
import re
import time
from email.utils import formatdate

import numpy as np
import pytest
from remote_data import write_memmap
from remote_servers import Files, Request, s3_error

CHUNKED = {"Transfer-Encoding": "chunked"}
ROW = ("--row", 399, "--column", "vae")


@pytest.fixture
def values(tmp_path):
    return write_memmap(tmp_path / "data" / "set", rows=400)


def shifted(headers, first_by, last_by):
    first, last, size = map(int, re.findall(r"\d+", headers["Content-Range"]))
    return headers | {"Content-Range": f"bytes {first + first_by}-{last + last_by}/{size}"}


WRONG = {
    "earlier": lambda headers, body: (206, shifted(headers, -16, -16), body),
    "from earlier": lambda headers, body: (206, shifted(headers, -16, 0), body),
    "later": lambda headers, body: (206, shifted(headers, 16, 0), body[16:]),
    "past the end": lambda headers, body: (206, shifted(headers, 0, 16), body + bytes(16)),
    "longer body": lambda headers, body: (206, headers, bytes(16) + body),
    "longer body in chunks": lambda headers, body: (206, headers | CHUNKED, bytes(16) + body),
    "shorter body": lambda headers, body: (206, headers, body[16:]),
    "shorter body in chunks": lambda headers, body: (206, headers | CHUNKED, body[16:]),
    "compressed": lambda headers, body: (
        206,
        headers | {"Content-Encoding": "gzip"} | CHUNKED,
        gzip.compress(body),
    ),
    "only accepted": lambda headers, body: (202, headers, body),
}


@pytest.mark.parametrize("fault", WRONG)
@pytest.mark.usefixtures("values")
def test_other_bytes_than_were_asked_for_are_an_error(shardwave, serve, tmp_path, fault):
    def answer(request):
        status, headers, body = Files(tmp_path)(request)
        is_start = request.headers["range"].startswith("bytes=0-")
        return (status, headers, body) if is_start else WRONG[fault](headers, body)

    message = shardwave.error("show", f"{serve(answer).url}/data/set", *ROW)
    assert "vae.bin (row 399): its server sends other bytes than were asked for" in message


def in_chunks(files, request):
    status, headers, body = Files(files.folder, heeds_ranges=False)(request)
    return status, headers | CHUNKED, body


def range_as_200(files, request):
    status, headers, body = files(request)
    return 200 if status == 206 else status, headers, body


def short_ranges(files, request):
    first, last = map(int, re.findall(r"\d+", request.headers["range"]))
    return files(Request(0, request.path, {"range": f"bytes={first}-{min(last, first + 9999)}"}, 0))


@pytest.mark.parametrize("habit", [in_chunks, range_as_200, short_ranges])
def test_unusual_answers_that_are_right_are_read(shardwave, serve, tmp_path, values, habit):
    url = f"{serve(lambda request: habit(Files(tmp_path), request)).url}/data/set"
    np.testing.assert_array_equal(
        shardwave.array(url, 399, "--column", "vae", env={"AWS_MAX_ATTEMPTS": "2"}), values[399]
    )


def test_a_large_object_in_chunks_is_refused(shardwave, serve, tmp_path):
    write_memmap(tmp_path, rows=2, width=600_000)
    url = serve(lambda request: in_chunks(Files(tmp_path), request)).url
    assert "larger than 16 MiB" in shardwave.error("inspect", url)


WAITS = {
    "seconds": lambda now, wait: {"Retry-After": wait},
    "date": lambda now, wait: {
        "Date": formatdate(now, usegmt=True),
        "Retry-After": formatdate(now + wait, usegmt=True),
    },
    "policies": lambda now, wait: {"RateLimit": f'"day";r=500;t=80000, "minute";r=0;t={wait}'},
    "older draft": lambda now, wait: {"RateLimit": f"limit=100, remaining=0, reset={wait}"},
    "reset": lambda now, wait: {"RateLimit-Reset": wait},
    "epoch": lambda now, wait: {"Date": formatdate(now, usegmt=True), "X-RateLimit-Reset": now + wait},
}


@pytest.mark.parametrize("form", WAITS)
def test_a_wait_that_is_asked_for_is_kept(shardwave, serve, tmp_path, values, form):
    opens_at = []

    def answer(request):
        opens_at.append(time.monotonic() + 1)
        is_open = time.monotonic() >= opens_at[0]
        return Files(tmp_path)(request) if is_open else (429, WAITS[form](1_500_000_000, 1), b"")

    url, env = f"{serve(answer).url}/data/set", {"AWS_MAX_ATTEMPTS": "2"}
    np.testing.assert_array_equal(shardwave.array(url, 399, "--column", "vae", env=env), values[399])
    closed = serve(lambda request: (503, WAITS[form](1_500_000_000, 7200), b""))
    assert "asks for a wait of 7200 s" in shardwave.error("inspect", closed.url)


def test_a_quota_that_is_not_spent_asks_for_no_wait(shardwave, serve, tmp_path, values):
    busy = s3_error(503, "SlowDown", RateLimit='"day";r=500;t=80000')
    server = serve(lambda request: busy if request.number == 0 else Files(tmp_path)(request))
    np.testing.assert_array_equal(
        shardwave.array(f"{server.url}/data/set", 399, "--column", "vae"), values[399]
    )
