"""What a loader asks of a store: how many requests, how many at once, and how many bytes."""

import threading
import time

import numpy as np
import pytest
import soundfile
from built import package
from remote_servers import Files, s3_error

RATE = 16_000


@pytest.fixture(scope="module")
def songs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("songs")
    (folder / "wav").mkdir()
    rng = np.random.default_rng(0)
    for number in range(8):
        soundfile.write(folder / f"wav/{number}.wav", rng.integers(-9999, 9999, 200 * RATE, np.int16), RATE)
    package().prepare(folder / "wav", folder / "packed")
    return folder


def crops_of(source, steps, **options):
    with package().Loader(
        source, batch_size=8, seconds=1, endless=True, framework="numpy", **options
    ) as loader:
        return [batch["audio"].copy() for batch, _ in zip(loader, range(steps), strict=False)]


def ranges_in(requests):
    return [(one.path, *map(int, one.headers["range"].removeprefix("bytes=").split("-"))) for one in requests]


def test_a_crop_of_a_long_row_is_one_request_for_little_more_than_its_bytes(serve, songs):
    server = serve(Files(songs))
    package().Dataset(f"{server.url}/packed")[0]
    server.requests.clear()
    np.testing.assert_array_equal(crops_of(f"{server.url}/packed", 40), crops_of(songs / "packed", 40))
    sizes = [last + 1 - first for _, first, last in ranges_in(server.requests)]
    table_bytes = 8 * -(-200 * RATE * 2 // 2**14)
    assert 1 <= sizes.count(table_bytes) <= 8
    crops = [size for size in sizes if 2 * RATE <= size <= 2 * RATE + 2**15]
    assert len(crops) >= 40 * 8
    assert len(sizes) - len(crops) < 30


def test_a_store_that_throttles_gets_fewer_requests_at_once(serve, songs):
    files, lock = Files(songs), threading.Lock()
    under_way = 0
    refused = []

    def answer(request):
        nonlocal under_way
        with lock:
            refused.append(under_way >= 6)
            if refused[-1]:
                return s3_error(503, "SlowDown")
            under_way += 1
        time.sleep(0.02)
        with lock:
            under_way -= 1
        return files(request)

    np.testing.assert_array_equal(crops_of(f"{serve(answer).url}/packed", 60), crops_of(songs / "packed", 60))
    assert any(refused)
    assert np.mean(refused) < 0.15
