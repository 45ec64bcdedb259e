"""Files beside a row's recording are cut as the recording is."""

import json

import numpy as np
import pytest
from built import package
from manifest_files import jsonl, saved, spans_of, write_clock

ROWS = [{"path": "mix.wav", "offset": 4, "duration": 2}, {"path": "mix.wav", "offset": 1, "duration": 2}]
CUT = [(4, 6), (1, 3)]


@pytest.fixture
def manifest(tmp_path):
    write_clock(tmp_path / "mix.wav")
    return saved(tmp_path / "m.jsonl", jsonl(ROWS))


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(10, CUT), (9.5, CUT), (12, CUT), (2, [(0, 2)] * 2), (0.3, [(0, 0.3)] * 2), (4, [(0, 4)] * 2)],
    ids=["stem", "shorter", "longer", "cut already", "room response", "sample of a voice"],
)
def test_files_that_run_along_the_recording_are_cut(shardwave, tmp_path, manifest, seconds, expected):
    write_clock(tmp_path / "mix.bass.wav", seconds, gain=0.5)
    files = ["--files=bass={path|nosuffix}.bass.wav", "--column=bass"]
    assert spans_of(shardwave, manifest, *files, gain=0.5) == expected


def test_every_crop_of_the_stems_sums_to_the_mixture(tmp_path, manifest):
    sw = package()
    for name, gain in (("bass", 0.25), ("drums", 0.75)):
        write_clock(tmp_path / f"mix.{name}.wav", gain=gain)
    dataset = sw.Dataset(
        manifest, files={name: f"{{path|nosuffix}}.{name}.wav" for name in ("bass", "drums")}
    )
    loader = sw.Loader(
        dataset, columns=["audio", "bass", "drums"], batch_size=2, seconds=0.5, framework="numpy"
    )
    batches = [batch for _ in range(5) for batch in loader]
    assert len(batches) == 5
    for batch in batches:
        np.testing.assert_allclose(batch["bass"] + batch["drums"], batch["audio"], rtol=1e-6)


def test_stems_of_lhotse_cuts(shardwave, tmp_path, manifest):
    recording = {"id": "mix", "sources": [{"type": "file", "channels": [0], "source": "mix.wav"}]}
    cut = {"start": 4, "duration": 2, "channel": 0, "recording": recording, "type": "MonoCut"}
    files = ["--files=bass={recording.id}.wav", "--column=bass"]
    assert spans_of(shardwave, saved(manifest, jsonl([cut])), *files) == [(4, 6)]


def test_stems_without_a_mixture(shardwave, tmp_path, manifest):
    files = ["--files=bass={path}", "--column=bass"]
    assert spans_of(shardwave, manifest, "--path-field=none", *files) == CUT
    (tmp_path / "mix.wav").rename(tmp_path / "mix.bass.wav")
    assert spans_of(shardwave, manifest, "--files=bass={path|nosuffix}.bass.wav", "--column=bass") == CUT


def test_stems_and_arrays_in_a_dataset_json(shardwave, tmp_path, manifest):
    np.save(tmp_path / "mix.npy", np.arange(250))
    np.save(tmp_path / "mix.cut.npy", np.arange(50))
    columns = {
        "bass": {"storage": "files", "pattern": "{path}"},
        "audio": {"storage": "files", "pattern": "{path}"},
        "codes": {"storage": "files", "pattern": "{path|nosuffix}.npy", "rate": 25},
        "cut": {"storage": "files", "pattern": "{path|nosuffix}.cut.npy", "rate": 25},
    }
    splits = {"train": {"metas": manifest.name, "columns": columns}}
    source = saved(
        tmp_path / "dataset.json", json.dumps({"format": "shardwave-dataset", "version": 1, "splits": splits})
    )
    assert spans_of(shardwave, source, "--column=bass") == CUT
    assert shardwave.array(source, 0, "--column=codes").tolist() == list(range(100, 150))
    assert shardwave.array(source, 0, "--column=codes", "--offset=1", "--seconds=0.2").tolist() == list(
        range(125, 130)
    )
    assert shardwave.array(source, 0, "--column=cut").tolist() == list(range(50))
    assert len(shardwave.array(source, 0, "--column=codes", "--old-reading")) == 250
