"""Files that are repaired, touched or replaced where the sample of a start does not look."""

import os
import shutil

import look_ups
import numpy as np
import pytest
import soundfile
from look_ups import clip, lines, put, put_tar, take_until, trace

import shardwave as sw

ROWS = 400
# So many rows of this length are too much to scan at the start.
LONG = 20_000
OPTIONS = {"batch_size": 20, "seconds": 0.005}


@pytest.fixture(autouse=True)
def _own_indexes(tmp_path, monkeypatch):
    monkeypatch.setenv("SHARDWAVE_INDEX_DIR", str(tmp_path / "indexes"))


def manifest(root, frames, rows=ROWS):
    for row in range(rows):
        put(root / f"{row:05}.wav", clip(row, frames))
    put(root / "rows.jsonl", lines({"path": f"{row:05}.wav"} for row in range(rows)))
    return root / "rows.jsonl"


def rows_of_an_epoch(source, **options):
    with sw.Loader(source, **OPTIONS, **options) as loader:
        return sorted(int(row) for batch in loader for row in batch["row"])


def test_a_new_column_never_takes_old_offsets_for_a_rewritten_tar(tmp_path):
    for row in range(ROWS):
        put_tar(tmp_path / f"data/{row:05}.tar", {f"{row}.wav": clip(row), f"{row}.txt": b"old"})
    sw.Loader(tmp_path / "data", columns=["audio"], **OPTIONS).close()
    put_tar(tmp_path / "data/00395.tar", {"395.txt": b"new", "395.wav": clip(395, 2000)})
    options = {"columns": ["text"], "batch_size": ROWS, "shuffle": "none"}
    with pytest.raises(sw.IoError, match=r"00395\.tar.*start again, and it will be indexed anew"):
        sw.Loader(tmp_path / "data", **options)
    assert sw.Loader(tmp_path / "data", **options).next()["text"][394:397] == ["old", "new", "old"]


def test_the_run_that_indexes_a_repaired_file_does_not_watch_the_old_index(tmp_path, caplog):
    source = manifest(tmp_path / "data", 80)
    put(source.parent / "00003.wav", b"no audio")
    sw.Loader(source, on_bad_row="substitute", **OPTIONS).close()
    put(source.parent / "00003.wav", clip(3))
    with sw.Loader(source, **OPTIONS) as loader, sw.Loader(source, **OPTIONS) as later:
        for each in (loader, later):
            each.exclude_rows([20])
            each.next()
        # Sweeps go in order, so when the later one finds this, the first is past the repaired file.
        (source.parent / "00020.wav").unlink()
        take_until(later, lambda: "00020.wav" in caplog.text)
        loader.next_endless()
    assert "00003.wav: changed" not in caplog.text


def test_a_repair_in_a_partly_scanned_source_shows_at_the_next_start(tmp_path):
    source = manifest(tmp_path / "data", LONG)
    put(source.parent / "00003.wav", b"no audio")
    options = {"batch_size": 4, "seconds": 0.005, "shuffle": "none"}
    with sw.Loader(source, **options) as loader, pytest.raises(sw.DataError, match=r"00003\.wav"):
        loader.next()
    # A start that does not come to the row must not use up the note.
    sw.Loader(source, **options).close()
    put(source.parent / "00003.wav", clip(3, LONG))
    assert list(sw.Loader(source, **options).next()["row"]) == [0, 1, 2, 3]


def test_a_state_tells_of_a_checksum_that_it_lacks_and_tries_again(tmp_path, caplog):
    source = manifest(tmp_path / "data", LONG)
    loader = sw.Loader(source, shuffle="none", batch_size=2, seconds=0.005)
    file = source.parent / "00395.wav"
    file.rename(tmp_path / "aside")
    assert "content" not in loader.state_dict()["sources"][0]
    assert "00395.wav" in caplog.text
    assert "this state has no checksum" in caplog.text
    (tmp_path / "aside").rename(file)
    assert "content" in loader.state_dict()["sources"][0]


def test_a_resume_that_meets_a_changed_file_works_the_next_time(tmp_path, monkeypatch):
    source = manifest(tmp_path / "data", LONG)
    options = {"shuffle": "none", "batch_size": 2, "seconds": 0.005}
    state = sw.Loader(source, **options).state_dict()
    # As on another node, whose index has no checksums yet.
    monkeypatch.setenv("SHARDWAVE_INDEX_DIR", str(tmp_path / "other indexes"))
    loader = sw.Loader(source, **options)
    os.utime(source.parent / "00395.wav", (2e8, 2e8))
    with pytest.raises(sw.IoError, match=r"00395\.wav.*start again, and it will be indexed anew"):
        loader.load_state_dict(state)
    sw.Loader(source, **options).load_state_dict(state)


def test_touched_shards_serve_before_all_are_scanned(tmp_path):
    source = manifest(tmp_path / "raw", 80)
    noise = np.random.default_rng(0)
    for row in range(ROWS):
        soundfile.write(source.parent / f"{row:05}.wav", noise.uniform(-1, 1, LONG), look_ups.RATE)
    sw.prepare(source, tmp_path / "prepared", encoding="flac", shard_bytes=1 << 20)
    shutil.rmtree(tmp_path / "indexes")
    sw.Loader(tmp_path / "prepared", **OPTIONS).close()
    for shard in (tmp_path / "prepared").rglob("*.shard"):
        os.utime(shard, (1e9, 1e9))
    assert rows_of_an_epoch(tmp_path / "prepared") == list(range(ROWS))


def test_the_loader_that_builds_an_index_notes_a_change_too(tmp_path):
    source = manifest(tmp_path / "data", 80)
    loader = sw.Loader(source, shuffle="none", **OPTIONS)
    put(source.parent / "00395.wav", clip(1, 160))
    with pytest.raises(sw.IoError, match=r"00395\.wav.*start again, and it will be indexed anew"):
        list(loader)
    assert sw.Loader(source, **OPTIONS).dataset.audio_format(395).frames == 160


def test_the_first_loader_after_the_index_command_reads_no_file_for_checksums(tmp_path, shardwave):
    source = manifest(tmp_path / "data", 70_000, rows=600)
    shardwave.json("index", source)
    assert len(trace(tmp_path, source, batches=0, seconds=0.005).opening) <= 500
