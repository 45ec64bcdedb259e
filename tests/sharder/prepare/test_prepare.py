"""`prepare`: the shards, and what becomes of them when things go wrong."""

import json
import shutil
import subprocess
import time

import numpy as np
import pytest
import soundfile
import soxr
import xxhash
from prepared import ENTRY, contents, paths, read_lines, read_rows, write_clips, write_lines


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
    for row, values in enumerate(read_rows(out)):
        audio, rate = values["audio"]
        assert rate == 8000
        np.testing.assert_array_equal(audio, clips[values["metas"]["path"]])
        np.testing.assert_array_equal(shardwave.array(out, row), audio)


def test_checksums_are_xxh3(shardwave, source, out):
    write_clips(source, 1, frames=20_000, first=1)
    shardwave("prepare", source, out)
    split = json.loads((out / "dataset.json").read_text())["splits"]["train"]
    for shard in split["metas"]["shards"] + split["columns"]["audio"]["shards"]:
        data = (out / shard["path"]).read_bytes()
        table = data[-32 - 40 * shard["rows"] : -32]
        assert len(data) == shard["bytes"]
        assert xxhash.xxh3_64_hexdigest(table) == shard["checksum"]
        assert np.frombuffer(data[-32:-8], "<u8").tolist() == [12, xxhash.xxh3_64_intdigest(table), 1]
        for entry in np.frombuffer(table, ENTRY):
            assert xxhash.xxh3_64_intdigest(data[entry["offset"] :][: entry["size"]]) == entry["checksum"]
            if entry["size"] > 16384:
                cell, after = np.split(np.frombuffer(data[entry["offset"] :], np.uint8), [entry["size"]])
                pieces = np.split(cell, range(16384, len(cell), 16384))
                stored = after[: 8 * len(pieces)].view("<u8") ^ entry["checksum"]
                assert stored.tolist() == [xxhash.xxh3_64_intdigest(piece) for piece in pieces]


def test_a_long_recording_is_resampled_and_mixed_without_seams(shardwave, tmp_path, out):
    seconds = np.arange(100 * 44100)[:, None] / 44100
    stereo = (0.4 * np.sin(2 * np.pi * np.array([440, 9001]) * seconds)).astype(np.float32)
    soundfile.write(tmp_path / "long.wav", stereo, 44100, "FLOAT")
    shardwave("prepare", tmp_path / "long.wav", out, "--sample-rate=48000", "--channels=1")
    audio, rate = next(read_rows(out))["audio"]
    expected = soxr.resample(stereo.mean(axis=1), 44100, 48000, "VHQ")
    assert (rate, audio.shape) == (48000, (1, len(expected)))
    assert np.abs(audio[0] - expected)[500:-500].max() < 3e-5


def test_an_encoding_that_clips_counts_it(shardwave, tmp_path, out):
    soundfile.write(tmp_path / "loud.wav", np.array([0.5, 1.5, -1.0, -2.0, 3.0]), 8000, "FLOAT")
    assert shardwave.json("prepare", tmp_path / "loud.wav", out, "--encoding=pcm16")["clipped_samples"] == 3
    audio, _ = next(read_rows(out))["audio"]
    assert (audio[0] * 32768).tolist() == [16384, 32767, -32768, -32768, 32767]


def test_the_bytes_depend_on_neither_threads_nor_the_mount_point(shardwave, source, tmp_path):
    options = ["--sample-rate=11025", "--val-fraction=0.3", "--shard-bytes=9000"]
    shardwave("prepare", source, tmp_path / "one", "--threads=1", *options)
    shardwave("prepare", shutil.copytree(source, tmp_path / "copy"), tmp_path / "many", *options)
    assert contents(tmp_path / "one") == contents(tmp_path / "many")
    for file in shutil.copytree(source, tmp_path / "touched", copy_function=shutil.copy).iterdir():
        assert file.stat().st_mtime_ns != (source / file.name).stat().st_mtime_ns
    assert shardwave.json("prepare", tmp_path / "touched", tmp_path / "one", *options)["was_up_to_date"]


def test_a_recording_keeps_its_split_as_the_data_grows(shardwave, tmp_path):
    old = write_clips(tmp_path / "clips", 100, frames=10)
    shardwave("prepare", tmp_path / "clips", tmp_path / "before", "--val-fraction=0.25")
    new = write_clips(tmp_path / "clips", 100, frames=10, first=100)
    shardwave("prepare", tmp_path / "clips", tmp_path / "after", "--val-fraction=0.25")
    val = paths(tmp_path / "after", "val")
    assert 30 < len(val) < 70
    assert [path for path in val if path in old] == paths(tmp_path / "before", "val")
    assert sorted(val + paths(tmp_path / "after")) == sorted(old | new)


def test_a_killed_run_goes_on_where_it_stopped(shardwave, tmp_path, out):
    write_clips(tmp_path / "clips", 60, frames=40_000)
    options = ["--sample-rate=16001", "--shard-bytes=1000000"]
    with subprocess.Popen([shardwave.path, "prepare", tmp_path / "clips", out, *options]) as process:
        while process.poll() is None and not list(out.glob("train-00001.*.shard")):
            time.sleep(0.001)
        process.kill()
    assert "run the same `shardwave prepare` again" in shardwave.error("inspect", out)
    finished = (out / "train-00000.audio.shard").stat()
    shardwave("prepare", tmp_path / "clips", out, *options)
    assert (out / "train-00000.audio.shard").stat().st_mtime_ns == finished.st_mtime_ns
    shardwave("prepare", tmp_path / "clips", tmp_path / "undisturbed", *options)
    assert contents(out) == contents(tmp_path / "undisturbed")


def test_a_finished_dataset_is_kept(shardwave, source, out):
    assert not shardwave.json("prepare", source, out)["was_up_to_date"]
    before = contents(out)
    assert shardwave.json("prepare", source, out)["was_up_to_date"]
    assert "made with channels null, not 1" in shardwave.error(
        "prepare", source, out, "--channels=1", status=2
    )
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
    assert json.loads(result.stdout)["rejected"] == {"bad": 2}
    listed = read_lines(out / "rejected.jsonl")
    assert [(line["file"].split("/")[-1], line["row"]) for line in listed] == [
        ("clip 001 notes.wav", 1),
        ("nan.wav", 13),
    ]
    assert "nan" in listed[1]["detail"]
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


def test_tasks_in_any_order_give_the_bytes_of_one_run(shardwave, source, out, tmp_path):
    options = ["--shard-bytes=5000", "--val-fraction=0.3", "--shuffle-seed=1", "--dedupe"]
    assert shardwave.json("prepare", source, out, *options, "--task=2/3")["unfinished_parts"] > 0
    assert "still being prepared" in shardwave.error("inspect", out)
    assert "made with shuffle 1, not 2" in shardwave.error(
        "prepare", source, out, *options[:2], "--shuffle-seed=2", "--dedupe", status=2
    )
    array = {
        f"SLURM_ARRAY_TASK_{key}": value
        for key, value in {"MIN": "10", "MAX": "14", "STEP": "2", "COUNT": "3"}.items()
    }
    assert (
        shardwave.json("prepare", source, out, *options, env=array | {"SLURM_ARRAY_TASK_ID": "10"})[
            "unfinished_parts"
        ]
        > 0
    )
    assert (
        shardwave.json("prepare", source, out, *options, env=array | {"SLURM_ARRAY_TASK_ID": "12"})[
            "unfinished_parts"
        ]
        == 0
    )
    shardwave("prepare", source, tmp_path / "alone", *options)
    assert contents(out) == contents(tmp_path / "alone")


def test_more_tasks_than_parts_at_once(shardwave, source, tmp_path):
    shardwave("prepare", source, tmp_path / "alone", "--shard-bytes=9000")
    for attempt in range(3):
        command = [shardwave.path, "prepare", source, tmp_path / f"out{attempt}", "--shard-bytes=9000"]
        tasks = [subprocess.Popen([*command, f"--task={task}/8"]) for task in range(8)]
        assert [task.wait() for task in tasks] == [0] * 8
        assert contents(tmp_path / f"out{attempt}") == contents(tmp_path / "alone")


def test_append_adds_only_new_rows_and_rewrites_no_shard(shardwave, source, out, tmp_path):
    shardwave("prepare", source, out, "--val-fraction=0.3")
    old_rows, old_shards = paths(out), {file: file.stat().st_mtime_ns for file in out.glob("*.shard")}
    write_clips(source, 8, first=50)
    moved = shutil.move(source, tmp_path / "moved")
    shardwave("prepare", moved, out, "--val-fraction=0.3", "--append")
    assert {file: file.stat().st_mtime_ns for file in old_shards} == old_shards
    assert paths(out)[: len(old_rows)] == old_rows
    shardwave("prepare", moved, tmp_path / "at once", "--val-fraction=0.3")
    for split in ("train", "val"):
        assert paths(out, split) == paths(tmp_path / "at once", split)
    assert shardwave.json("inspect", out / "dataset.1.json")["splits"]["train"]["rows"] == len(old_rows)
    assert shardwave.json("prepare", moved, out, "--val-fraction=0.3", "--append")["was_up_to_date"]


def test_append_tells_namesakes_apart_and_drops_copies(shardwave, tmp_path, out):
    for folder, level in [("first", 0.25), ("second", 0.5)]:
        (tmp_path / folder).mkdir()
        soundfile.write(tmp_path / folder / "take.wav", np.full(100, level), 8000)
    shutil.copy(tmp_path / "first/take.wav", tmp_path / "second/copy.wav")
    shardwave("prepare", tmp_path / "first", out, "--dedupe")
    assert shardwave.json("prepare", tmp_path / "second", out, "--dedupe", "--append")["rejected"] == {
        "duplicate": 1
    }
    assert [row["audio"][0][0, 0] for row in read_rows(out)] == [0.25, 0.5]


def test_append_leaves_the_users_files_alone(shardwave, source, out):
    shardwave("prepare", source, out)
    write_clips(source, 1, first=50)
    (out / "rejected.2.jsonl").write_text("mine")
    before = contents(out)
    assert "is in the way" in shardwave.error("prepare", source, out, "--append", status=2)
    assert "contains the source" in shardwave.error("prepare", out, out, "--append", status=2)
    assert contents(out) == before


def test_an_output_inside_a_folder_does_not_join_it(shardwave, source):
    assert shardwave.json("prepare", source, source / "packed")["splits"]["train"]["rows"] == 12
    assert shardwave.json("prepare", source, source / "packed")["was_up_to_date"]


def test_data_made_anew_under_the_same_names_and_sizes_is_other_data(shardwave, tmp_path, out):
    def record(level):
        for take in range(4):
            soundfile.write(tmp_path / f"{take}.wav", np.append(level, np.zeros(9000)), 8000)

    manifest = write_lines(tmp_path / "rows.jsonl", [{"path": f"{take}.wav"} for take in range(4)])
    record(0.25)
    shardwave("prepare", manifest, out, "--shard-bytes=1", "--task=0/2")
    record(0.5)
    assert "the source has changed" in shardwave("prepare", manifest, out, "--shard-bytes=1").stderr
    record(0.75)
    assert "made from other data" in shardwave.error("prepare", manifest, out, "--shard-bytes=1", status=2)
    shardwave("prepare", manifest, out, "--shard-bytes=1", "--append")
    assert [row["audio"][0][0, 0] for row in read_rows(out)] == [0.5] * 4 + [0.75] * 4


def test_append_knows_a_row_without_metas_by_all_its_arrays(shardwave, tmp_path, out):
    columns = {name: {"storage": "npy", "path": f"{name}.npy"} for name in ("label", "values")}
    source = tmp_path / "arrays.json"
    source.write_text(
        json.dumps({"format": "shardwave-dataset", "version": 1, "splits": {"train": {"columns": columns}}})
    )
    for rows in (3, 7):
        np.save(tmp_path / "label.npy", np.zeros(rows, np.int8))
        np.save(tmp_path / "values.npy", np.arange(2 * rows).reshape(-1, 2))
        shardwave("prepare", source, out, "--append")
    assert [row["values"][0] for row in read_rows(out)] == list(range(0, 14, 2))


@pytest.mark.parametrize(
    "command", [["prepare", "--segment-seconds=0.5"], ["prepare", "--encoding=keep"], ["stage"]]
)
def test_a_copy_never_gives_damaged_bytes_a_fresh_checksum(shardwave, tmp_path, out, command):
    write_clips(tmp_path / "clips", 1, frames=40_000)
    shardwave("prepare", tmp_path / "clips", out)
    with open(out / "train-00000.audio.shard", "r+b") as shard:
        shard.seek(70_000)
        shard.write(b"rot!")
    assert "checksum" in shardwave.error(command[0], out, tmp_path / "copy", *command[1:])


@pytest.mark.parametrize("span", [{}, {"offset": 0.01, "duration": 0.05}])
def test_a_row_whose_metas_were_edited_is_not_appended_again(shardwave, tmp_path, out, span):
    rows = [{"path": f"clips/{name}", "text": "teh"} | span for name in write_clips(tmp_path / "clips", 3)]
    shardwave("prepare", write_lines(tmp_path / "rows.jsonl", rows[:2]), out)
    before = contents(out)
    edited = write_lines(tmp_path / "rows.jsonl", [rows[0], rows[1] | {"text": "the"}, rows[2]])
    assert "rows.jsonl:2 (row 1): is in the dataset already" in shardwave.error(
        "prepare", edited, out, "--append", status=2
    )
    assert contents(out) == before
    more = [*rows, rows[0] | {"text": "a second caption"}, rows[1] | {"offset": 0.06, "duration": 0.05}]
    shardwave("prepare", write_lines(tmp_path / "rows.jsonl", more), out, "--append")
    assert [row["metas"] for row in read_rows(out)] == more
