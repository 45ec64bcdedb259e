"""Rows that are read straight into the batch, many to a task, against numpy."""

import json

import h5py
import numpy as np
import pytest

import shardwave as sw

ROWS, FRAMES = 600, 12
STORAGES = ["memmap", "big-endian", "hdf5", "gzip", "shards"]


def dataset_of(folder, storage, values, lengths, time_axis):
    column = {"storage": "hdf5", "path": "values.h5", "dataset_key": "data"}
    if storage in ("hdf5", "gzip"):
        packed = {"chunks": (2, 5, 5), "compression": "gzip", "shuffle": True} if storage == "gzip" else {}
        with h5py.File(folder / "values.h5", "w") as file:
            file.create_dataset("data", data=values, **packed)
    else:
        order = "big" if storage == "big-endian" else "little"
        values.astype(values.dtype.newbyteorder(order)).tofile(folder / "values.bin")
        column = {"storage": "memmap", "path": "values.bin", "dtype": "float32", "byte_order": order}
        column["shape"] = values.shape[1:]
    (folder / "metas.jsonl").write_text("".join(f'{{"frames": {length}}}\n' for length in lengths))
    column |= {"rate": 1, "time_axis": time_axis, "length_field": "frames"}
    split = {"metas": "metas.jsonl", "columns": {"x": column}}
    description = {"format": "shardwave-dataset", "version": 1, "splits": {"train": split}}
    (folder / "dataset.json").write_text(json.dumps(description))
    if storage != "shards":
        return folder / "dataset.json"
    sw.prepare(folder / "dataset.json", folder / "packed")
    return folder / "packed"


@pytest.mark.parametrize("time_axis", [0, 1])
@pytest.mark.parametrize("storage", STORAGES)
def test_crops_are_slices_with_zeros_after_them(tmp_path, storage, time_axis):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(ROWS, FRAMES, FRAMES)).astype(np.float32)
    lengths = rng.integers(1, FRAMES + 1, ROWS)
    source = dataset_of(tmp_path, storage, values, lengths, time_axis)
    # More batches than buffers, so that some hold older values.
    batches = 0
    for batch in sw.Loader(source, batch_size=50, frames=7, threads=2, prefetch_batches=1):
        batches += 1
        for got, row, first in zip(batch["x"], batch["row"], batch["start_frame"], strict=True):
            valid = values[row].swapaxes(0, time_axis)[: lengths[row]][first : first + 7]
            expected = np.pad(valid, [(0, 7 - len(valid)), (0, 0)])
            np.testing.assert_array_equal(got.swapaxes(0, time_axis), expected)
    assert batches == ROWS // 50


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("compression", [None, "gzip", "lzf"])
@pytest.mark.parametrize("chunks", [(1, 3, 40), (1, 1, 40), (1, 2, 40)])
def test_whole_chunks_are_unpacked_in_place(tmp_path, chunks, compression, shuffle):
    values = np.random.default_rng(0).integers(9, size=(8, 3, 40)).astype(np.float32)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        filters = {"compression": compression, "shuffle": shuffle, "fletcher32": chunks[1] == 2}
        file.create_dataset("data", data=values, chunks=chunks, **filters)
    batch = sw.Loader(tmp_path / "a.h5", batch_size=8).next()
    np.testing.assert_array_equal(batch["waveform"], values[batch["row"]])


@pytest.mark.parametrize("storage", STORAGES)
def test_the_first_of_several_bad_rows_is_named(tmp_path, storage):
    values = np.ones((ROWS, FRAMES, FRAMES), np.float32)
    values[[433, 434, 470], -1, -1] = np.nan
    source = dataset_of(tmp_path, storage, values, [FRAMES] * ROWS, 0)
    loader = sw.Loader(source, batch_size=100, frames=FRAMES, shuffle="none", threads=2)
    assert [loader.next()["x"].sum() for _ in range(4)] == [100 * FRAMES**2] * 4
    with pytest.raises(sw.DataError, match=r"row 433\b.*in 'x', a value is NaN or infinite"):
        loader.next()
