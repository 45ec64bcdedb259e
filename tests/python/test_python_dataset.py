import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from python_inputs import RATE, samples_of, write_manifest

import shardwave as sw


def test_rows_are_the_files_and_their_metas(manifest):
    dataset = sw.Dataset(manifest)
    assert (len(dataset), dataset.format, dataset.splits) == (23, "jsonl", ["train"])
    assert dataset.columns == ["audio", "text"]
    for row, item in enumerate(dataset):
        np.testing.assert_array_equal(item.pop("audio"), samples_of(row), strict=True)
        assert item == dataset.metas(row) | {"row": row, "sample_rate": RATE}
        assert (item["text"], item["snr"]) == (f"clip é {row}", row / 2)
    assert dataset[-1]["row"] == dataset[np.int32(22)]["row"] == 22
    assert dataset.audio_format(1) == (RATE, 1, 2560)
    assert dataset.audio_format(1).seconds == 0.32
    for row in (23, -24):
        with pytest.raises(IndexError, match=f"no row {row}"):
            dataset[row]


def test_it_agrees_with_the_commands(shardwave, manifest):
    dataset = sw.Dataset(manifest)
    np.testing.assert_array_equal(
        dataset.read(4, offset=0.1, seconds=0.05, sample_rate=22_050, channels=2),
        shardwave.array(
            manifest, 4, "--offset", 0.1, "--seconds", 0.05, "--sample-rate", 22_050, "--channels", 2
        ),
    )
    assert dataset.summary() == shardwave.json("inspect", manifest)["splits"]["train"]
    assert shardwave("--version").stdout.splitlines()[0] == f"shardwave {sw.__version__}"


def test_options_for_manifests(manifest, tmp_path):
    rows = [{"where": "0001.wav", "a": 0.1, "b": 0.1, "c": 0.15, "words": "hello", "id": "x"}]
    source = tmp_path / "odd.jsonl"
    source.write_text(json.dumps(rows[0]) + "\n")
    np.save(tmp_path / "x.npy", np.arange(3))
    options = {"root": manifest.parent, "path_field": "where", "offset_field": "a", "text_field": "words"}
    item = sw.Dataset(source, duration_field="b", files={"codes": tmp_path / "{id}.npy"}, **options)[0]
    np.testing.assert_array_equal(item["audio"], samples_of(1)[:, 800:1600])
    assert (item["text"], item["codes"].tolist()) == ("hello", [0, 1, 2])
    assert sw.Dataset(source, end_field="c", **options).audio_format(0).frames == 400
    sw.Dataset(source, index_beside=True, recheck=True, **options)
    assert any(file.name.startswith(".shardwave") for file in tmp_path.iterdir())


def test_options_for_hdf5(tmp_path):
    values = np.random.default_rng(0).normal(size=(5, 40, 2)).astype(np.float32)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["first"], file["second"] = -values, values
    (tmp_path / "about.jsonl").write_text("".join(f'{{"n": {row}}}\n' for row in range(5)))
    dataset = sw.Dataset(
        tmp_path / "a.h5",
        dataset_key="second",
        channels_last=True,
        max_samples=3,
        metas=tmp_path / "about.jsonl",
    )
    assert (len(dataset), dataset[2]["n"]) == (3, 2)
    np.testing.assert_array_equal(dataset[2]["waveform"], values[2].T)


def test_errors_carry_their_place(tmp_path):
    manifest = write_manifest(tmp_path, rows=3)
    (tmp_path / "0001.wav").write_bytes(b"not audio")
    with pytest.raises(sw.DataError) as caught:
        sw.Dataset(manifest)[1]
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.file, error.line, error.row) == (str(manifest), 2, 1)
        assert "0001.wav" in error.finding
        assert str(error).endswith(f"{error.finding}; {error.remedy}")

    with pytest.raises(sw.IoError, match="check the path") as caught:
        sw.Dataset(tmp_path / "absent")
    assert isinstance(caught.value, OSError)
    assert pickle.loads(pickle.dumps(caught.value)).file == str(tmp_path / "absent")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda source: sw.Dataset(source, split="val"), "has no split 'val'"),
        (lambda source: sw.Dataset(source, text_feld="a"), "text_field"),
        (lambda source: sw.Dataset(source, max_samples=-1), "max_samples cannot be -1"),
        (lambda source: sw.Dataset(source, framework="jax"), "numpy, torch"),
        (lambda source: sw.Dataset(None), "pass a path"),
        (lambda source: sw.Dataset(source).read(0, "audi"), "audio"),
        (lambda source: sw.Dataset(source).read(0, "text", seconds=1), "leave out seconds"),
        (lambda source: sw.Dataset(source).read(0, sample_rate="16k"), "sample_rate cannot be '16k'"),
        (lambda source: sw.Dataset(source).audio_format(0, "text"), "is not audio"),
    ],
)
def test_wrong_usage(manifest, call, words):
    with pytest.raises(sw.UsageError, match=words):
        call(manifest)


def test_names_that_are_not_utf8(manifest, tmp_path):
    folder = tmp_path / "caf\udce9"
    folder.mkdir()
    (folder / "a.wav").write_bytes((manifest.parent / "0001.wav").read_bytes())
    dataset = pickle.loads(pickle.dumps(sw.Dataset(folder)))
    assert dataset.source == str(folder)
    np.testing.assert_array_equal(dataset.read(0), samples_of(1))


def test_warnings_are_logged(manifest, tmp_path, caplog):
    (tmp_path / "a.wav").write_bytes((manifest.parent / "0001.wav").read_bytes())
    (tmp_path / "b.wav").write_bytes(b"not audio")
    sw.Dataset(tmp_path).summary()
    assert any("b.wav" in record.message and record.name == "shardwave" for record in caplog.records)


def test_threads_share_one(tmp_path):
    dataset = sw.Dataset(write_manifest(tmp_path))
    with ThreadPoolExecutor(4) as pool:
        for row, audio in enumerate(pool.map(dataset.read, range(23))):
            np.testing.assert_array_equal(audio, samples_of(row))


@pytest.mark.filterwarnings("ignore:.*(fork|worker)")
def test_it_serves_the_forked_workers_of_a_dataloader(torch, tmp_path):
    dataset = sw.Dataset(write_manifest(tmp_path, rows=8, frames=500), framework="torch")
    workers = torch.utils.data.DataLoader(
        dataset, 4, num_workers=2, multiprocessing_context="fork", timeout=120
    )
    audio = torch.cat([batch["audio"] for batch in workers])
    np.testing.assert_array_equal(audio, [samples_of(row, 500) for row in range(8)])
