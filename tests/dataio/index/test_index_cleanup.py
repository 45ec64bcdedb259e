"""Indexes that nothing can use are removed."""

import os
import time

import numpy as np
import pytest
import soundfile
from built import package


@pytest.fixture(autouse=True)
def own(tmp_path, monkeypatch):
    monkeypatch.setenv("SHARDWAVE_INDEX_DIR", str(tmp_path / "own"))
    return tmp_path / "own"


def append_clip(shardwave, tmp_path, number, *options):
    (tmp_path / f"take{number}").mkdir()
    soundfile.write(tmp_path / f"take{number}/{number}.wav", np.full(100, number / 128), 8000)
    elsewhere = {"SHARDWAVE_INDEX_DIR": str(tmp_path / "writer")}
    shardwave("prepare", tmp_path / f"take{number}", tmp_path / "out", "--append", *options, env=elsewhere)


@pytest.mark.parametrize(("encoding", "appends"), [("pcm16", 50), ("flac", 8)])
def test_appends_leave_only_the_latest_indexes(shardwave, tmp_path, own, encoding, appends):
    for number in range(appends):
        append_clip(shardwave, tmp_path, number, "--encoding", encoding)
        assert shardwave.array(tmp_path / "out", number)[0, 0] == number / 128
    shardwave.array(tmp_path / "out", 0, env={"SHARDWAVE_INDEX_DIR": str(tmp_path / "fresh")})
    fresh = {file.name for file in (tmp_path / "fresh").iterdir()}
    left = {file.name for file in own.iterdir()} - fresh
    assert not [name for name in left if name.endswith(".index")]
    assert len(left) <= 2  # The journal of the revision before, with its label.


def test_an_index_stays_while_a_job_has_it_open(shardwave, tmp_path, own):
    sw = package()
    append_clip(shardwave, tmp_path, 0)
    dataset = sw.Dataset(tmp_path / "out")
    assert dataset[0]["audio"].shape == (1, 100)
    in_use = set(own.glob("*.index"))
    for number in (1, 2, 3):
        append_clip(shardwave, tmp_path, number)
        shardwave.array(tmp_path / "out", number)
    assert in_use
    assert in_use < set(own.glob("*.index"))


def test_indexes_of_sources_that_are_long_gone_are_removed(shardwave, tmp_path, own):
    made = {}
    for name in ("gone", "kept", "just gone", "new"):
        if name == "new":
            for file in made["gone"] | made["kept"]:
                os.utime(file, (time.time() - 40 * 86400,) * 2)
            for missing in ("gone", "just gone"):
                (tmp_path / f"{missing}.wav").unlink()
        before = set(own.glob("*"))
        soundfile.write(tmp_path / f"{name}.wav", np.zeros(8), 8000)
        shardwave("inspect", tmp_path / f"{name}.wav")
        made[name] = set(own.iterdir()) - before
    assert made["gone"]
    assert set(own.iterdir()) == made["kept"] | made["just gone"] | made["new"]
