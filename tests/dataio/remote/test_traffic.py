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


@pytest.mark.parametrize("has_cache", [False, True])
def test_a_crop_at_the_end_of_a_row_fetches_nothing_of_its_neighbours(serve, tmp_path, has_cache):
    (tmp_path / "wav").mkdir()
    for number in range(64):
        soundfile.write(tmp_path / f"wav/{number}.wav", np.full(4 * 2**13 + 3000, number, np.int16), RATE)
    package().prepare(tmp_path / "wav", tmp_path / "packed")
    server = serve(Files(tmp_path))
    options = {"cache_dir": tmp_path / "cache", "cache_limit": "3MB"} if has_cache else {}
    with package().Loader(f"{server.url}/packed", batch_size=2, seconds=0.02, **options) as loader:
        starts = [start for _ in range(100) for start in loader.next_endless()["start_s"]]
    assert max(starts) * RATE > 4 * 2**13
    ranges = [(first, last) for path, first, last in ranges_in(server.requests) if "audio" in path]
    # Reading the shard's table takes one block.
    assert sum(last + 1 - first >= 2**17 for first, last in ranges) <= 1


def test_crops_of_a_few_kilobytes_fetch_little_more_than_their_bytes(serve, tmp_path):
    # Sparse files, which are far larger than all the blocks that a process keeps.
    for number in range(8):
        with soundfile.SoundFile(tmp_path / f"{number}.wav", "w", RATE, 1) as file:
            file.truncate(10**8)
    files = Files(tmp_path)
    server = serve(lambda request: time.sleep(0.01) or files(request))
    manifest = tmp_path / "songs.jsonl"
    manifest.write_text("".join(f'{{"path": "{server.url}/{number}.wav"}}\n' for number in range(8)))
    with package().Loader(manifest, batch_size=8, seconds=0.1) as loader:
        for _ in range(20):
            loader.next_endless()
        server.requests.clear()
        for _ in range(200):
            loader.next_endless()
    sizes = [last + 1 - first for _, first, last in ranges_in(server.requests)]
    assert np.median(sizes) == 0.1 * RATE * 2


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
