"""Encoded clips in HDF5, and the filters Zstandard and Blosc. h5py and hdf5plugin write them."""

import io
import json
import os

import h5py
import hdf5plugin
import numpy as np
import pytest
import soundfile

CLIPS = [
    np.random.default_rng(seed).integers(-9000, 9000, n).astype("i2")
    for seed, n in enumerate([90, 9000, 300])
]


def encoded(kind):
    files = [io.BytesIO() for _ in CLIPS]
    for file, clip in zip(files, CLIPS, strict=True):
        soundfile.write(file, clip, 8000, format=kind)
    return [file.getvalue() for file in files]


def sequences(**options):
    def store(file, clips):
        array = file.create_dataset("clips", (3,), h5py.vlen_dtype("u1"), **options)
        for row in [2, 0, 1]:
            array[row] = np.frombuffer(clips[row], "u1")

    return store


def padded(clips):
    return np.array([np.frombuffer(clip.ljust(max(map(len, clips)), b"\0"), "u1") for clip in clips])


STORES = {
    "sequences": sequences(),
    "chunks": sequences(chunks=(2,), maxshape=(None,)),
    "gzip": sequences(chunks=(2,), compression="gzip", shuffle=True),
    "strings": lambda file, clips: file.create_dataset("clips", data=np.array(clips)),
    "matrix": lambda file, clips: file.create_dataset("data", data=padded(clips)),
    "scalars": lambda file, clips: [
        file.create_dataset(f"c/{i}", data=np.void(c)) for i, c in enumerate(clips)
    ],
    "runs": lambda file, clips: [
        file.create_dataset(f"{i}", data=np.frombuffer(c, "u1")) for i, c in enumerate(clips)
    ],
}


def assert_clips(shardwave, path, *flags):
    assert shardwave.json("inspect", path, *flags)["splits"]["train"]["rows"] == 3
    for row, clip in enumerate(CLIPS):
        np.testing.assert_array_equal(shardwave.array(path, row, "--column", "audio", *flags), [clip / 32768])


@pytest.mark.parametrize(
    ("kind", "options"), [("FLAC", {}), ("WAV", {"userblock_size": 512, "libver": "v110"})]
)
@pytest.mark.parametrize("store", STORES)
def test_each_way_to_store_clips(shardwave, tmp_path, store, kind, options):
    with h5py.File(tmp_path / "a.h5", "w", **options) as file:
        STORES[store](file, encoded(kind))
    assert_clips(shardwave, tmp_path / "a.h5")


def test_the_arrays_beside_are_fields_and_columns(shardwave, tmp_path):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        STORES["sequences"](file, encoded("FLAC"))
        file["audio_name"] = np.array([b"a", b"007", b"c"], "S20")
        file["caption"] = ["x", "é", "z"]
        file["fold"], file["snr"], file["clean"] = [1, 2, 3], [0.5, 1.5, 2.5], [False, True, False]
        file["target"] = np.eye(3, 5, dtype="u1")
        file["classes"] = ["dog", "cat"]
    (tmp_path / "a.csv").write_text("speaker\nann\nbob\ncy\n")
    shown = shardwave.json("show", path, "--row", 1)
    expected = {"audio_name": "007", "caption": "é", "fold": 2, "snr": 1.5, "clean": True, "speaker": "bob"}
    assert shown["metas"] == expected
    assert shown["columns"]["text"]["text"] == "é"
    np.testing.assert_array_equal(shardwave.array(path, 1, "--column", "target"), [0, 1, 0, 0, 0])
    assert shardwave.json("inspect", path, "--max-samples", 2)["splits"]["train"]["rows"] == 2
    for command in ["prepare", "stage"]:
        shardwave(command, path, tmp_path / command)
        assert_clips(shardwave, tmp_path / command)


def test_several_arrays_of_clips_need_a_key(shardwave, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        STORES["sequences"](file.create_group("one"), encoded("FLAC")[::-1])
        STORES["sequences"](file.create_group("two"), encoded("FLAC"))
    assert "--dataset-key" in shardwave.error("inspect", tmp_path / "a.h5", status=2)
    assert_clips(shardwave, tmp_path / "a.h5", "--dataset-key", "two/clips")


FILTERS = [
    dict(hdf5plugin.Zstd()),
    {**hdf5plugin.Zstd(19), "shuffle": True, "fletcher32": True},
    {**hdf5plugin.Zstd(), "scaleoffset": 0},
    {**hdf5plugin.Blosc(), "scaleoffset": 0},
    *(
        dict(hdf5plugin.Blosc(name, 5, i % 3))
        for i, name in enumerate(["blosclz", "lz4", "lz4hc", "zlib", "zstd"])
    ),
]


@pytest.mark.parametrize("number", range(len(FILTERS)))
def test_zstandard_and_blosc(shardwave, tmp_path, number):
    rng = np.random.default_rng(number)
    values = rng.integers(-9, 9, (4, 2, 3000)).astype("i2")
    values[1], values[2] = 0, rng.integers(-32768, 32768, (2, 3000))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset(
            "data", data=values, chunks=(1, 2, int(rng.integers(700, 3000))), **FILTERS[number]
        )
    for row in range(4):
        read = shardwave.array(tmp_path / "a.h5", row, env={"HDF5_PLUGIN_PATH": str(tmp_path)})
        np.testing.assert_array_equal(read, values[row])


@pytest.mark.parametrize(
    ("options", "name"), [(hdf5plugin.Zstd(), "Zstandard"), (hdf5plugin.Blosc(), "Blosc")]
)
def test_a_damaged_chunk_is_named(shardwave, tmp_path, options, name):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        array = file.create_dataset("data", data=np.ones((2, 1, 3000), "i2"), chunks=(1, 1, 3000), **options)
        array.id.write_direct_chunk((1, 0, 0), array.id.read_direct_chunk((1, 0, 0))[1][:-3])
    assert f"is not 6000 bytes in {name}" in shardwave.error("show", tmp_path / "a.h5", "--row", 1)


@pytest.mark.parametrize("options", [hdf5plugin.Zstd(), hdf5plugin.Blosc()])
def test_the_identity_is_that_of_reading_through_the_library(shardwave, tmp_path, options):
    """Scale and offset leave all of an array's filters to libhdf5, as a plug-in did."""
    identities = []
    for name, more in [("own", {}), ("library", {"scaleoffset": 0})]:
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file.create_dataset("data", data=np.ones((2, 1, 3000), "i2"), **options, **more)
        os.truncate(tmp_path / f"{name}.h5", 50_000)
        shardwave("prepare", tmp_path / f"{name}.h5", tmp_path / name)
        identities += json.loads((tmp_path / name / "dataset.json").read_text())["prepared"]["sources"]
    assert identities[0] == identities[1]
