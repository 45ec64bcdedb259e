"""Known kinds of file that are no source are refused by their names."""

import lzma
import pickle
import sqlite3

import numpy as np
import pytest
import soundfile

BINARY = bytes(range(32)) * 4
FILES = [
    ("no-suffix", b"Obj\x01" + BINARY, "Avro"),
    ("misnamed.csv", b"Obj\x01" + BINARY, "Avro"),
    ("data.ORC", b"\xff\xff\xff\xff" + BINARY, "ORC"),
    ("set.tfrecord-00000-of-00008", BINARY, "TFRecord"),
    ("rows.pkl", pickle.dumps([{"path": "a.wav"}]), "pickle"),
    ("rows.jsonl.xz", lzma.compress(b'{"path": "a.wav"}\n'), "xz"),
    ("segments", b"utt1 rec1 0.0 1.5\nutt2 rec1 1.5 3.0\n", "Kaldi segments"),
    ("feats.scp", b"rec1 /data/feats.ark:5\n", "Kaldi script"),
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


def test_a_database_is_named(shardwave, tmp_path):
    database = sqlite3.connect(tmp_path / "a.db")
    database.execute("create table clips (path)")
    database.close()
    assert "SQLite" in shardwave.error("inspect", tmp_path / "a.db")


def test_a_folder_a_pattern_and_metas_are_named_too(shardwave, tmp_path):
    (tmp_path / "hub/data").mkdir(parents=True)
    (tmp_path / "hub/README.md").write_text("A corpus.\n")
    (tmp_path / "hub/data/0.avro").write_bytes(b"Obj\x01" + BINARY)
    np.save(tmp_path / "rows.npy", np.zeros((2, 3)))
    assert "data/0.avro is an Avro file" in shardwave.error("inspect", tmp_path / "hub")
    assert "an Avro file" in shardwave.error("inspect", tmp_path / "hub/data/*.avro")
    metas = ("--metas", tmp_path / "hub/data/0.avro")
    assert "an Avro file" in shardwave.error("inspect", tmp_path / "rows.npy", *metas)


def test_content_counts_for_more_than_a_name(shardwave, tmp_path):
    soundfile.write(tmp_path / "segments", np.full(8, 0.5), 8000, format="WAV")
    assert shardwave.array(tmp_path / "segments", 0).tolist() == [[0.5] * 8]
