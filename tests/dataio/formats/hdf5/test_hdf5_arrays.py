"""HDF5 files with one array for all rows, against h5py."""

import json
import tarfile

import h5py
import numpy as np
import pytest


def noise(shape, dtype="f4"):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 100, shape)
    if np.dtype(dtype).kind == "c":
        return (values + 1j * rng.integers(0, 100, shape)).astype(dtype)
    return (values / 3 if np.dtype(dtype).kind == "f" else values % 2 if dtype == "?" else values).astype(
        dtype
    )


def save(path, values, key="data", **options):
    with h5py.File(path, "w") as file:
        file.create_dataset(key, data=values, **options)
    return path


def assert_rows(shardwave, path, expected, *arguments):
    split = shardwave.json("inspect", path, *arguments)["splits"]["train"]
    assert split["rows"] == len(expected)
    assert split["columns"]["waveform"]["shape"] == list(expected.shape[1:])
    for row in {0, len(expected) // 2, len(expected) - 1}:
        got = shardwave.array(path, row, *arguments)
        np.testing.assert_array_equal(
            got, expected[row].astype(expected.dtype.newbyteorder("=")), strict=True
        )


@pytest.mark.parametrize(
    "dtype",
    [
        "?",
        "i1",
        "u1",
        "<i2",
        ">u2",
        ">i4",
        "<u4",
        ">i8",
        "<u8",
        "<f2",
        ">f2",
        "<f4",
        ">f4",
        ">f8",
        "<c8",
        ">c16",
    ],
)
def test_every_type_and_byte_order(shardwave, tmp_path, dtype):
    values = noise((3, 2, 41), dtype)
    assert_rows(shardwave, save(tmp_path / "plain.h5", values), values)
    packed = save(tmp_path / "packed.h5", values, chunks=(2, 1, 17), compression="gzip", shuffle=True)
    assert_rows(shardwave, packed, values)


@pytest.mark.parametrize(
    "options",
    [
        {"chunks": (1, 3, 500)},
        {"chunks": (4, 2, 64)},
        {"chunks": (1, 3, 500), "compression": "gzip"},
        {"chunks": (3, 2, 77), "compression": "lzf"},
        {"chunks": (1, 1, 2), "compression": "lzf"},  # Too small to shrink, so stored without the filter.
        {"chunks": (3, 2, 77), "compression": "lzf", "shuffle": True, "fletcher32": True},
        {"chunks": (2, 3, 99), "compression": "gzip", "maxshape": (None, 3, None)},
        {"compression": "szip"},
        {"scaleoffset": 0, "compression": "lzf"},
    ],
    ids=str,
)
@pytest.mark.parametrize("libver", ["earliest", "v110", "latest"])
def test_chunks_and_filters(shardwave, tmp_path, options, libver):
    if options.get("compression") == "szip" and "szip" not in h5py.filters.encode:
        pytest.skip("this h5py cannot write szip")
    values = noise((7, 3, 500), "i2")
    with h5py.File(
        tmp_path / "a.h5", "w", libver=(libver, "latest" if libver == "latest" else "v110")
    ) as file:
        file.create_dataset("data", data=values, **options)
    assert_rows(shardwave, tmp_path / "a.h5", values)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((3, 2, 40), {"chunks": (3, 2, 40)}),
        ((4, 1, 70_000), {"chunks": (1, 1, 70_000)}),
        ((5, 1, 1024), {"chunks": (1, 1, 2)}),
        ((300, 2, 500), {"chunks": (1, 1, 100), "maxshape": (None, 2, 500)}),
        ((3, 1, 46_000), {"chunks": (1, 1, 1), "maxshape": (None, 1, 46_000)}),
        ((9, 2, 400), {"chunks": (1, 1, 2), "maxshape": (None, 2, None)}),
    ],
    ids=["one chunk", "fixed", "fixed in pages", "extensible", "extensible in pages", "deep tree"],
)
def test_each_chunk_index_of_the_latest_format(shardwave, tmp_path, shape, options):
    values = noise(shape, "i2")
    values[1] = 0  # Never written.
    with h5py.File(tmp_path / "a.h5", "w", libver="latest", userblock_size=512) as file:
        array = file.create_dataset("data", shape, "i2", compression="lzf", **options)
        array[:1], array[2:] = values[:1], values[2:]
    assert_rows(shardwave, tmp_path / "a.h5", values)


@pytest.mark.parametrize("dtype", ["?", "c8", "f4"])
@pytest.mark.parametrize("track_order", [False, True])
def test_types_and_long_headers_of_the_latest_format(shardwave, tmp_path, dtype, track_order):
    values = noise((3, 2, 41), dtype)
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        array = file.create_dataset("data", data=values, compression="gzip", track_order=track_order)
        array.attrs["long"] = np.arange(200)
        file["other"] = [1]
        array.attrs.update({"clean": True, "longer": np.arange(300), "sample_rate": 100})
    assert_rows(shardwave, tmp_path / "a.h5", values)
    assert (
        shardwave.json("inspect", tmp_path / "a.h5")["splits"]["train"]["columns"]["waveform"]["rate"] == 100
    )


@pytest.mark.parametrize("signature", [b"OHDR", b"FAHD", b"FADB"])
def test_damage_to_the_latest_format_is_not_sealed_over(shardwave, tmp_path, signature):
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        file.create_dataset("data", data=noise((3, 2, 41)), chunks=(1, 2, 41), compression="gzip")
    content = bytearray((tmp_path / "a.h5").read_bytes())
    content[content.rindex(signature) + 17] ^= 1
    (tmp_path / "a.h5").write_bytes(content)
    # libhdf5 1.10 itself leaks an object header whose checksum fails, also in a plain C program.
    (tmp_path / "known").write_text("leak:libhdf5\n")
    env = {"LSAN_OPTIONS": f"suppressions={tmp_path}/known:print_suppressions=0"}
    assert "a.h5" in shardwave.error(
        "show", tmp_path / "a.h5", "--row", 0, env=env if signature == b"OHDR" else None
    )


def test_what_was_never_written_is_the_fill_value(shardwave, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        sparse = file.create_dataset("sparse", (5, 2, 40), ">f4", chunks=(1, 2, 16), fillvalue=1.5)
        sparse[2, :, 20:25] = 7
        file.create_dataset("blank", (5, 2, 40), "i2", fillvalue=-3)
        expected = {key: file[key][:] for key in file}
    for key, values in expected.items():
        assert_rows(shardwave, tmp_path / "a.h5", values, "--dataset-key", key)


def test_24_bit_integers_widen(shardwave, tmp_path):
    values = noise((2, 1, 9), "i4") * -70_000
    narrow = h5py.h5t.STD_I32BE.copy()
    narrow.set_precision(24)
    narrow.set_size(3)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        array = h5py.h5d.create(file.id, b"data", narrow, h5py.h5s.create_simple(values.shape))
        array.write(h5py.h5s.ALL, h5py.h5s.ALL, values)
    assert_rows(shardwave, tmp_path / "a.h5", values)


def test_links_and_virtual_arrays(shardwave, tmp_path):
    values = noise((4, 2, 30))
    save(tmp_path / "part.h5", values, compression="lzf")
    layout = h5py.VirtualLayout(values.shape, "f4")
    layout[:] = h5py.VirtualSource("part.h5", "data", values.shape)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["linked"] = h5py.ExternalLink("part.h5", "data")
        file.create_virtual_dataset("virtual", layout)
    for key in ("linked", "virtual"):
        assert_rows(shardwave, tmp_path / "a.h5", values, "--dataset-key", key)


def test_it_is_recognised_by_content_behind_a_user_block(shardwave, tmp_path):
    values = noise((3, 2, 30))
    for name, options in [("plain é", {}), ("packed.MAT", {"compression": "gzip"})]:
        with h5py.File(tmp_path / name, "w", userblock_size=512) as file:
            file.create_dataset("group/x", data=values, **options)
        assert_rows(shardwave, tmp_path / name, values)
    with tarfile.open(tmp_path / "a.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
        tar.add(save(tmp_path / "a.h5", values), "a.h5")
    result = shardwave("inspect", tmp_path / "a.tar", check=False)
    assert "HDF5 cannot" not in result.stderr
    assert "(hdf5)" not in result.stdout


def test_the_order_of_the_axes(shardwave, tmp_path):
    values = noise((4, 50, 3))
    last = save(tmp_path / "last.h5", values)
    assert_rows(shardwave, last, values.transpose(0, 2, 1), "--channels-last")
    assert "pass --channels-last" in shardwave("inspect", last).stderr
    mono = save(tmp_path / "mono.h5", values[..., 0])
    assert_rows(shardwave, mono, values[:, None, :, 0])
    assert "no axis for channels" in shardwave.error("inspect", mono, "--channels-last", status=2)
    assert "(2, 2, 50, 3)" in shardwave.error(
        "inspect", save(tmp_path / "four.h5", values.reshape(2, 2, 50, 3))
    )


@pytest.mark.parametrize(("limit", "rows"), [(2, 2), (0, 5), (99, 5)])
def test_max_samples(shardwave, tmp_path, limit, rows):
    values = noise((5, 1, 20))
    path = save(tmp_path / "a.h5", values)
    assert_rows(shardwave, path, values[:rows], "--max-samples", limit)
    assert f"has no row {rows}" in shardwave.error(
        "show", path, "--row", rows, "--max-samples", limit, status=2
    )


def test_the_key_is_chosen_only_where_there_is_no_doubt(shardwave, tmp_path):
    path, values = tmp_path / "a.h5", noise((3, 2, 10))
    with h5py.File(path, "w") as file:
        file["sets/clean"], file["labels"] = values, np.arange(3)
    assert_rows(shardwave, path, values)
    with h5py.File(path, "a") as file:
        file["sets/noisy"] = values + 1
    message = shardwave.error("show", path, "--row=0", status=2)
    assert all(word in message for word in ["sets/clean", "sets/noisy", "--dataset-key"])
    assert "did you mean 'sets/noisy'" in shardwave.error(
        "inspect", path, "--dataset-key=sets/nosy", status=2
    )
    assert_rows(shardwave, path, values + 1, "--dataset-key=/sets/noisy")
    with h5py.File(path, "a") as file:
        file["data"] = values + 2
    assert_rows(shardwave, path, values + 2)


def test_a_stated_rate_gives_seconds_a_meaning(shardwave, tmp_path):
    values = noise((2, 3, 400))
    path = save(tmp_path / "a.h5", values)
    with h5py.File(path, "a") as file:
        file["data"].attrs["sample_rate"] = 100
    crop = shardwave.array(path, 1, "--offset=1.5", "--seconds=2")
    np.testing.assert_array_equal(crop, values[1, :, 150:350])


def test_metas_go_with_the_rows(shardwave, tmp_path):
    path = save(tmp_path / "a.h5", noise((3, 1, 10)))
    (tmp_path / "a.csv").write_text("id,text\n0,zero\n1,one\n2,\n")
    assert shardwave.json("show", path, "--row=1")["columns"]["text"] == {"text": "one"}
    fields = shardwave.json("inspect", path, "--max-samples=2")["splits"]["train"]["fields"]
    assert fields == {"id": {"filled": 2}, "text": {"filled": 2}}
    (tmp_path / "b.jsonl").write_text(json.dumps({"id": 0}) + "\n")
    message = shardwave.error("inspect", path, "--metas", tmp_path / "b.jsonl")
    assert "has 3 rows, but" in message
    assert "b.jsonl has 1" in message


@pytest.mark.parametrize(
    ("options", "finding"),
    [({"fletcher32": True}, "fletcher32 checksum"), ({"compression": "gzip"}, "in gzip")],
)
def test_a_damaged_chunk_spoils_only_its_row(shardwave, tmp_path, options, finding):
    values = noise((3, 1, 300))
    path = save(tmp_path / "a.h5", values, chunks=(1, 1, 300), **options)
    with h5py.File(path) as file:
        offset = file["data"].id.get_chunk_info(1).byte_offset
    data = bytearray(path.read_bytes())
    data[offset + 50] ^= 1
    path.write_bytes(data)
    message = shardwave.error("show", path, "--row=1")
    assert "a.h5 (row 1)" in message
    assert finding in message
    np.testing.assert_array_equal(shardwave.array(path, 2), values[2])


def test_files_that_cannot_be_read_name_the_cause(shardwave, tmp_path):
    path = save(tmp_path / "a.h5", noise((3, 1, 3000)))
    for content, cause in [
        (path.read_bytes()[:-100], "cut short"),
        (b"", "is empty"),
        (b"<html>", "not an HDF5 file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ]:
        path.write_bytes(content)
        assert cause in shardwave.error("inspect", path)
    assert "of text (1, 1)" in shardwave.error("inspect", save(path, [["a"]], "names"))
    assert "holds no rows" in shardwave.error("inspect", save(path, np.zeros((0, 1, 5))))
    with h5py.File(path, "w") as file:
        file.create_dataset("data", (2, 1, 10**11), "f4", chunks=(1, 1, 1000))
    assert "beyond the limit" in shardwave.error("inspect", path)
    with h5py.File(path, "w") as file:
        file.create_dataset("data", (2, 1, 10), "f4", compression=32008, allow_unknown_filter=True)
    assert "(number 32008), which is not installed" in shardwave.error("inspect", path)


def test_libhdf5_is_loaded_only_to_index(shardwave, tmp_path):
    path = save(tmp_path / "a.h5", noise((2, 1, 10)), compression="gzip")
    first, second = (shardwave("show", path, "--row=0", env={"LD_DEBUG": "files"}).stderr for _ in range(2))
    assert "libhdf5" in first
    assert "libhdf5" not in second


def test_bench_reads_rows(shardwave, tmp_path):
    path = save(tmp_path / "a.h5", noise((9, 3, 100)), compression="gzip")
    result = shardwave.json(
        "bench", path, "--threads=3", "--duration=0.02", "--cache-dir", tmp_path / "cache"
    )
    assert (result["columns"], result["threads"]) == (["waveform"], 3)
    assert result["bytes_per_second"] / result["rows_per_second"] == pytest.approx(1200)
    assert any(file.is_file() for file in (tmp_path / "cache").rglob("*"))
    assert "has no rate" in shardwave.error("bench", path, "--seconds=1", status=2)


def test_every_public_array_matches_h5py_or_is_refused(shardwave, corpus, tmp_path):
    compared = 0
    for path in sorted([*corpus.glob("hdf5/*/*.h5"), *corpus.glob("hdf5/*/*.hdf5")]):
        if shardwave("inspect", path, check=False).returncode != 0:
            assert path.name in shardwave("inspect", path, check=False).stderr
        try:
            file = h5py.File(path)
        except OSError:
            assert "h5clear" in shardwave.error("inspect", path)
            continue
        with file:
            keys = []
            file.visit(keys.append)
            arrays = [file[key] for key in keys if isinstance(file[key], h5py.Dataset)]
            compared += sum(
                matches_h5py(shardwave, path, array, tmp_path / "dataset.json") for array in arrays
            )
    assert compared > 50


def matches_h5py(shardwave, path, array, description):
    """False if it is refused for a good reason."""
    column = {"storage": "hdf5", "path": str(path), "dataset_key": array.name}
    splits = {"train": {"columns": {"x": column}}}
    description.write_text(json.dumps({"format": "shardwave-dataset", "version": 1, "splits": splits}))
    cause = "holds" if array.dtype.kind not in "biufc" else "no axes" if not array.shape else None
    cause = cause or ("bitshuffle" if "32008" in array._filters else None)
    if cause:
        assert cause in shardwave.error("inspect", description)
        return False
    for row in {0, len(array) - 1}:
        np.testing.assert_array_equal(shardwave.array(description, row), array[row], err_msg=array.name)
    return True
