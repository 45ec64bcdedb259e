"""A dataset.json that is written by hand, and one .npy as a source, against numpy and h5py."""

import json

import h5py
import numpy as np
import pytest
import soundfile

RNG = np.random.default_rng(0)
VAE = RNG.normal(size=(3, 20, 4)).astype("f2")
MEMMAP = {"storage": "memmap", "path": "vae.bin", "dtype": "float16", "shape": [20, 4]}


def describe(folder, columns, name="dataset.json", **split):
    VAE.tofile(folder / "vae.bin")
    rows = [
        {"id": f"c{i}", "frames": [20, 7, 21][i], "seconds": [9, 0.7, None][i], "say": "hi"} for i in range(3)
    ]
    (folder / "m.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    splits = {"train": {"metas": "m.jsonl", "columns": columns, **split}}
    (folder / name).write_text(json.dumps({"format": "shardwave-dataset", "version": 1, "splits": splits}))
    return folder / name


def test_all_storages_make_one_table(shardwave, tmp_path):
    expected = {
        "vae": VAE,
        "big": RNG.integers(2**16, size=(3, 5), dtype="u2"),
        "codes": RNG.integers(99, size=(3, 5, 2)),
        "latents": RNG.normal(size=(3, 2, 3, 4)),
        "waveform": RNG.normal(size=(3, 1, 30)),
        "traces": RNG.normal(size=(3, 2, 8)),
        "mean": RNG.normal(size=(3, 6, 2)),
    }
    expected["big"].astype(">u2").tofile(tmp_path / "big.bin")
    np.save(tmp_path / "codes.npy", expected["codes"])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["latents"], file["data"] = expected["latents"], expected["waveform"][:, 0]
        for i in range(3):
            file[f"traces/{i}"] = expected["traces"][i].T
            np.savez(tmp_path / f"c{i}.npz", mean=expected["mean"][i], std=[1])
    columns = {
        "mean": {"storage": "files", "pattern": "{id}.npz#mean", "rate": "44100/2048"},
        "vae": MEMMAP,
        "big": {"storage": "memmap", "path": "big.bin", "dtype": "uint16", "shape": 5, "byte_order": "big"},
        "codes": {"storage": "npy", "path": "codes.npy"},
        "latents": {"storage": "hdf5", "path": "a.h5", "dataset_key": "latents"},
        "waveform": {"storage": "hdf5", "path": "a.h5"},
        "traces": {"storage": "hdf5", "path": "a.h5", "dataset_key": "traces", "channels_last": True},
    }
    describe(tmp_path, columns, text_field="say")
    for name, array in expected.items():
        np.testing.assert_array_equal(
            shardwave.array(tmp_path, 2, "--column", name, cwd="/"), array[2], strict=True
        )
    summary = shardwave.json("inspect", tmp_path)["splits"]["train"]["columns"]
    assert list(summary) == [*columns, "text"]
    assert summary["mean"]["rate"] == 44100 / 2048


def test_rows_end_at_their_valid_length(shardwave, tmp_path):
    columns = {
        "frames": {**MEMMAP, "length_field": "frames"},
        "seconds": {**MEMMAP, "rate": 10, "duration_field": "seconds"},
        "across": {**MEMMAP, "shape": [4, 20], "time_axis": 1, "length_field": "frames", "rate": 2.5},
    }
    path = describe(tmp_path, columns, "any name.JSON")
    for name in ("frames", "seconds"):
        np.testing.assert_array_equal(shardwave.array(path, 0, "--column", name), VAE[0])
        np.testing.assert_array_equal(shardwave.array(path, 1, "--column", name), VAE[1, :7])
    crop = shardwave.array(path, 1, "--column=across", "--offset=0.8", "--seconds=99")
    np.testing.assert_array_equal(crop, VAE[1].reshape(4, 20)[:, 2:7])
    assert shardwave.json("inspect", path)["splits"]["train"]["columns"]["across"]["shape"] == [4, None]
    message = shardwave.error("show", path, "--row=2", "--column=frames")
    assert "m.jsonl:3 (row 2): 'frames' is 21, but the row has 20 frames" in message
    assert "has no 'seconds'" in shardwave.error("show", path, "--row=2", "--column=seconds")


@pytest.mark.parametrize(
    ("column", "split", "finding"),
    [
        ({"dtpye": 1}, {}, "'splits.train.columns.vae.dtpye' is not a known key; did you mean 'dtype'?"),
        ({"pattern": "x"}, {}, "pattern' is not a known key"),
        ({}, {"meta": "x"}, "did you mean 'metas'?"),
        ({"storage": "mmap"}, {}, "did you mean 'memmap'?"),
        ({"storage": None}, {}, "storage' is missing"),
        ({"dtype": "flaot16"}, {}, "did you mean 'float16'?"),
        ({"shape": [20, 0]}, {}, "cannot be [20,0]"),
        ({"shape": [7]}, {}, "has 480 bytes, which is not a whole number of rows of 14 bytes"),
        ({"shape": [10, 4]}, {}, "vae.bin: has 6 rows, but"),
        ({}, {"rows": 4}, "m.jsonl: has 3 rows, but"),
        ({"path": "gone.bin"}, {}, "gone.bin, which does not exist"),
        ({"path": 3}, {}, "path' cannot be 3"),
        ({"rate": "1/0"}, {}, "rate' cannot be"),
        ({"time_axis": 2}, {}, "without an axis 2"),
        ({"length_field": "frame"}, {}, "did you mean 'frames'?"),
        ({"duration_field": "seconds"}, {}, "no rate"),
        ({}, {"group_field": "song"}, "not a field of the metas"),
    ],
)
def test_mistakes_are_named(shardwave, tmp_path, column, split, finding):
    assert finding in shardwave.error("inspect", describe(tmp_path, {"vae": {**MEMMAP, **column}}, **split))


def test_the_format_and_the_syntax_are_checked(shardwave, tmp_path):
    path = describe(tmp_path, {"vae": MEMMAP})
    text = path.read_text()
    for old, new, finding in [
        ('"version": 1', '"version": 3, "more": 0', "upgrade shardwave"),
        ('"format": "shardwave-dataset",', "", 'it needs "format"'),
        ('"version": 1', '"version": "3.0"', "upgrade shardwave"),
        ("[20, 4]", "[20, 4, ]", "remove the comma"),
        ('"splits"', '"split"', "did you mean 'splits'?"),
        ('"columns":', '\n"columns"', "dataset.json:2: not valid JSON"),
    ]:
        path.write_text(text.replace(old, new))
        assert finding in shardwave.error("inspect", tmp_path)


def test_a_npy_is_not_taken_for_a_memmap(shardwave, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 64), "f2"))  # With its header, as large as three rows.
    path = describe(tmp_path, {"a": {**MEMMAP, "path": "a.npy", "shape": [64]}})
    assert "is a .npy file" in shardwave.error("inspect", path)


def test_a_column_can_be_added_to_prepared_data(shardwave, tmp_path):
    (tmp_path / "songs").mkdir()
    (tmp_path / "songs/dataset.json").write_text('{"made by": "another tool"}')
    for i in range(3):
        soundfile.write(tmp_path / f"songs/{i}.wav", np.full(100, i / 4), 8000)
    out = tmp_path / "out"
    shardwave("prepare", tmp_path / "songs", out, "--val-fraction=0")
    VAE.tofile(out / "vae.bin")
    description = json.loads((out / "dataset.json").read_text())
    description["splits"]["train"]["columns"]["vae"] = MEMMAP
    (out / "dataset.json").write_text(json.dumps(description))
    np.testing.assert_array_equal(shardwave.array(out, 2, "--column=vae"), VAE[2])
    np.testing.assert_array_equal(shardwave.array(out, 2, "--column=audio"), np.full((1, 100), 0.5))


@pytest.mark.parametrize(
    "saved", [VAE, VAE.astype(">f4"), np.asfortranarray(VAE.astype(">f8")), VAE[:, 0, 0]]
)
def test_one_npy_is_a_source(shardwave, tmp_path, saved):
    np.save(tmp_path / "a.npy", saved)
    split = shardwave.json("inspect", tmp_path / "a.npy")["splits"]["train"]
    assert (split["rows"], split["columns"]["array"]["shape"]) == (3, list(saved.shape[1:]))
    for row in range(3):
        np.testing.assert_array_equal(shardwave.array(tmp_path / "a.npy", row), saved[row])


def test_one_npy_takes_metas_with_as_many_rows(shardwave, tmp_path):
    describe(tmp_path, {})
    path, metas = tmp_path / "a.npy", ["--metas", tmp_path / "m.jsonl"]
    np.save(path, VAE)
    assert shardwave.json("show", path, "--row=1", *metas)["metas"]["id"] == "c1"
    np.save(path, VAE[:2])
    assert "has 2 rows, but" in shardwave.error("inspect", path, *metas)
    np.save(path, 1.0)
    assert "one number" in shardwave.error("inspect", path)
