"""What is read of Parquet and Arrow files, counted by the loader and by a server."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from built import package
from hub_files import AUDIO, HUB_LAYOUTS, RATE_HZ, decoded, embedded, encoded, noise, with_features, write
from remote_servers import Files, Server

LAYOUTS = {**HUB_LAYOUTS, "arrow": {"row_group_size": 20}}


def write_clips(folder, layout, clips, **options):
    table = pa.table({"text": [f"row {row}" for row in range(len(clips))], "audio": embedded(clips)})
    path = folder / ("a.arrow" if layout == "arrow" else "a.parquet")
    return write(path, with_features(table, audio=AUDIO), **LAYOUTS[layout] | options)


def bytes_for_an_epoch(path, **options):
    """And the batches. The count includes a few rows of the next epoch, which are read ahead."""
    with package().Loader(path, batch_size=1, shuffle="uniform", framework="numpy", **options) as loader:
        batches = list(loader)
        return loader.timings().source_bytes, batches


@pytest.fixture(scope="module")
def ten_second_clips():
    return [encoded(noise(row, 10 * RATE_HZ, 200)) for row in range(60)]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    started = Server(Files(tmp_path))
    yield started
    started.stop()


def bytes_served(server):
    ranges = [request.headers["range"].removeprefix("bytes=").split("-") for request in server.requests]
    return sum(int(last) + 1 - int(first) for first, last in ranges)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_row_costs_its_own_bytes(tmp_path, ten_second_clips, layout):
    read, batches = bytes_for_an_epoch(write_clips(tmp_path, layout, ten_second_clips))
    assert len(batches) == len(ten_second_clips)
    assert 0.9 < read / sum(map(len, ten_second_clips)) < 1.25


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_cache_holds_just_the_row(tmp_path, ten_second_clips, layout):
    path, clip = write_clips(tmp_path, layout, ten_second_clips[:9]), ten_second_clips[4]
    cached = {"cache_dir": tmp_path / "cache"}
    read, (batch,) = bytes_for_an_epoch(path, where="text=row 4", **cached)
    np.testing.assert_array_equal(batch["audio"][0], decoded(clip))
    assert 0.9 < read / len(clip) < 1.25
    assert bytes_for_an_epoch(path, where="text=row 4", **cached)[0] == 0
    assert bytes_for_an_epoch(path, where="text=row 6", **cached)[0] > 0.9 * len(clip)


@pytest.mark.parametrize("form", [("MP3", None, 2000), ("WAV", None, 30), ("WAV", "FLOAT", 2000)])
def test_small_clips_and_those_that_snappy_shrinks(tmp_path, form):
    kind, subtype, level = form
    clips = [encoded(noise(row, 10 * RATE_HZ, level) / 32768, kind, subtype) for row in range(4)]
    read, batches = bytes_for_an_epoch(write_clips(tmp_path, "dictionary", clips * 8))
    assert len(batches) == 8 * len(clips)
    assert 0 < read / (8 * sum(map(len, clips))) < 1.3


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_crop_of_a_long_clip_seeks(tmp_path, layout):
    clips = [encoded(noise(row, 60 * RATE_HZ), kind) for row, kind in enumerate(["FLAC", "WAV"])]
    read, batches = bytes_for_an_epoch(write_clips(tmp_path, layout, clips), seconds=1.0)
    assert 0 < read < 0.1 * sum(map(len, clips))
    for batch in batches:
        first = round(batch["start_s"][0] * RATE_HZ)
        np.testing.assert_array_equal(
            batch["audio"][0], decoded(clips[batch["row"][0]])[:, first : first + RATE_HZ]
        )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_opening_reads_no_clips_and_a_scan_reads_each_once(
    shardwave, tmp_path, server, ten_second_clips, layout
):
    path = write_clips(
        tmp_path, layout, ten_second_clips, row_group_size=20 if layout == "dictionary" else 60
    )
    url, size = f"{server.url}/{path.name}", path.stat().st_size
    assert shardwave.json("show", url, "--row", 59, "--column", "text")["metas"]["text"] == "row 59"
    assert bytes_served(server) < 400_000
    assert len(server.requests) <= 12
    server.requests.clear()
    np.testing.assert_array_equal(shardwave.array(url, 59), decoded(ten_second_clips[59]))
    assert bytes_served(server) < 0.7 * size
    shardwave("inspect", url)
    assert bytes_served(server) < 1.2 * size
    assert len(server.requests) <= 25


def test_a_first_batch_reads_a_small_share_of_what_was_never_indexed(tmp_path, ten_second_clips):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    shard = write_clips(tmp_path, "dictionary", ten_second_clips, row_group_size=5)
    (tmp_path / "set").mkdir()
    for number in range(200):
        (tmp_path / f"set/{number}.parquet").hardlink_to(shard)
    loader_of, before = package().Loader, bytes_read()
    with loader_of(tmp_path / "set", batch_size=4, framework="numpy") as loader:
        loader.next()
        assert 0 < bytes_read() - before < 0.1 * 200 * shard.stat().st_size


def test_a_state_from_before_the_scan_resumes_after_it(shardwave, tmp_path, ten_second_clips):
    path = write_clips(tmp_path, "dictionary", ten_second_clips, row_group_size=5)
    options = {"batch_size": 2, "seconds": 1.0, "framework": "numpy"}
    with package().Loader(path, **options) as loader:
        loader.next()
        state, expected = loader.state_dict(), loader.next()
    shardwave("index", path)
    with package().Loader(path, **options) as loader:
        loader.load_state_dict(state)
        np.testing.assert_array_equal(loader.next()["audio"], expected["audio"])
