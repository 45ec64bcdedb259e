""".npy and .npz files against numpy."""

import io
import struct
import zipfile

import numpy as np
import pytest

TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]


def values(shape, dtype="f4", seed=0):
    rng = np.random.default_rng(seed)
    numbers = rng.integers(0, 2 if dtype == "?" else 120, shape)
    return np.asarray(numbers + 1j * rng.integers(0, 9, shape) if "c" in dtype else numbers).astype(dtype)


def npy_bytes(array, **options):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, **options)
    return buffer.getvalue()


def with_header(text):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode()


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected.astype(expected.dtype.newbyteorder("=")), strict=True)


def columns_of(shardwave, *arguments):
    return shardwave.json("inspect", *arguments)["splits"]["train"]["columns"]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_type_in_either_order_of_axes_and_bytes(shardwave, tmp_path, save):
    arrays = {}
    for seed, code in enumerate(TYPES):
        array = values((3, 37, 2), code, seed)
        arrays[f"{code}-plain"] = array
        arrays[f"{code}-turned"] = np.asfortranarray(array.astype(array.dtype.newbyteorder(">")))
    arrays |= {"scalar": values(()), "empty": values((4, 0)), "é ü": values(5)}
    save(tmp_path / "all.npz", **arrays)
    assert list(columns_of(shardwave, tmp_path / "all.npz")) == list(arrays)
    for name, array in arrays.items():
        assert_same(shardwave.array(tmp_path / "all.npz", 0, "--column", name), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version(shardwave, tmp_path, version):
    array = np.asfortranarray(values((5, 7), ">f8"))
    (tmp_path / "a.npy").write_bytes(npy_bytes(array, version=version))
    assert_same(shardwave.array(tmp_path, 0), array)


def test_a_header_from_python_2(shardwave, tmp_path):
    header = with_header("{'descr': '<i2', 'fortran_order': False, 'shape': (2L, 3L), }\n")
    (tmp_path / "old.npy").write_bytes(header + values((2, 3), "i2").tobytes())
    assert_same(shardwave.array(tmp_path, 0), values((2, 3), "i2"))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_zip64_records_and_a_comment(shardwave, tmp_path, monkeypatch, method):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    with zipfile.ZipFile(tmp_path / "wide.npz", "w", method) as archive:
        archive.comment = b"made for a test" * 30
        for seed, name in enumerate("ab"):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                member.write(npy_bytes(values((9, 4), seed=seed)))
    assert b"PK\6\6" in (tmp_path / "wide.npz").read_bytes()
    assert_same(shardwave.array(tmp_path / "wide.npz", 0, "--column", "b"), values((9, 4), seed=1))


def test_a_folder_has_a_row_for_each_file(shardwave, tmp_path):
    (tmp_path / "deep").mkdir()
    names = ["B.NPY", "a.npy", "deep/é.npy"]
    for row, name in enumerate(names):
        (tmp_path / name).write_bytes(npy_bytes(values((8, 3 + row), "u2", row)))
    (tmp_path / "._a.npy").write_bytes(b"\0\5\26\7")
    (tmp_path / "notes.txt").write_text("Tokens.")
    (column,) = columns_of(shardwave, tmp_path).values()
    assert (column["dtype"], column["shape"], column["unreadable_rows"]) == ("uint16", [8, None], 0)
    for row in range(3):
        assert_same(shardwave.array(tmp_path, row, "--column", "array"), values((8, 3 + row), "u2", row))


def test_a_bad_file_spoils_only_its_row_until_it_is_repaired(shardwave, tmp_path):
    for row in range(70):
        np.savez(tmp_path / f"{row:02}.npz", mean=values(4, seed=row), std=values(4))
    (tmp_path / "00.npz").write_bytes((tmp_path / "00.npz").read_bytes()[:-30])
    np.savez(tmp_path / "01.npz", mean=values(4))
    faults = {name: column["unreadable_rows"] for name, column in columns_of(shardwave, tmp_path).items()}
    assert faults == {"mean": 1, "std": 2}
    assert "00.npz (row 0): is a damaged zip" in shardwave.error("show", tmp_path, "--row", 0)
    assert "01.npz (row 1): has no member 'std'" in shardwave.error("show", tmp_path, "--row", 1)
    np.savez(tmp_path / "00.npz", mean=values(4), std=values(4))
    assert columns_of(shardwave, tmp_path)["std"]["unreadable_rows"] == 1


def test_members_that_are_not_numbers_are_left_out_with_a_warning(shardwave, tmp_path):
    np.savez(tmp_path / "a.npz", codes=values(3), caption=np.array("a dog"))
    assert list(columns_of(shardwave, tmp_path / "a.npz")) == ["codes"]
    assert "'caption' that holds strings" in shardwave("inspect", tmp_path / "a.npz").stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_flipped_bit_in_a_zip_is_reported(shardwave, tmp_path, save):
    save(tmp_path / "a.npz", x=np.random.default_rng(0).random(5000))
    content = bytearray((tmp_path / "a.npz").read_bytes())
    content[20_000] ^= 1
    (tmp_path / "a.npz").write_bytes(content)
    assert "is a damaged zip" in shardwave.error("show", tmp_path / "a.npz", "--row", 0)


def zipped(name, method):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        archive.writestr(name, npy_bytes(values(4)))
    return buffer.getvalue()


def shaped(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


REFUSALS = {
    "is empty": b"",
    "pickled Python objects": npy_bytes(np.array([{}], dtype=object)),
    "structured records": npy_bytes(np.zeros(2, "i4,f4")),
    "dates or time spans": npy_bytes(np.zeros(2, "M8[s]")),
    "has 36 bytes of values, but float32 (10) takes 40": npy_bytes(values(10))[:-4],
    "takes 4000000000000": shaped((10**6, 10**6)),
    "takes far more": shaped((2**62, 2**62)),
    "damaged .npy header": shaped((1,) * 65) + bytes(4),
    "beyond the limit of 1 MiB": b"\x93NUMPY\2\0\xff\xff\xff\xff",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "compressed by bzip2": zipped("a.npy", zipfile.ZIP_BZIP2),
    "is a zip of other files than arrays": zipped("a.wav", zipfile.ZIP_STORED),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_file_and_the_cause(shardwave, tmp_path, cause):
    (tmp_path / "bad.npy").write_bytes(REFUSALS[cause])
    message = shardwave.error("inspect", tmp_path)
    assert "bad.npy" in message
    assert cause in message


def test_an_array_beyond_the_limit_is_refused_unread(shardwave, tmp_path):
    with (tmp_path / "huge.npy").open("wb") as file:
        file.write(shaped((5 << 30,)))
        file.truncate(21 << 30)
    assert "beyond the limit of 16 GiB" in shardwave.error("show", tmp_path, "--row", 0)


def test_real_npy_files_match_numpy(shardwave, corpus, tmp_path):
    files = sorted(corpus.rglob("*.npy"))
    assert files
    for row, file in enumerate(files):
        (tmp_path / f"{row:04}.npy").symlink_to(file)
        assert_same(shardwave.array(tmp_path, row), np.load(file))


def test_real_npz_files_match_numpy(shardwave, corpus):
    files = sorted(corpus.rglob("*.npz"))
    assert files
    for file in files:
        for name, expected in np.load(file).items():
            if expected.dtype.kind in "SU":
                assert f"'{name}' that holds strings" in shardwave("inspect", file).stderr
            else:
                assert_same(shardwave.array(file, 0, "--column", name), expected)
