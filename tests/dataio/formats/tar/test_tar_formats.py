"""The tar container, and the ways to name several tars."""

import shutil
import subprocess
import tarfile

import pytest
from tar_making import assert_clips, clip, link, split_of, write_tar


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_and_accented_names(shardwave, tmp_path, form):
    keys = ["x" * 96, "f" * 120 + "/" + "é" * 40, "./a b/c"]
    if form != tarfile.USTAR_FORMAT:
        keys.append("long" * 2000)
    members = [(f"{key}.wav", clip(seed)) for seed, key in enumerate(keys)]
    tar = write_tar(tmp_path / "no suffix", *members, format=form, pax_headers={"comment": "global"})
    assert_clips(shardwave, tar, range(len(keys)))
    for row, key in enumerate(keys):
        assert shardwave.json("show", tar, "--row", row)["metas"]["__key__"] == key.removeprefix("./")


@pytest.mark.parametrize("form", ["v7", "oldgnu", "gnu", "ustar", "posix"])
def test_what_gnu_tar_makes_of_a_folder_with_links(shardwave, tmp_path, form):
    folder = tmp_path / "set"
    (folder / "deep").mkdir(parents=True)
    (folder / "a.wav").symlink_to("deep/e.wav")
    (folder / "b.wav").write_bytes(clip(1))
    (folder / "c.wav").hardlink_to(folder / "b.wav")
    (folder / "deep/e.wav").symlink_to("../z.wav")
    (folder / "z.wav").write_bytes(clip(2))
    subprocess.run(
        ["tar", f"--format={form}", "--sort=name", "-cf", tmp_path / "a.tar", "-C", folder, "."], check=True
    )
    assert_clips(shardwave, tmp_path / "a.tar", [2, 1, 1, 2, 2])


def test_links_that_lead_nowhere_spoil_only_their_rows(shardwave, tmp_path):
    (tmp_path / "real.wav").write_bytes(clip(0))
    links = [
        link("out.wav", str(tmp_path / "real.wav"), tarfile.SYMTYPE),
        link("loop.wav", "loop.wav", tarfile.SYMTYPE),
    ]
    tar = write_tar(tmp_path / "a.tar", *links, ("b.wav", clip(1)))
    assert split_of(shardwave, tar)["columns"]["audio"]["unreadable_rows"] == 2
    assert "(row 0): 'out.wav' is a link to a file outside the tar" in shardwave.error(
        "show", tar, "--row", 0
    )


@pytest.mark.parametrize("form", ["gnu", "posix"])
def test_a_sparse_member_is_refused_and_the_next_is_read(shardwave, tmp_path, form):
    with (tmp_path / "a.wav").open("wb") as file:
        for island in range(40):
            file.seek(island << 16)
            file.write(clip(0))
    (tmp_path / "b.wav").write_bytes(clip(1))
    tar = tmp_path / "a.tar"
    subprocess.run(["tar", f"--format={form}", "-cSf", tar, "a.wav", "b.wav"], check=True, cwd=tmp_path)
    if tar.stat().st_size > 1 << 20:
        pytest.skip("this file system has no holes")
    assert "'a.wav' is stored as a sparse file" in shardwave.error("show", tar, "--row", 0)
    assert shardwave.array(tar, 1).shape == (1, 400)


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_member_after_one_of_9_gib(shardwave, tmp_path, form):
    huge = tarfile.TarInfo("padding")
    huge.size = 9 << 30
    with (tmp_path / "a.tar").open("wb") as file:
        file.write(huge.tobuf(form))
        file.seek(huge.size, 1)
        file.write(write_tar(tmp_path / "end.tar", ("a.wav", clip(3))).read_bytes())
    assert_clips(shardwave, tmp_path / "a.tar", [3])


def test_tars_that_were_joined_with_cat(shardwave, tmp_path):
    parts = [write_tar(tmp_path / "part.tar", ("0.wav", clip(seed))).read_bytes() for seed in range(2)]
    (tmp_path / "all.tar").write_bytes(b"".join(parts))
    assert_clips(shardwave, tmp_path / "all.tar", [0, 1])
    assert "a name comes again" in shardwave("inspect", tmp_path / "all.tar").stderr


@pytest.mark.parametrize(
    ("name", "mode", "tool"),
    [("a.tar.gz", "gz", "gzip"), ("a.tar", "bz2", "bzip2"), ("a.TXZ", "xz", "xz"), ("shard", "gz", "gzip")],
)
def test_a_compressed_tar_is_refused_with_the_command_to_run(shardwave, tmp_path, name, mode, tool):
    message = shardwave.error("inspect", write_tar(tmp_path / name, ("a.wav", clip(0)), mode=f"w:{mode}"))
    assert f"{name}: is compressed with {tool}" in message
    assert f"{tool} -dc" in message


DAMAGE = {
    "is empty": lambda whole: b"",
    "it holds 100 of the 844 bytes of 'b.wav'": lambda whole: whole[: 1536 + 612],
    "it has no end marker (after the member 'a.wav')": lambda whole: whole[:1536],
    "is cut short (after the member 'a.wav')": lambda whole: whole[:1600],
    "has a damaged header at byte 1536": lambda whole: whole[:1536] + b"c" + whole[1537:],
    "has only zeros where its next member should be": lambda whole: whole[:2100] + bytes(17 << 20),
    "is not a tar": lambda whole: b"<html>Not found</html>" * 40,
    "is a Git LFS pointer": lambda whole: b"version https://git-lfs.github.com/spec/v1\n",
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_tar_among_sound_ones_is_named(shardwave, tmp_path, cause):
    whole = write_tar(tmp_path / "0.tar", ("a.wav", clip(0)), ("b.wav", clip(1))).read_bytes()
    (tmp_path / "1.tar").write_bytes(DAMAGE[cause](whole))
    message = shardwave.error("inspect", tmp_path / "{0..1}.tar")
    assert "1.tar: " in message
    assert cause in message


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    for seed in range(8, 12):
        write_tar(folder / f"{'odd' if seed % 2 else 'even'}/s-{seed:03}.tar", ("a.wav", clip(seed)))
        write_tar(folder / f"flat/s{seed}.tar", ("a.wav", clip(seed)))
    return folder


@pytest.mark.parametrize(
    ("pattern", "seeds"),
    [
        ("flat/s{8..11}.tar", [8, 9, 10, 11]),
        ("flat/s{11..9}.tar", [11, 10, 9]),
        ("flat/s_OP_9..10_CL_.tar", [9, 10]),
        ("flat/s[9..10].tar", [9, 10]),
        ("flat/s{8,{10..11}}.tar", [8, 10, 11]),
        ("even/s-{008..010..2}.tar", [8, 10]),
        ("{odd,even}/*.tar", [9, 11, 8, 10]),
        ("*/s-0?[01]*", [10, 11]),
        ("flat/s9.tar::even/s-008.tar", [9, 8]),
        ("flat", [10, 11, 8, 9]),
    ],
)
def test_patterns(shardwave, shards, monkeypatch, pattern, seeds):
    monkeypatch.chdir(shards)
    assert_clips(shardwave, pattern, seeds)


@pytest.mark.parametrize(
    ("pattern", "cause", "status"),
    [
        ("flat/s{8..12}.tar", "s12.tar: no such file", 1),
        ("flat/t*.tar", "matches no file", 1),
        ("flat/s{0..9999}{0..9999}.tar", "more than 1000000 files", 2),
        ("pipe:touch ran; cat flat/s8.tar", "never run", 2),
    ],
)
def test_bad_patterns(shardwave, shards, pattern, cause, status):
    assert cause in shardwave.error("inspect", pattern, status=status, cwd=shards)
    assert not (shards / "ran").exists()


def test_a_folder_means_its_tars_only_if_it_has_no_audio(shardwave, tmp_path):
    write_tar(tmp_path / "a.tar", ("a.wav", clip(0)))
    write_tar(tmp_path / "a.tar.gz", ("a.wav", clip(0)), mode="w:gz")
    (tmp_path / "._a.tar").write_bytes(b"\0\5\26\7")
    assert_clips(shardwave, tmp_path, [0])
    (tmp_path / "unpacked").mkdir()
    (tmp_path / "unpacked/b.wav").write_bytes(clip(1))
    assert_clips(shardwave, tmp_path, [1])


def test_new_and_rewritten_tars_are_noticed(shardwave, tmp_path):
    write_tar(tmp_path / "0.tar", ("a.wav", clip(0)), ("a.json", {"n": 1}))
    assert_clips(shardwave, tmp_path / "*.tar", [0])
    write_tar(tmp_path / "1.tar", ("a.wav", clip(1)))
    assert_clips(shardwave, tmp_path / "*.tar", [0, 1])
    write_tar(tmp_path / "1.tar", ("a.json", {"m": 2}), ("a.wav", clip(2)))
    assert_clips(shardwave, tmp_path / "*.tar", [0, 2])
    assert list(split_of(shardwave, tmp_path / "*.tar")["fields"]) == ["__key__", "__shard__", "n", "m"]


def test_an_unchanged_tar_is_not_scanned_again(shardwave, tmp_path):
    """The first tar is spoilt behind its time stamp's back, which only a second scan would see."""
    tar = write_tar(tmp_path / "0.tar", ("a.wav", clip(0)))
    assert_clips(shardwave, tmp_path / "*.tar", [0])
    kept = shutil.copy2(tar, tmp_path / "kept")
    tar.write_bytes(b"?" * 512 + tar.read_bytes()[512:])
    shutil.copystat(kept, tar)
    write_tar(tmp_path / "1.tar", ("a.wav", clip(1)))
    assert_clips(shardwave, tmp_path / "*.tar", [0, 1])
