"""The fields to which NeMo gives a meaning."""

import json
import tarfile

import numpy as np
import pytest
from manifest_files import RATE, jsonl, saved, shown_rows, split_of, write_noise

KEPT = [False, 0, "", None, "False", "0"]
SKIPPED = [True, 1, "too fast", "TRUE"]


@pytest.fixture
def noise(tmp_path):
    return write_noise(tmp_path / "a.wav", channels=3)


@pytest.fixture(params=["plain", "tarred"])
def listing(request, tmp_path, noise):
    def write(*rows):
        name = "m.json"
        if request.param == "tarred":
            name = "tarred_audio_manifest.json"
            with tarfile.open(tmp_path / "audio_0.tar", "w") as tar:
                tar.add(tmp_path / "a.wav", "a.wav")
        return saved(tmp_path / name, jsonl({"audio_filepath": "a.wav", "duration": 1} | row for row in rows))

    return write


def test_rejected_rows_are_left_out(shardwave, listing):
    source = listing(
        *({"_skipme": value, "text": repr(value)} for value in [*SKIPPED[:2], *KEPT, *SKIPPED[2:]])
    )
    assert [row["columns"]["text"]["text"] for row in shown_rows(shardwave, source)] == list(map(repr, KEPT))
    assert split_of(shardwave, source, "--old-reading")["rows"] == len(KEPT + SKIPPED)
    assert "_skipme" in shardwave.error("inspect", listing({"_skipme": True}))


def test_the_other_rows_keep_their_spans_lines_and_files(shardwave, tmp_path, listing, noise):
    source = listing({"_skipme": 1}, {"offset": 0.5, "duration": 0.25}, {"offset": 7, "duration": 0.25})
    for line in range(3):
        np.save(tmp_path / f"{line}.npy", [line])
    np.testing.assert_array_equal(shardwave.array(source, 0), noise[:, 4000:6000])
    assert ".json:3 (row 1)" in shardwave.error("show", source, "--row=1")
    assert shardwave.array(source, 0, "--files=line={row}.npy", "--column=line") == [1]


def test_stage_leaves_them_out_too(shardwave, tmp_path_factory, listing):
    source = listing({"_skipme": 1, "text": "no"}, {"text": "yes"})
    staged = tmp_path_factory.mktemp("staged")
    shardwave("stage", source, staged)
    assert [row["metas"]["text"] for row in shown_rows(shardwave, staged)] == ["yes"]


def test_a_dataset_json_of_files_leaves_them_out(shardwave, tmp_path, noise):
    saved(tmp_path / "m.jsonl", jsonl([{"path": "gone.wav", "_skipme": True}, {"path": "a.wav"}]))
    split = {"metas": "m.jsonl", "columns": {"audio": {"storage": "files", "pattern": "{path}"}}}
    saved(
        tmp_path / "dataset.json",
        json.dumps({"format": "shardwave-dataset", "version": 1, "splits": {"train": split}}),
    )
    assert split_of(shardwave, tmp_path)["rows"] == 1
    np.testing.assert_array_equal(shardwave.array(tmp_path, 0), noise)


def test_a_duration_of_zero_reaches_to_the_end(shardwave, listing, noise):
    source = listing({"duration": 0}, {"offset": 0.5, "duration": 0.0})
    np.testing.assert_array_equal(shardwave.array(source, 0), noise)
    np.testing.assert_array_equal(shardwave.array(source, 1), noise[:, RATE // 2 :])


def test_the_channel_selector(shardwave, listing, noise):
    picks = [
        (1, [1]),
        ([0, 2], [0, 2]),
        ([2, 0], [2, 0]),
        (-1, [2]),
        ("1", [1]),
        ("[1, 1]", [1, 1]),
        (None, [0, 1, 2]),
    ]
    selectors = [selector for selector, _ in picks] + ["average", 3, "left"]
    source = listing(*({"channel_selector": selector} for selector in selectors))
    for row, (_, channels) in enumerate(picks):
        np.testing.assert_array_equal(shardwave.array(source, row), noise[channels])
    np.testing.assert_allclose(shardwave.array(source, 7), noise.mean(0, keepdims=True), atol=1e-7)
    for row in (8, 9):
        assert "the file has 3 channels" in shardwave.error("show", source, "--row", row)
    np.testing.assert_array_equal(shardwave.array(source, 0, "--old-reading"), noise)
