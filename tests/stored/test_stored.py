"""What earlier releases stored still opens, and what a later one stores is refused."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import stored_files
from safetensors.numpy import load_file, save_file
from stored_files import LOADER, ROWS, codes_of, export_header, samples_of

import shardwave as sw

HERE = Path(__file__).parent


def all_of(kind):
    found = sorted(HERE.glob(f"{kind}-v*"))
    assert found
    return pytest.mark.parametrize("stored", found, ids=lambda path: path.name)


def assert_whole(shardwave, folder):
    shardwave("verify", folder, "--deep")
    dataset = sw.Dataset(folder)
    assert len(dataset) == ROWS
    for row in range(ROWS):
        np.testing.assert_array_equal(dataset[row]["audio"], samples_of(row).T / 32768)
        assert dataset[row]["text"] == f"réc {row}"
    return dataset


@all_of("[df]*ataset")
def test_datasets(shardwave, stored):
    assert_whole(shardwave, stored)


@all_of("scaled-dataset")
def test_datasets_with_a_scale_for_each_row(shardwave, stored):
    shardwave("verify", stored, "--deep")
    for row in range(ROWS):
        expected = samples_of(row).T / np.abs(samples_of(row)).max() * 0.01
        np.testing.assert_allclose(sw.Dataset(stored)[row]["audio"], expected, rtol=0, atol=0.01 * 10**-4.5)


@all_of("*overlay")
def test_overlays(shardwave, stored):
    dataset = assert_whole(shardwave, stored)
    for row in range(ROWS):
        np.testing.assert_array_equal(dataset[row]["codes"], codes_of(row))


@all_of("[lf]*-state")
def test_loader_states(stored):
    source = "files/rows.jsonl" if stored.name.startswith("files") else "dataset-v1"
    with sw.Loader(HERE / source, **LOADER) as loader:
        loader.load_state_dict(json.loads(stored.read_text()))
        batches = [loader.next() for _ in range(3)]
    assert [batch.step for batch in batches] == [5, 6, 7]
    assert [batch["row"].tolist() for batch in batches] == [[6, 5, 3], [0, 1, 4], [6, 5, 4]]
    assert (batches[0]["start_s"] * 8000).round().tolist() == [481, 252, 112]


@pytest.mark.trainer
@all_of("checkpoint")
def test_checkpoints(shardwave, stored, tmp_path):
    run, steady = (stored_files.run_in(shardwave, tmp_path / name) for name in ("resumed", "steady"))
    shutil.copytree(stored, run.folder / "checkpoints/step-00000002")
    (run.folder / "run.json").write_text('{"format": "shardwave-run", "version": 1}')
    shardwave("export", run.folder, "-o", tmp_path / "old.safetensors")
    parts = [load_file(file) for file in sorted(stored.glob("model.*safetensors"))]
    exported = load_file(tmp_path / "old.safetensors")
    assert exported.keys() == {name for part in parts for name in part}
    for name, values in exported.items():
        runs = [part[name].ravel() for part in parts if name in part]
        np.testing.assert_array_equal(values.ravel(), np.concatenate(runs))

    assert "resuming from step 2" in run.train().stderr
    steady.train()
    for line, expected in zip(run.lines(), steady.lines()[-3:], strict=True):
        for key in {"loss", "model/lr", "data/audio_hours", "val/mel_loss"} & set(expected):
            assert line[key] == pytest.approx(expected[key], rel=1e-3)


@pytest.mark.trainer
@all_of("export")
def test_exports(shardwave, stored, tmp_path):
    stored_files.run_in(shardwave, tmp_path)
    scores = [
        shardwave.json("eval", model, cwd=tmp_path)["metrics"] for model in (stored, HERE / "checkpoint-v2")
    ]
    # The others need the discriminator, which an export leaves out.
    for key in ("mel_loss", "kl_loss", "waveform_loss", "si_sdr"):
        assert scores[0][key] == pytest.approx(scores[1][key], rel=1e-5)


@pytest.mark.trainer
def test_each_version_that_is_written_today_is_stored(shardwave, tmp_path):
    (out := tmp_path / "out").mkdir()
    stored_files.write_data(out)
    stored_files.write_training(out, tmp_path, shardwave)
    assert {path.name for path in out.iterdir()} <= {path.name for path in HERE.iterdir()}


@all_of("data")
def test_descriptions_of_a_runs_data(shardwave, stored, tmp_path):
    run = stored_files.run_in(shardwave, tmp_path).folder
    shutil.copytree(HERE / "checkpoint-v2", run / "checkpoints/step-00000002")
    (run / "run.json").write_text(json.dumps({"format": "shardwave-run", "version": 1}))
    shutil.copy(stored, run / "data.json")
    (step,) = shardwave.json("explain", run, "--steps=3", cwd=tmp_path)["steps"]
    with sw.Loader(tmp_path / "clips", global_batch_size=5, seconds=0.04, seed=7) as loader:
        assert step["rows"] == [crop.row for crop in loader.plan(3)]
    (run / "data.json").write_text(json.dumps(newer(stored.read_text())))
    assert "version 99 is newer" in shardwave.error("explain", run, "--steps=3", cwd=tmp_path)


def newer(text):
    return json.loads(text) | {"version": 99}


def test_newer_datasets_and_states_are_refused(shardwave, tmp_path):
    description = shutil.copytree(HERE / "dataset-v1", tmp_path / "data") / "dataset.json"
    description.write_text(json.dumps(newer(description.read_text())))
    assert "version 99 is newer" in (message := shardwave.error("inspect", tmp_path / "data"))
    assert "upgrade" in message
    with sw.Loader(HERE / "dataset-v1", **LOADER) as loader, pytest.raises(sw.Error, match="99 is newer"):
        loader.load_state_dict(newer((HERE / "loader-state-v2.json").read_text()))


@pytest.mark.trainer
def test_newer_checkpoints_and_exports_are_refused(shardwave, tmp_path):
    description = shutil.copytree(HERE / "checkpoint-v2", tmp_path / "checkpoint") / "checkpoint.json"
    description.write_text(json.dumps(newer(description.read_text())))
    export = HERE / "export-v1.safetensors"
    header = export_header(export) | {"version": 99}
    save_file(load_file(export), tmp_path / "export.safetensors", {"shardwave": json.dumps(header)})
    for model in (description.parent, tmp_path / "export.safetensors"):
        message = shardwave.error("export", model, "-o", tmp_path / "out.safetensors")
        assert "version 99 is newer" in message
        assert "upgrade" in message
