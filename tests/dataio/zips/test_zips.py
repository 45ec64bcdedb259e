"""Zips as folders. Python's zipfile and Info-ZIP's zip write them."""

import io
import json
import random
import subprocess
import zipfile
import zlib

import h5py
import numpy as np
import pyarrow as pa
import pytest
import soundfile

METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2]


def samples(seed, frames=400):
    return (np.random.default_rng(seed).integers(-9000, 9000, (1, frames)) / 32768).astype("f4")


def wav(seed, frames=400):
    buffer = io.BytesIO()
    soundfile.write(buffer, (samples(seed, frames)[0] * 32768).astype("i2"), 8000, format="WAV")
    return buffer.getvalue()


def write_zip(path, members, method=zipfile.ZIP_DEFLATED):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def assert_clips(shardwave, source, seeds, *flags, split="train"):
    assert shardwave.json("inspect", source, *flags)["splits"][split]["rows"] == len(seeds)
    for row, seed in enumerate(seeds):
        np.testing.assert_array_equal(shardwave.array(source, row, "--split", split, *flags), samples(seed))


@pytest.mark.parametrize("seed", range(4))
def test_a_zip_has_the_rows_of_the_folder_that_it_unpacks_to(shardwave, tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    if seed % 2:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    parts = ["a", "a.b", "a0", "a-", "é x", "c.zip"]
    names = {"/".join(rng.choices(parts, k=rng.randrange(1, 4))) + ".wav" for _ in range(6)}
    with zipfile.ZipFile(tmp_path / "all.ZIP", "w") as archive:
        archive.comment = b"x" * rng.randrange(3000)
        archive.mkdir("empty")
        archive.writestr("__MACOSX/._a.wav", b"fork")
        for number, name in enumerate(sorted(names, reverse=True)):
            archive.writestr(name, wav(number), rng.choice(METHODS))
        archive.extractall(tmp_path / "all")
    assert shardwave.json("inspect", tmp_path / "all.ZIP")["splits"]["train"]["rows"] == len(names)
    for row, name in enumerate(sorted(names, key=str.encode)):
        assert shardwave.json("show", tmp_path / "all.ZIP", "--row", row)["metas"]["path"] == name
        expected = soundfile.read(tmp_path / "all" / name, dtype="f4")[0]
        np.testing.assert_array_equal(shardwave.array(tmp_path / "all.ZIP", row)[0], expected)


@pytest.mark.parametrize("method", METHODS)
def test_a_crop_of_a_long_member(shardwave, tmp_path, method):
    source = write_zip(tmp_path / "a.zip", {"a.wav": wav(0, 600_000)}, method)
    crop = shardwave.array(source, 0, "--offset=70", "--seconds=1")
    np.testing.assert_array_equal(crop, samples(0, 600_000)[:, 560_000:568_000])


def test_splits_tables_and_folders_inside(shardwave, tmp_path):
    members = {"c/train/a.wav": wav(0), "c/test/b.wav": wav(1), "c/lists/all.csv": "path\n../test/b.wav\n"}
    source = write_zip(tmp_path / "a.zip", members)
    assert_clips(shardwave, source, [1], split="test")
    assert_clips(shardwave, source / "c/train", [0])
    assert_clips(shardwave, source / "c/lists/all.csv", [1])
    assert_clips(shardwave, source / "c/test/b.wav", [1])


def test_an_hdf5_file_inside(shardwave, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = [samples(0), samples(1)]
    source = write_zip(tmp_path / "a.zip", {"b.h5": (tmp_path / "a.h5").read_bytes()})
    assert_clips(shardwave, source / "b.h5", [0, 1])


def test_a_table_outside_names_members(shardwave, tmp_path):
    source = write_zip(tmp_path / "a.zip", {"x/a.wav": wav(0), "x/b.wav": wav(1)})
    (tmp_path / "t.csv").write_text("path,caption\nx/b.wav,second\nx/a.wav,first\n")
    assert_clips(shardwave, source, [1, 0], "--metas", tmp_path / "t.csv")
    assert_clips(shardwave, tmp_path / "t.csv", [1, 0], "--root", source)
    paths = ["a.zip:x/b.wav", f"{source}:x/a.wav", "a.zip/x/b.wav", "a.zip:x/lost.wav"]
    (tmp_path / "m.jsonl").write_text("".join(json.dumps({"path": path}) + "\n" for path in paths))
    for row, seed in enumerate([1, 0, 1]):
        np.testing.assert_array_equal(shardwave.array(tmp_path / "m.jsonl", row), samples(seed))
    assert "lost.wav does not exist" in shardwave.error("show", tmp_path / "m.jsonl", "--row", 3)


def test_patterns_and_folders_of_zips(shardwave, tmp_path):
    for seed, name in enumerate(["a0.zip", "a1.zip", "b.zip", "more/c.zip"]):
        write_zip(tmp_path / name, {"clip.wav": wav(seed)})
    (tmp_path / "README.txt").write_text("Four zips.")
    assert_clips(shardwave, tmp_path / "a?.zip", [0, 1])
    assert_clips(shardwave, tmp_path / "*/*.zip", [3])
    assert_clips(shardwave, tmp_path, [0, 1, 2, 3])
    assert shardwave.json("show", tmp_path, "--row", 3)["metas"]["path"] == "more/c.zip/clip.wav"
    write_zip(tmp_path / "a2.zip", {"clip.wav": wav(9)})
    write_zip(tmp_path / "a0.zip", {"clip.wav": wav(7), "new.wav": wav(8)})
    assert_clips(shardwave, tmp_path / "a?.zip", [7, 8, 1, 9])
    assert "no such file" in shardwave.error("inspect", tmp_path / "z*.zip")


def test_loose_audio_and_real_folders_stay_what_they_were(shardwave, tmp_path):
    write_zip(tmp_path / "backup.zip", {"a.wav": wav(5)})
    (tmp_path / "real.zip").mkdir()
    (tmp_path / "real.zip/a.wav").write_bytes(wav(0))
    assert_clips(shardwave, tmp_path, [0])
    assert_clips(shardwave, tmp_path / "real.zip", [0])


def test_a_link_to_a_zip_without_a_name(shardwave, tmp_path):
    (tmp_path / "a.zip").symlink_to(write_zip(tmp_path / "blobs/0123", {"a.wav": wav(0)}))
    assert_clips(shardwave, tmp_path / "a.zip", [0])


@pytest.mark.parametrize("flags", [["-0"], ["-fz"]])
def test_a_split_zip(shardwave, tmp_path, flags):
    for seed in range(3):
        (tmp_path / f"{seed}.wav").write_bytes(wav(seed, 40_000))
    subprocess.run(
        ["zip", "-qm", *flags, "-s", "64k", "s.zip", "0.wav", "1.wav", "2.wav"], cwd=tmp_path, check=True
    )
    for seed in range(3):
        np.testing.assert_array_equal(shardwave.array(tmp_path / "s.zip", seed), samples(seed, 40_000))
    (tmp_path / "s.z02").unlink()
    assert "s.z02 is missing" in shardwave.error("inspect", tmp_path / "s.zip")


@pytest.mark.parametrize("command", ["prepare", "stage"])
def test_copies_need_the_zip_no_more(shardwave, tmp_path, command):
    source = write_zip(tmp_path / "a.zip", {"a.wav": wav(0), "b.wav": wav(1)})
    (tmp_path / "m.csv").write_text("path\nb.wav\n")
    (tmp_path / "n.csv").write_text("path\na.zip:b.wav\n")
    shardwave(command, source, tmp_path / "all")
    shardwave(command, source, tmp_path / "some", "--metas", tmp_path / "m.csv")
    shardwave(command, tmp_path / "n.csv", tmp_path / "named")
    source.unlink()
    assert_clips(shardwave, tmp_path / "all", [0, 1])
    assert_clips(shardwave, tmp_path / "some", [1])
    assert_clips(shardwave, tmp_path / "named", [1])


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_damaged_member_spoils_only_its_row(shardwave, tmp_path, method):
    source = write_zip(tmp_path / "a.zip", {"a.wav": wav(0), "b.wav": wav(1)}, method)
    content = bytearray(source.read_bytes())
    content[400] ^= 0x55
    source.write_bytes(content)
    assert "the zip is damaged" in shardwave.error("show", source, "--row", 0)
    np.testing.assert_array_equal(shardwave.array(source, 1), samples(1))


def test_what_cannot_be_read_is_named(shardwave, tmp_path):
    source = write_zip(tmp_path / "a.zip", {"a.wav": wav(0)}, zipfile.ZIP_LZMA)
    assert "compressed by LZMA" in shardwave.error("show", source, "--row", 0)
    source.write_bytes(source.read_bytes()[:-30])
    assert "cut short" in shardwave.error("inspect", source)
    source.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in shardwave.error("inspect", source)
    (tmp_path / "a.wav").write_bytes(wav(0))
    subprocess.run(["zip", "-q", "-P", "word", "locked.zip", "a.wav"], cwd=tmp_path, check=True)
    assert "password" in shardwave.error("show", tmp_path / "locked.zip", "--row", 0)


def zip_of_zstandard(path, content, packed, size=None):
    """Python writes no such members before 3.14, so the directory is told of one afterwards."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.wav", packed)
        member = archive.getinfo("a.wav")
        member.compress_type, member.CRC, member.file_size = 93, zlib.crc32(content), size or len(content)
    return path


@pytest.mark.parametrize("frame_bytes", [50_000, 2_000_000])
def test_a_member_in_zstandard(shardwave, tmp_path, frame_bytes):
    content = wav(0, 600_000)
    frames = [content[at : at + frame_bytes] for at in range(0, len(content), frame_bytes)]
    packed = b"".join(pa.compress(frame, "zstd", asbytes=True) for frame in frames)
    source = zip_of_zstandard(tmp_path / "a.zip", content, packed)
    np.testing.assert_array_equal(shardwave.array(source, 0), samples(0, 600_000))
    zip_of_zstandard(source, content, packed[:-9])
    assert "the zip is damaged" in shardwave.error("show", source, "--row", 0, "-o", tmp_path / "a.npy")


@pytest.mark.parametrize(("size", "cause"), [(257 << 20, "over 100 times"), (5 << 30, "limit of 4 GiB")])
def test_a_member_that_would_fill_the_memory(shardwave, tmp_path, size, cause):
    source = zip_of_zstandard(tmp_path / "a.zip", wav(0), pa.compress(wav(0), "zstd", asbytes=True), size)
    assert cause in shardwave.error("show", source, "--row", 0)


def test_zips_name_splits_and_have_the_labels_beside_them(shardwave, tmp_path):
    write_zip(tmp_path / "c/data/train.zip", {"a.wav": wav(0), "b.wav": wav(1)})
    write_zip(tmp_path / "c/data/test.zip", {"c.wav": wav(2)})
    (tmp_path / "c/metadata.csv").write_text("file_name,text\na.wav,one\nb.wav,two\nc.wav,three\n")
    shardwave("stage", tmp_path / "c", tmp_path / "staged")
    for source in [tmp_path / "c", tmp_path / "staged"]:
        assert_clips(shardwave, source, [0, 1])
        assert shardwave.json("show", source, "--row", 1)["columns"]["text"]["text"] == "two"
    assert_clips(shardwave, tmp_path / "c", [2], split="test")
    (tmp_path / "c/scores.tsv").write_text("clip\tscore\na\t1\n")
    assert "scores.tsv  not read" in shardwave("inspect", tmp_path / "c").stdout


def test_a_stray_zip_displaces_neither_kaldi_folders_nor_texts(shardwave, tmp_path):
    (tmp_path / "a.wav").write_bytes(wav(0))
    for split in ["train", "test"]:
        (tmp_path / "data" / split).mkdir(parents=True)
        (tmp_path / "data" / split / "wav.scp").write_text(f"a {tmp_path}/a.wav\n")
    write_zip(tmp_path / "data/old.zip", {"b.wav": wav(1)})
    assert_clips(shardwave, tmp_path / "data", [0])
    write_zip(tmp_path / "texts/code.zip", {"main.py": "pass"})
    for name in ["a", "b"]:
        (tmp_path / f"texts/{name}.txt").write_text(name)
    assert shardwave.json("show", tmp_path / "texts", "--row", 1)["columns"]["text"]["text"] == "b"


@pytest.mark.parametrize(
    "names", [("c/x/b.wav", "c/x/a.wav"), ("x/b.wav", "x/a.wav"), ("b.wav", "a.wav"), ("b", "a")]
)
def test_a_zip_as_the_root_of_a_table(shardwave, tmp_path, names):
    write_zip(tmp_path / "a.zip", {"c/x/a.wav": wav(0), "c/x/b.wav": wav(1)})
    (tmp_path / "t.csv").write_text("path,caption\n" + "".join(f"{name},x\n" for name in names))
    for row, seed in enumerate([1, 0]):
        np.testing.assert_array_equal(
            shardwave.array("t.csv", row, "--root", "a.zip", cwd=tmp_path), samples(seed)
        )
