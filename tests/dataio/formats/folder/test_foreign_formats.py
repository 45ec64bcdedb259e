"""Known kinds of file that are no source are refused by their names."""

import lzma
import pickle
import sqlite3
import zipfile

import numpy as np
import pytest
import soundfile

BINARY = bytes(range(32)) * 4
FILES = [
    ("train-00000-of-00001.parquet", b"PAR1" + BINARY + b"PAR1", "Parquet"),
    ("no-suffix", b"PAR1" + BINARY + b"PAR1", "Parquet"),
    ("misnamed.csv", b"PAR1" + BINARY + b"PAR1", "Parquet"),
    ("data.ARROW", b"\xff\xff\xff\xff" + BINARY, "Arrow"),
    ("table.bin", b"ARROW1\0\0" + BINARY, "Arrow"),
    ("set.tfrecord-00000-of-00008", BINARY, "TFRecord"),
    ("rows.pkl", pickle.dumps([{"path": "a.wav"}]), "pickle"),
    ("rows.jsonl.xz", lzma.compress(b'{"path": "a.wav"}\n'), "xz"),
    ("segments", b"utt1 rec1 0.0 1.5\nutt2 rec1 1.5 3.0\n", "Kaldi segments"),
    ("wav.scp", b"rec1 /data/rec1.wav\n", "Kaldi script"),
    ("talk.rttm", b"SPEAKER a 1 0.5 1.0 <NA> <NA> ann <NA> <NA>\n", "RTTM"),
    ("talk.srt", b"1\n00:00:01,000 --> 00:00:02,000\nHello, you\n", "SRT"),
    ("rows.parquet", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
]


@pytest.mark.parametrize(("name", "content", "kind"), FILES, ids=[file[0] for file in FILES])
def test_a_file_is_refused_by_its_format(shardwave, tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    message = shardwave.error("inspect", name, cwd=tmp_path)
    assert kind in message.partition(": ")[2].partition(": ")[2]
    assert "remove" not in message


def test_databases_and_archives_are_named(shardwave, tmp_path):
    database = sqlite3.connect(tmp_path / "a.db")
    database.execute("create table clips (path)")
    database.close()
    assert "SQLite" in shardwave.error("inspect", tmp_path / "a.db")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.wav", b"")
    assert "ZIP archive" in shardwave.error("inspect", tmp_path / "a.zip")


def test_a_folder_a_pattern_and_metas_are_named_too(shardwave, tmp_path):
    (tmp_path / "hub/data").mkdir(parents=True)
    (tmp_path / "hub/README.md").write_text("A corpus.\n")
    (tmp_path / "hub/data/0.parquet").write_bytes(b"PAR1" + BINARY)
    np.save(tmp_path / "rows.npy", np.zeros((2, 3)))
    assert "data/0.parquet is a Parquet file" in shardwave.error("inspect", tmp_path / "hub")
    assert "a Parquet file" in shardwave.error("inspect", tmp_path / "hub/data/*.parquet")
    metas = ("--metas", tmp_path / "hub/data/0.parquet")
    assert "a Parquet file" in shardwave.error("inspect", tmp_path / "rows.npy", *metas)


def test_content_counts_for_more_than_a_name(shardwave, tmp_path):
    soundfile.write(tmp_path / "segments", np.full(8, 0.5), 8000, format="WAV")
    assert shardwave.array(tmp_path / "segments", 0).tolist() == [[0.5] * 8]
