"""`prepare`, read back by the reader that docs/shard-format.md gives."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import xxhash

FORMAT_PAGE = Path(__file__).parents[2] / "docs" / "shard-format.md"
reader = {}
exec(re.search(r"```python\n(.*?)```", FORMAT_PAGE.read_text(), re.S)[1], reader)
read_rows = reader["read_rows"]


def write_clips(folder, count=12, frames=900, first=0):
    folder.mkdir(exist_ok=True)
    clips = {}
    for i in range(first, first + count):
        name = f"clip {i:03}.{'flac' if i % 3 == 0 else 'wav'}"
        samples = np.random.default_rng(i).integers(-32768, 32768, (frames + 7 * i, 1 + i % 2), np.int16)
        soundfile.write(folder / name, samples, 8000)
        clips[name] = samples.T / np.float32(32768)
    return clips


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def paths(folder, split="train"):
    return [metas["path"] for metas, _, _ in read_rows(folder, split)]


@pytest.fixture
def source(tmp_path):
    write_clips(tmp_path / "clips")
    return tmp_path / "clips"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize("encoding", ["pcm16", "float32"])
def test_numpy_alone_reads_the_samples_back(shardwave, tmp_path, out, encoding):
    clips = write_clips(tmp_path / "clips")
    shardwave("prepare", tmp_path / "clips", out, "--encoding", encoding, "--shard-bytes", 8000)
    assert len(list(out.glob("*.audio.shard"))) > 2
    assert paths(out) == sorted(clips)
    for row, (metas, audio, rate) in enumerate(read_rows(out)):
        assert rate == 8000
        np.testing.assert_array_equal(audio, clips[metas["path"]])
        np.testing.assert_array_equal(shardwave.array(out, row), audio)


def test_checksums_are_xxh3(shardwave, source, out):
    shardwave("prepare", source, out)
    split = json.loads((out / "dataset.json").read_text())["splits"]["train"]
    for shard in split["metas"]["shards"] + split["columns"]["audio"]["shards"]:
        data = (out / shard["path"]).read_bytes()
        table = data[-32 - 40 * shard["rows"] : -32]
        assert len(data) == shard["bytes"]
        assert xxhash.xxh3_64_hexdigest(table) == shard["checksum"]
        assert np.frombuffer(data[-32:-8], "<u8").tolist() == [12, xxhash.xxh3_64_intdigest(table), 1]
        for entry in np.frombuffer(table, reader["ENTRY"]):
            assert xxhash.xxh3_64_intdigest(data[entry["offset"] :][: entry["size"]]) == entry["checksum"]


def test_a_long_recording_is_resampled_and_mixed_without_seams(shardwave, tmp_path, out):
    seconds = np.arange(100 * 44100)[:, None] / 44100
    stereo = (0.4 * np.sin(2 * np.pi * np.array([440, 9001]) * seconds)).astype(np.float32)
    soundfile.write(tmp_path / "long.wav", stereo, 44100, "FLOAT")
    shardwave("prepare", tmp_path / "long.wav", out, "--sample-rate=48000", "--channels=1")
    ((_, audio, rate),) = read_rows(out)
    expected = soxr.resample(stereo.mean(axis=1), 44100, 48000, "VHQ")
    assert (rate, audio.shape) == (48000, (1, len(expected)))
    assert np.abs(audio[0] - expected)[500:-500].max() < 3e-5


def test_clipping_is_counted(shardwave, tmp_path, out):
    soundfile.write(tmp_path / "loud.wav", np.array([0.5, 1.5, -1.0, -2.0, 3.0]), 8000, "FLOAT")
    assert shardwave.json("prepare", tmp_path / "loud.wav", out)["clipped_samples"] == 3
    ((_, audio, _),) = read_rows(out)
    assert (audio[0] * 32768).tolist() == [16384, 32767, -32768, -32768, 32767]


def test_the_bytes_depend_on_neither_threads_nor_the_mount_point(shardwave, source, tmp_path):
    options = ["--sample-rate=11025", "--val-fraction=0.3", "--shard-bytes=9000"]
    shardwave("prepare", source, tmp_path / "one", "--threads=1", *options)
    shardwave("prepare", shutil.copytree(source, tmp_path / "copy"), tmp_path / "many", *options)
    assert contents(tmp_path / "one") == contents(tmp_path / "many")


def test_a_recording_keeps_its_split_as_the_data_grows(shardwave, tmp_path):
    old = write_clips(tmp_path / "clips", 100, frames=10)
    shardwave("prepare", tmp_path / "clips", tmp_path / "before", "--val-fraction=0.25")
    new = write_clips(tmp_path / "clips", 100, frames=10, first=100)
    shardwave("prepare", tmp_path / "clips", tmp_path / "after", "--val-fraction=0.25")
    val = paths(tmp_path / "after", "val")
    assert 30 < len(val) < 70
    assert [path for path in val if path in old] == paths(tmp_path / "before", "val")
    assert sorted(val + paths(tmp_path / "after")) == sorted(old | new)


def test_a_killed_run_is_cured_by_the_same_command(shardwave, tmp_path, out):
    write_clips(tmp_path / "clips", 60, frames=40_000)
    options = ["--sample-rate=16001", "--shard-bytes=1000000"]
    with subprocess.Popen([shardwave.path, "prepare", tmp_path / "clips", out, *options]) as process:
        while process.poll() is None and not list(out.glob("*.shard")):
            time.sleep(0.001)
        process.kill()
    assert "run the same `shardwave prepare` again" in shardwave.error("inspect", out)
    shardwave("prepare", tmp_path / "clips", out, *options)
    shardwave("prepare", tmp_path / "clips", tmp_path / "undisturbed", *options)
    assert contents(out) == contents(tmp_path / "undisturbed")


def test_a_finished_dataset_is_kept(shardwave, source, out):
    assert not shardwave.json("prepare", source, out)["was_up_to_date"]
    before = contents(out)
    assert shardwave.json("prepare", source, out)["was_up_to_date"]
    assert "made with channels null, not 1" in shardwave.error("prepare", source, out, "--channels=1", status=2)
    write_clips(source, 1, first=50)
    assert "made from other data" in shardwave.error("prepare", source, out, status=2)
    assert contents(out) == before


def test_a_folder_with_other_files_is_left_alone(shardwave, source):
    before = contents(source)
    assert "is not empty" in shardwave.error("prepare", source, source, status=2)
    assert contents(source) == before


def test_a_bad_row_stops_it_or_is_skipped_by_name(shardwave, source, out):
    good = sorted(file.name for file in source.iterdir())
    (source / "clip 001 notes.wav").write_text("These are notes, not a recording.\n")
    soundfile.write(source / "nan.wav", np.array([0.1, np.nan]), 8000, "FLOAT")
    message = shardwave.error("prepare", source, out)
    assert "clip 001 notes.wav (row 1)" in message
    assert "--on-bad-row skip" in message

    result = shardwave("prepare", source, out, "--on-bad-row=skip", "--json")
    assert json.loads(result.stdout)["skipped_rows"] == 2
    assert "notes.wav" in result.stderr
    assert "nan.wav" in result.stderr
    assert paths(out) == good


@pytest.mark.parametrize(
    ("offset", "finding"), [(100, "checksum"), (-40, "table of rows"), (-1, "like a shard"), (-16, "newer")]
)
def test_a_flipped_byte_is_reported(shardwave, source, out, tmp_path, offset, finding):
    shardwave("prepare", source, out)
    shard = shutil.copytree(out, tmp_path / "copy") / "train-00000.audio.shard"
    data = bytearray(shard.read_bytes())
    data[offset] ^= 0x10
    shard.write_bytes(data)
    message = shardwave.error("show", shard.parent, "--row=0", "-o", tmp_path / "row.npy")
    assert shard.name in message
    assert finding in message


def test_a_truncated_or_missing_shard_is_reported(shardwave, source, out):
    shardwave("prepare", source, out)
    shard = out / "train-00000.audio.shard"
    size = shard.stat().st_size
    shard.write_bytes(shard.read_bytes()[:1000])
    assert f"has 1000 bytes, but dataset.json lists {size}" in shardwave.error("inspect", out)
    shard.unlink()
    assert "is missing" in shardwave.error("inspect", out)
