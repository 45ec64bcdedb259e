"""Published manifests, against Python's json and csv and against soundfile."""

import csv
import gzip
import json

import numpy as np
import pytest
import soundfile
from manifest_files import split_of


def python_rows(file):
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8", newline="") as text:
        if file.suffix == ".csv":
            return [{name: cell or None for name, cell in row.items()} for row in csv.DictReader(text)]
        whole = text.read()
    return json.loads(whole) if whole.startswith("[") else [json.loads(line) for line in whole.splitlines()]


def test_every_manifest_has_pythons_rows(shardwave, corpus):
    files = [file for pattern in ("*.json", "*.jsonl.gz", "*.csv") for file in corpus.rglob(pattern)]
    assert files
    for file in files:
        rows = python_rows(file)
        split = split_of(shardwave, file, "--path-field=none")
        assert split["rows"] == len(rows), file
        for name, field in split["fields"].items():
            assert field["filled"] == sum(row.get(name) is not None for row in rows), (file, name)
        for row in {*range(0, len(rows), 1 + len(rows) // 8), len(rows) - 1}:
            shown = shardwave.json("show", file, "--row", row, "--path-field=none")
            assert shown["metas"] == rows[row], (file, row)


def decoded(file):
    samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
    return samples.T, rate


def test_nemo_audio(shardwave, corpus):
    root = corpus / "manifests/nemo"
    manifest = root / "tests/data/asr/an4_train.json"
    for number, row in enumerate(python_rows(manifest)):
        expected, _ = decoded(root / row["audio_filepath"])
        np.testing.assert_array_equal(shardwave.array(manifest, number, cwd=root), expected)


@pytest.mark.parametrize(
    ("name", "number"),
    [("libri/audio.json", 0), ("libri/cuts.json", 0), ("ami/cuts.json", 0), ("audio.json", 2)],
)
def test_lhotse_audio(shardwave, corpus, name, number):
    root = corpus / "manifests/lhotse"
    manifest = root / "test/fixtures" / name
    row = python_rows(manifest)[number]
    samples, rate = decoded(root / row.get("recording", row)["sources"][0]["source"])
    expected = samples[:, round(row.get("start", 0) * rate) :][:, : round(row["duration"] * rate)]
    np.testing.assert_array_equal(shardwave.array(manifest, number, "--root", root), expected)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("audio.json", "shell command"),
        ("mini_librispeech/lhotse/recordings.jsonl.gz", "shell command"),
    ],
)
def test_lhotse_refusals(shardwave, corpus, name, cause):
    root = corpus / "manifests/lhotse"
    assert cause in shardwave.error("show", root / "test/fixtures" / name, "--row=0", "--root", root)


@pytest.mark.usefixtures("torch")
def test_a_mixed_cut_is_what_lhotse_loads(shardwave, corpus, monkeypatch):
    from lhotse import CutSet

    root = corpus / "manifests/lhotse"
    manifest = root / "test/fixtures/mix_cut_test/overlayed_audio_cut_manifest.json"
    monkeypatch.chdir(root)
    expected = next(iter(CutSet.from_file(manifest))).load_audio()
    np.testing.assert_allclose(shardwave.array(manifest, 0, "--root", root), expected, atol=1e-6)
