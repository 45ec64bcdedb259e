"""What a rank asks of the file system as it starts, and how it notices changes all the same."""

import gzip
import os
import time

import h5py
import look_ups
import numpy as np
import pytest
from look_ups import clip, put, put_tar, take_until, trace
from python_inputs import run_script

import shardwave as sw

MOST = 500
MANY = 400
FORMATS = [
    "folder",
    "manifest",
    "tars",
    "tars_in_folders",
    "tars_by_pattern",
    "shar",
    "shards",
    "flac_shards",
    "hdf5",
    "arrays",
]


@pytest.fixture(autouse=True)
def _own_indexes(tmp_path, monkeypatch):
    monkeypatch.setenv("SHARDWAVE_INDEX_DIR", str(tmp_path / "indexes"))


def indexed(kind, root, count=MANY):
    source = getattr(look_ups, kind)(root, count)
    sw.Loader(source, batch_size=2).close()
    return source


@pytest.mark.parametrize("kind", FORMATS)
def test_a_start_costs_the_same_whatever_the_size(tmp_path, kind):
    small, large = (trace(tmp_path, indexed(kind, tmp_path / str(n), n)) for n in (300, 900))
    assert len(large.opening) == len(small.opening)
    assert 0 < len(large.opening) + len(large.reading) <= MOST


@pytest.mark.parametrize("kind", ["parquet_in_partitions", "parquet_in_the_hubs_cache"])
def test_a_start_looks_at_few_of_many_parquet_files(tmp_path, kind):
    calls = trace(tmp_path, indexed(kind, tmp_path / "data", 900))
    assert 0 < len(calls.opening) + len(calls.reading) <= MOST


@pytest.mark.parametrize(
    "options", [{}, {"columns": ["audio", "text"], "text_fields": ["mood"], "where": ["mood=calm"]}]
)
def test_thousands_of_side_files_cost_no_more(tmp_path, options):
    for row in range(1200):
        stem = tmp_path / f"data/{row % 300}/{row}"
        put(stem.with_suffix(".wav"), clip(row))
        put(stem.with_suffix(".txt"), b"one")
        put(stem.with_suffix(".json"), b'{"mood": "calm"}')
    sw.Loader(tmp_path / "data", batch_size=2, **options).close()
    calls = trace(tmp_path, tmp_path / "data", **options)
    assert 0 < len(calls.opening) + len(calls.reading) <= MOST


@pytest.mark.parametrize(
    ("kind", "sources", "rows"), [("manifest", 50, 12), ("folder", 25, 30), ("tars", 5, 200)]
)
def test_a_mixture_shares_the_look_ups(tmp_path, kind, sources, rows):
    mixture = [indexed(kind, tmp_path / str(i), rows) for i in range(sources)]
    assert len(trace(tmp_path, mixture).opening) <= MOST


@pytest.mark.parametrize("kind", ["manifest", "tars", "shards"])
def test_a_cached_file_costs_one_look_up_and_a_cached_shard_none(tmp_path, kind):
    source = indexed(kind, tmp_path / "data", 600)
    options = {"cache_dir": tmp_path / "cache", "text_fields": ["label"], "batch_size": 100}
    trace(tmp_path, source, batches=12, **options)
    assert len(trace(tmp_path, source, **options).opening) <= MOST
    # A full check leaves nothing for the sweep, whose look-ups go by the clock and not by rows.
    reading = trace(tmp_path, source, batches=60, recheck=True, **options).reading
    paths = [call.split('"')[1] for call in reading if f"{tmp_path}/data" in call]
    if "shard" in kind:
        assert paths == []
    # In ten epochs. Two threads may come to a file at once.
    assert len(paths) <= 1.2 * len(set(paths))


def test_an_uncached_row_costs_one_look_up(tmp_path):
    source = indexed("manifest", tmp_path / "data", 150)
    calls = trace(tmp_path, source, batches=15, batch_size=10, threads=1, io_threads=1).reading
    assert {call.partition("(")[0] for call in calls} == {"openat"}
    assert len({call.split('"')[1] for call in calls}) == 150
    # Two threads may come to a file at once.
    assert len(calls) < 200


OPEN_FILES = """
import os, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (int(sys.argv[2]), resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
before = len(os.listdir("/proc/self/fd"))
with sw.Loader(sys.argv[1], batch_size=20) as loader:
    print(sum(len(batch["row"]) for batch in loader))
print(len(os.listdir("/proc/self/fd")) - before)
"""


@pytest.mark.parametrize(("limit", "kept"), [(4000, 256), (200, 50)])
def test_few_files_stay_open(tmp_path, limit, kept):
    out, _ = run_script(OPEN_FILES, indexed("manifest", tmp_path / "data"), limit)
    assert out.split() == [str(MANY), str(kept)]


def test_a_virtual_array_may_have_more_files_than_can_be_open(tmp_path):
    layout = h5py.VirtualLayout((300, 1, 8), np.float32)
    for row in range(300):
        with h5py.File(tmp_path / f"{row}.h5", "w") as file:
            file["part"] = np.full((1, 8), row, np.float32)
        layout[row] = h5py.VirtualSource(tmp_path / f"{row}.h5", "part", (1, 8))
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("waveforms", layout)
    rows, kept = run_script(OPEN_FILES, tmp_path / "all.h5", 200)[0].split()
    assert int(rows) == 300
    assert int(kept) <= 50


def warm(source, cache, **options):
    loader = sw.Loader(source, batch_size=20, cache_dir=cache, seconds=0.005, **options)
    for _ in range(2 * loader.steps_per_epoch):
        loader.next_endless()
    return loader


def frames_of(loader, row):
    return loader.dataset.audio_format(row).frames


# Of 400 files a start looks at the rows 0, 2, 4 and so on, and a first sweep begins with row 0.
def test_a_file_that_changed_behind_a_warm_cache_ends_the_job_and_is_indexed_again(tmp_path):
    source = indexed("manifest", tmp_path / "data")
    warm(source, tmp_path / "cache", recheck=True).close()
    put(source.parent / "audio/00003.wav", clip(3, 160))
    loader = sw.Loader(source, batch_size=20, cache_dir=tmp_path / "cache", seconds=0.005)
    rows = []
    with pytest.raises(sw.IoError, match=r"00003\.wav.*changed after it was indexed; start again"):
        rows.extend(row for batch in loader for row in batch["row"].tolist())
    assert 3 not in rows
    with pytest.raises(sw.IoError, match=r"00003\.wav"):
        loader.next_endless()
    assert frames_of(sw.Loader(source, batch_size=2, seconds=0.005, rank=5, world_size=8), 3) == 160


@pytest.mark.parametrize("kind", ["manifest", "tars"])
def test_a_change_that_a_read_meets_is_indexed_at_the_next_start(tmp_path, kind):
    source = indexed(kind, tmp_path / "data")
    if kind == "tars":
        put_tar(source / "00395.tar", {"395.wav": clip(1, 160), "395.json": b'{"label": "a"}'})
    else:
        put(source.parent / "audio/00395.wav", clip(1, 160))
    options = {"batch_size": 20, "seconds": 0.005}
    with pytest.raises(sw.IoError, match=r"00395.*changed after it was indexed; start again"):
        list(sw.Loader(source, **options))
    again = sw.Loader(source, **options)
    assert frames_of(again, 395) == 160
    assert len(list(again)) == 20


def test_a_tar_that_was_only_touched_costs_one_restart(tmp_path):
    source = indexed("tars", tmp_path / "data")
    os.utime(source / "00395.tar", (1e9, 1e9))
    with pytest.raises(sw.IoError, match="start again"):
        list(sw.Loader(source, batch_size=20))
    assert len(list(sw.Loader(source, batch_size=20))) == 20


def test_a_shard_that_was_cut_short_is_refused_at_the_next_start(tmp_path):
    source = indexed("shards", tmp_path / "data")
    shard = sorted(path for path in source.rglob("*.shard") if "audio" in str(path.relative_to(source)))[1]
    os.truncate(shard, 100)
    loader = sw.Loader(source, batch_size=2)
    with pytest.raises(sw.IoError, match=shard.name):
        take_until(loader)
    with pytest.raises(sw.DataError, match="has 100 bytes"):
        sw.Loader(source, batch_size=2)


def test_a_changed_manifest_of_a_shar_is_noticed(tmp_path):
    source = indexed("shar", tmp_path / "data")
    cut = {"id": "c1", "start": 0, "duration": 0.01, "type": "MonoCut", "mood": "calm"}
    put(source / "cuts.000001.jsonl.gz", gzip.compress(look_ups.lines([cut])))
    with pytest.raises(sw.IoError, match=r"cuts\.000001"):
        take_until(sw.Loader(source, batch_size=2))
    assert sw.Loader(source, batch_size=2).dataset.metas(1)["mood"] == "calm"


def add_to_a_folder_that_no_start_looks_at(source, scratch):
    """One that lies in the second half of the folders."""
    opening = "".join(trace(scratch, source, batches=0).opening)
    folder = next(path for path in sorted(source.glob("02/*")) if f'{path}/"' not in opening)
    put(folder / "b.wav", clip(0))
    return folder


def test_the_ranks_share_the_sweep_and_added_rows_come_with_the_next_start(tmp_path, caplog):
    source = indexed("folder", tmp_path / "data")
    folder = add_to_a_folder_that_no_start_looks_at(source, tmp_path)
    loaders = [sw.Loader(source, batch_size=1, rank=rank, world_size=16, threads=1) for rank in range(16)]
    assert {len(loader.dataset) for loader in loaders} == {MANY}
    for loader in loaders:
        loader.next()

    def has_warned():
        for loader in loaders:
            loader.next_endless()
        return caplog.messages

    take_until(loaders[0], has_warned)
    (warning,) = caplog.messages
    assert warning.startswith(f"{folder}/: changed after it was indexed")
    assert len(sw.Loader(source, batch_size=2).dataset) == MANY + 1


def test_a_manifest_that_is_put_beside_tars_in_many_folders_is_taken(tmp_path):
    source = indexed("tars_in_folders", tmp_path / "data", 20)
    put(source / "00007/tarred_audio_manifest.json", look_ups.lines([{"audio_filepath": "7.wav"}]))
    assert len(sw.Loader(source, batch_size=1).dataset) == 1


def test_a_dataset_and_a_command_still_look_at_every_folder(tmp_path, shardwave):
    source = indexed("folder", tmp_path / "data")
    add_to_a_folder_that_no_start_looks_at(source, tmp_path)
    assert len(sw.Dataset(source)) == MANY + 1
    sw.Loader(source, batch_size=2).close()
    put(source / "03/00301/b.wav", clip(0))
    assert shardwave.json("inspect", source)["splits"]["train"]["rows"] == MANY + 2


def test_short_jobs_go_on_where_the_last_one_stopped(tmp_path):
    source = indexed("folder", tmp_path / "data")
    folder = add_to_a_folder_that_no_start_looks_at(source, tmp_path)
    # Each has a sixteenth of the folders for its share, and that folder is not in the first.
    deadline = time.monotonic() + 300
    while len((loader := sw.Loader(source, batch_size=1, rank=7, world_size=16)).dataset) == MANY:
        assert time.monotonic() < deadline
        loader.next()
        time.sleep(0.5)
        loader.close()
    assert f"{folder.relative_to(source)}/b.wav" in {
        loader.dataset.metas(row)["path"] for row in range(MANY + 1)
    }


def test_the_file_of_a_row_that_is_left_out_may_go(tmp_path, caplog):
    source = indexed("manifest", tmp_path / "data")
    loader = sw.Loader(source, batch_size=2)
    loader.exclude_rows([3])
    (source.parent / "audio/00003.wav").unlink()
    take_until(loader, lambda: caplog.messages)
    assert "00003.wav: changed after it was indexed" in caplog.text
    assert loader.next_endless()["audio"].shape == (2, 1, 80)


def test_a_sweep_holds_up_neither_a_fork_nor_the_exit(tmp_path):
    script = """
    import os
    loader = sw.Loader(sys.argv[1], batch_size=2)
    loader.next()
    if os.fork() == 0:
        print(sw.Loader(sys.argv[1], batch_size=2).next()["step"])
        sys.exit(0)
    print(os.wait()[1])
    """
    assert run_script(script, indexed("manifest", tmp_path / "data"))[0].split() == ["0", "0"]
