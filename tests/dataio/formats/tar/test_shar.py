"""Lhotse's Shar, laid out as CutSet.to_shar of Lhotse 1.33 writes it."""

import gzip
import io
import json

import numpy as np
import pytest
from tar_making import assert_clips, clip, samples, split_of, write_tar

IDS = ["talk", "talk.0-0", "talk.0-1", "day/2.x", "talk"]
RECORDING = {"id": "r", "sources": [{"type": "shar", "channels": [0], "source": ""}], "sampling_rate": 8000}


def write_lines(file, lines):
    file.write_bytes(gzip.compress("".join(json.dumps(line) + "\n" for line in lines).encode()))


def cut(row):
    supervisions = [
        {"start": 0.02, "duration": 0.01, "text": str(row)},
        {"start": 0, "duration": 0.01, "text": "cut"},
    ]
    fields = {"id": IDS[row], "start": 0, "duration": 0.05, "channel": 0, "supervisions": supervisions}
    return fields | {"recording": RECORDING, "custom": {"lang": "old"}, "type": "MonoCut"}


def embedding(row):
    if row == 1:
        return [(f"{IDS[row]}.nodata", b""), (f"{IDS[row]}.nometa", b"")]
    buffer = io.BytesIO()
    np.save(buffer, [row])
    return [(f"{IDS[row]}.npy", buffer.getvalue()), (f"{IDS[row]}.json", {"storage_type": "shar"})]


def write_shar(folder, suffix="flac", shards=((".000000", [0, 1, 2]), (".000001", [3, 4]))):
    def audio(row, seed, frames):
        return [(f"{IDS[row]}.{suffix}", clip(seed, frames, "FLAC")), (f"{IDS[row]}.json", RECORDING)]

    for shard, rows in shards:
        write_tar(folder / f"recording{shard}.tar", *(m for row in rows for m in audio(row, row, 400)))
        write_tar(folder / f"target{shard}.tar", *(m for row in rows for m in audio(row, 10 + row, 900)))
        write_tar(folder / f"emb{shard}.tar", *(m for row in rows for m in embedding(row)))
        write_lines(folder / f"cuts{shard}.jsonl.gz", map(cut, rows))
        write_lines(
            folder / f"lang{shard}.jsonl.gz", ({"cut_id": IDS[row], "lang": f"l{row}"} for row in rows)
        )
    return folder


@pytest.mark.parametrize("suffix", ["flac", "original"])
def test_a_folder_has_a_column_for_each_field(shardwave, tmp_path, suffix):
    shar = write_shar(tmp_path, suffix)
    assert list(split_of(shardwave, shar)["columns"]) == ["audio", "emb", "target", "text"]
    assert_clips(shardwave, shar, range(5))
    for row in (0, 2, 3, 4):
        shown = shardwave.json("show", shar, "--row", row)
        assert shown["columns"]["text"]["text"] == f"cut {row}"
        assert shown["metas"]["lang"] == shown["metas"]["custom"]["lang"] == f"l{row}"
        assert shardwave.array(shar, row, "--column=emb") == [row]
        np.testing.assert_array_equal(shardwave.array(shar, row, "--column=target"), samples(10 + row, 900))
    assert "no member" in shardwave.error("show", shar, "--row=1", "--column=emb")


def test_folders_of_splits(shardwave, tmp_path):
    write_shar(tmp_path / "train", shards=[(".000000", [0, 1, 2])])
    write_shar(tmp_path / "dev", shards=[(".000000", [3])])
    assert_clips(shardwave, tmp_path, range(3))
    np.testing.assert_array_equal(shardwave.array(tmp_path, 0, "--split=dev"), samples(3))


def test_a_single_shard_has_no_number(shardwave, tmp_path):
    assert_clips(shardwave, write_shar(tmp_path, shards=[("", [0, 1, 2])]), range(3))


@pytest.mark.parametrize("names_cuts", [False, True])
def test_one_field_by_a_pattern(shardwave, tmp_path, names_cuts):
    shar = write_shar(tmp_path, "original")
    metas = ["--metas", shar / "cuts.*.jsonl.gz"] if names_cuts else []
    assert_clips(shardwave, shar / "recording.*.tar", range(5), *metas)
    assert list(split_of(shardwave, shar / "recording.*.tar", *metas)["columns"]) == ["audio", "text"]


def test_chosen_cuts_are_found_by_their_ids(shardwave, tmp_path):
    shar = write_shar(tmp_path / "shar")
    write_lines(tmp_path / "chosen.jsonl.gz", map(cut, [3, 2]))
    assert_clips(shardwave, shar / "recording.*.tar", [3, 2], "--metas", tmp_path / "chosen.jsonl.gz")


@pytest.mark.parametrize(
    ("lost", "cause"),
    [
        ("recording.000001.tar", "has no recording.000001.tar"),
        ("cuts.000001.jsonl.gz", "has no cuts.000001.jsonl.gz"),
        ("lang.000001.jsonl.gz", "has no lang.000001.jsonl.gz"),
        ("target.000001.tar", "target.000000.tar"),
    ],
)
def test_a_missing_shard_is_refused(shardwave, tmp_path, lost, cause):
    (write_shar(tmp_path) / lost).unlink()
    result = shardwave("inspect", tmp_path, check=False)
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]
