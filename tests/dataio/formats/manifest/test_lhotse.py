"""Lhotse's recordings and cuts."""

import gzip

import numpy as np
import pytest
from manifest_files import RATE, jsonl, saved, split_of, write_noise


def source(path, channels, kind="file"):
    return {"type": kind, "channels": channels, "source": path}


def recording(*sources, **more):
    return {"id": "r", "sources": sources, "sampling_rate": RATE, "duration": 6.0, **more}


def cut(of, channel=0, **more):
    fields = {"id": "c", "start": 0.5, "duration": 5.0, "channel": channel, "supervisions": []}
    return {**fields, "recording": of, "type": "MonoCut", **more}


THREE = recording(source("three.wav", [0, 1, 2]))
APART = recording(source("mono.wav", [0]), source("three.wav", [1, 2, 3]))
SPAN = slice(RATE // 2, 11 * RATE // 2)


@pytest.fixture
def audio(tmp_path):
    return {
        "three": write_noise(tmp_path / "three.wav", 6, channels=3),
        "mono": write_noise(tmp_path / "mono.wav", 6, seed=1),
    }


def test_a_recording_is_its_whole_file(shardwave, tmp_path, audio):
    manifest = saved(tmp_path / "recordings.jsonl", jsonl([THREE]))
    np.testing.assert_array_equal(shardwave.array(manifest, 0), audio["three"])


def test_cuts_take_their_channels_from_the_source_that_has_them(shardwave, tmp_path, audio):
    cases = [
        (cut(THREE, 1), audio["three"][[1]]),
        (cut(THREE, [0, 2], type="MultiCut"), audio["three"][[0, 2]]),
        (cut(THREE, [0, 1, 2], type="MultiCut"), audio["three"]),
        (cut(APART, 0), audio["mono"]),
        (cut(APART, 3), audio["three"][[2]]),
    ]
    manifest = saved(tmp_path / "cuts.jsonl", jsonl(row for row, _ in cases))
    for row, (_, expected) in enumerate(cases):
        np.testing.assert_array_equal(shardwave.array(manifest, row), expected[:, SPAN])
    crop = shardwave.array(manifest, 1, "--offset=1", "--seconds=0.5")
    np.testing.assert_array_equal(crop, audio["three"][[0, 2], 12_000:16_000])
    assert split_of(shardwave, manifest)["columns"]["audio"]["channels"] == {"1": 3, "2": 1, "3": 1}


@pytest.mark.usefixtures("audio")
def test_text_comes_from_the_supervisions(shardwave, tmp_path):
    spoken = [{"start": 2, "text": "second"}, {"start": 1}, {"start": 0, "text": "first"}]
    libriheavy = [{"id": "small/1/b/c_0", "custom": {"texts": ["Cased, as printed.", "CASED AS PRINTED"]}}]
    rows = [cut(THREE, supervisions=given) for given in (spoken, libriheavy, [])]
    manifest = saved(tmp_path / "cuts.jsonl.gz", gzip.compress(jsonl(rows).encode()))
    texts = [shardwave.json("show", manifest, "--row", row)["columns"]["text"]["text"] for row in range(3)]
    assert texts == ["first second", "Cased, as printed.", ""]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"id": "m", "tracks": [], "type": "MixedCut"}, "'MixedCut' has no tracks"),
        ({"id": "p", "duration": 1, "feat_value": -23, "type": "PaddingCut"}, "'PaddingCut' has no audio"),
        (cut(recording(source("touch ran", [0], "command"))), "'touch ran' is a shell command"),
        (cut(recording(source("", [0], "memory"))), "'memory'"),
        (cut({**THREE, "transforms": [{"name": "Tempo", "kwargs": {"factor": 1.1}}]}), "'Tempo'"),
        (cut(THREE, 3), "no channel 3"),
        (cut(recording(source("mono.wav", [0, 1])), 1), "lists 2 channels"),
        (cut(None), "no recording"),
    ],
)
@pytest.mark.usefixtures("audio")
def test_what_is_not_supported_is_refused_by_name(shardwave, tmp_path, row, cause):
    manifest = saved(tmp_path / "cuts.jsonl", jsonl([cut(THREE), row]))
    assert split_of(shardwave, manifest, cwd=tmp_path)["columns"]["audio"]["unreadable_rows"] == 1
    message = shardwave.error("show", manifest, "--row", 1, cwd=tmp_path)
    assert "cuts.jsonl:2 (row 1)" in message
    assert cause in message
    assert not (tmp_path / "ran").exists()


def test_flags_that_cannot_apply_are_refused(shardwave, tmp_path):
    manifest = saved(tmp_path / "cuts.jsonl", jsonl([cut(THREE)]))
    assert "--offset-field" in shardwave.error("inspect", manifest, "--offset-field=start", status=2)
