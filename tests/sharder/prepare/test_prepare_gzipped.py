"""Compressed tars as a source of `prepare`. The same files, unpacked by Python, tell what to expect."""

import bz2
import gzip
import io
import json
import os
import signal
import subprocess
import tarfile

import numpy as np
import pytest
import soundfile


def samples(seed, frames=800):
    return (np.random.default_rng(seed).integers(-9000, 9000, (1, frames)) / 32768).astype("f4")


def wav(seed, frames=800):
    buffer = io.BytesIO()
    soundfile.write(buffer, (samples(seed, frames)[0] * 32768).astype("i2"), 8000, format="WAV")
    return buffer.getvalue()


def write_archive(path, members, **options):
    """A member is bytes, or the type and target of a link."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz", compresslevel=1, **options) as tar:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                header.type, header.linkname = content
                content = b""
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return path


def shard(path, seeds, frames=800):
    members = {}
    for seed in seeds:
        members |= {f"k{seed}.wav": wav(seed, frames), f"k{seed}.json": json.dumps({"seed": seed}).encode()}
    return write_archive(path, members)


def shards_of(folder):
    return {file.name: file.read_bytes() for file in folder.glob("*.shard")}


def assert_clips(shardwave, source, seeds, split="train"):
    assert shardwave.json("inspect", source)["splits"][split]["rows"] == len(seeds)
    for row, seed in enumerate(seeds):
        np.testing.assert_array_equal(shardwave.array(source, row, "--split", split), samples(seed))


@pytest.mark.parametrize("name", ["s1.tar.gz", "s{1,0}.tar.gz", "s*.tar.gz", ""])
def test_shards_give_what_their_plain_tars_give(shardwave, tmp_path, name):
    (tmp_path / "plain").mkdir()
    for number in range(2):
        packed = shard(tmp_path / f"gz/s{number}.tar.gz", range(3 * number, 3 * number + 3))
        (tmp_path / f"plain/s{number}.tar").write_bytes(gzip.decompress(packed.read_bytes()))
    shardwave("prepare", tmp_path / "gz" / name, tmp_path / "a")
    shardwave("prepare", tmp_path / "plain" / name.removesuffix(".gz"), tmp_path / "b")
    assert shards_of(tmp_path / "a") == shards_of(tmp_path / "b") != {}
    assert not any(entry.is_dir() for entry in (tmp_path / "a").iterdir())


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tree_with_splits_long_names_and_links(shardwave, tmp_path, form):
    long = "é" * 90
    members = {
        "./c/README": b"A corpus.",
        "c/test/s.wav": (tarfile.SYMTYPE, "../train/a.wav"),
        "c/train/a.wav": wav(0),
        f"c/train/{long}.wav": wav(1),
        "c/test/h.wav": (tarfile.LNKTYPE, f"c/train/{long}.wav"),
    }
    shardwave("prepare", write_archive(tmp_path / "c.tgz", members, format=form), tmp_path / "out")
    assert_clips(shardwave, tmp_path / "out", [0, 1])
    assert_clips(shardwave, tmp_path / "out", [1, 0], "test")


def test_a_table_inside_or_outside(shardwave, tmp_path):
    table = b"path\tsentence\nb.wav\tsecond\n"
    source = write_archive(
        tmp_path / "c.tar.gz", {"en/clips/a.wav": wav(0), "en/clips/b.wav": wav(1), "en/v.tsv": table}
    )
    (tmp_path / "v.tsv").write_bytes(table)
    for out, manifest in [("inside", source / "en/v.tsv"), ("outside", tmp_path / "v.tsv")]:
        shardwave("prepare", manifest, tmp_path / out, "--root", source / "en/clips")
        assert_clips(shardwave, tmp_path / out, [1])
        assert shardwave.json("show", tmp_path / out, "--row", 0)["metas"]["sentence"] == "second"


def spoil_unseen(path):
    """Keeps the stamp and the first samples, so that only reading all of it would tell."""
    status = path.stat()
    path.write_bytes(path.read_bytes()[:-8] + bytes(8))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_no_finished_archive_is_read_again(shardwave, tmp_path):
    paths = [shard(tmp_path / f"s{number}.tar.gz", [number]) for number in range(3)]
    command = ["prepare", tmp_path / "s*.tar.gz", tmp_path / "out"]
    assert "has no column" in shardwave.error(*command, "--columns", "none", status=2)
    spoil_unseen(paths[1])
    assert not shardwave.json(*command)["was_up_to_date"]
    assert shardwave.json(*command)["was_up_to_date"]
    assert "already holds" in shardwave.error(*command, "--sample-rate", 4000, status=2)
    assert_clips(shardwave, tmp_path / "out", [0, 1, 2])


def test_appending_and_tasks(shardwave, tmp_path):
    shard(tmp_path / "s0.tar.gz", [0, 1])
    command = ["prepare", tmp_path / "s*.tar.gz", tmp_path / "out", "--shard-bytes", 1000]
    assert shardwave.json(*command, "--task", "1/2")["unfinished_parts"] > 0
    assert shardwave.json(*command, "--task", "0/2")["unfinished_parts"] == 0
    shard(tmp_path / "s1.tar.gz", [2])
    assert "--append" in shardwave.error(*command, status=2)
    shardwave(*command, "--append")
    assert_clips(shardwave, tmp_path / "out", [0, 1, 2])


@pytest.mark.parametrize("sign", [".unpacked/*/data/*", ".unpacked/*/data/s1.tar", "*.shard"])
def test_a_killed_run_goes_on(shardwave, tmp_path, sign):
    for number in range(4):
        shard(tmp_path / f"s{number}.tar.gz", range(3 * number, 3 * number + 3), 50_000)
    flags = ["--threads", "1", "--shard-bytes", "200000"]
    command = ["prepare", tmp_path / "s*.tar.gz", tmp_path / "out", *flags]
    with subprocess.Popen([shardwave.path, *command], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not safe_glob(tmp_path / "out", sign):
            pass
        process.send_signal(signal.SIGKILL)
    shardwave(*command)
    shardwave("prepare", tmp_path / "s*.tar.gz", tmp_path / "calm", *flags)
    assert shards_of(tmp_path / "out") == shards_of(tmp_path / "calm") != {}
    assert not (tmp_path / "out/.unpacked").exists()


def safe_glob(folder, pattern):
    try:
        return list(folder.glob(pattern))
    except FileNotFoundError:
        return []


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"../a.wav": wav(0)}, "would lie outside"),
        ({"a.wav": wav(0), "b.wav": (tarfile.SYMTYPE, "../../x.wav")}, "link to no file"),
        ({"c/../../a.wav": wav(0)}, "would lie outside"),
        ({"é/../..\0/a.wav": wav(0)}, "would lie outside"),
        ({"a.wav": wav(0), "b.wav": (tarfile.LNKTYPE, "../../../../../a.tar.gz")}, "link to no file"),
        ({"up": (tarfile.SYMTYPE, "../../../../.."), "up/x.wav": wav(0)}, "link to no file"),
        ({"a.wav": wav(0), "b": (tarfile.SYMTYPE, "a.wav"), "b/x.wav": wav(1)}, "a link and a folder"),
    ],
    ids=["name", "link", "inner dots", "zero", "hard link", "through a link", "link over a folder"],
)
def test_nothing_leads_out_of_an_archive(shardwave, tmp_path, members, cause):
    assert cause in shardwave.error(
        "prepare", write_archive(tmp_path / "a.tar.gz", members), tmp_path / "out"
    )
    assert not list(tmp_path.glob("*.wav"))


def test_an_absolute_name_starts_in_the_archive(shardwave, tmp_path):
    source = write_archive(tmp_path / "a.tar.gz", {f"{tmp_path}/a.wav": wav(0)})
    shardwave("prepare", source, tmp_path / "out")
    assert_clips(shardwave, tmp_path / "out", [0])
    assert not (tmp_path / "a.wav").exists()


@pytest.mark.parametrize("is_shard", [True, False])
def test_an_archive_that_is_cut_short_is_refused_until_it_is_whole(shardwave, tmp_path, is_shard):
    path = tmp_path / "a.tar.gz"
    shard(path, range(40)) if is_shard else write_archive(path, {f"c/{n}.wav": wav(n) for n in range(40)})
    whole = path.read_bytes()
    path.write_bytes(whole[:-2000])
    assert "a.tar.gz: the gzip stream is cut short" in shardwave.error("prepare", path, tmp_path / "out")
    path.write_bytes(whole)
    assert shardwave.json("prepare", path, tmp_path / "out")["splits"]["train"]["rows"] == 40


@pytest.mark.parametrize("stream_bytes", [30_000, 3_000_000])
def test_bzip2_in_one_stream_or_in_many_as_from_pbzip2(shardwave, tmp_path, stream_bytes):
    plain = gzip.decompress(shard(tmp_path / "a.tar.gz", range(2), 300_000).read_bytes())
    whole = b"".join(bz2.compress(plain[at : at + stream_bytes]) for at in range(0, len(plain), stream_bytes))
    source = tmp_path / "a.tar.bz2"
    for content, cause in [
        (whole[:-20], "is cut short"),
        (whole[:-4] + bytes(4), "is damaged"),
    ]:
        source.write_bytes(content)
        assert f"the bzip2 stream {cause}" in shardwave.error("prepare", source, tmp_path / "out")
    source.write_bytes(whole + bytes(100))
    assert "shardwave prepare" in shardwave.error("inspect", source)
    shardwave("prepare", source, tmp_path / "out")
    shardwave("prepare", tmp_path / "a.tar.gz", tmp_path / "same")
    assert shards_of(tmp_path / "out") == shards_of(tmp_path / "same") != {}


def text_of(shardwave, source, row, split="train"):
    return shardwave.json("show", source, "--row", row, "--split", split)["columns"]["text"]["text"]


def test_folders_keep_their_splits_though_each_text_follows_its_clip(shardwave, tmp_path):
    members = {"c": (tarfile.DIRTYPE, "")}
    for seed, name in enumerate(["test/a", "train/b", "train/c"]):
        members |= {f"c/{name}.txt": name.encode(), f"c/{name}.wav": wav(seed)}
    shardwave("prepare", write_archive(tmp_path / "c.tar.gz", members), tmp_path / "out")
    assert_clips(shardwave, tmp_path / "out", [1, 2])
    assert text_of(shardwave, tmp_path / "out", 0, "test") == "test/a"


def test_labels_beside_the_archives_as_mls_has_them_on_the_hub(shardwave, tmp_path):
    for seed, split in enumerate(["train", "dev"]):
        key = f"{seed}_7_000000"
        write_archive(tmp_path / f"mls/{split}/audio/{seed}_7_000.tar.gz", {f"{key}.wav": wav(seed)})
        (tmp_path / f"mls/{split}/transcripts.txt").write_text(f"{key}\tof {split}\n")
    command = ["prepare", tmp_path / "mls", tmp_path / "mls/out"]
    shardwave(*command)
    for split in ["train", "dev"]:
        assert text_of(shardwave, tmp_path / "mls/out", 0, split) == f"of {split}"
    assert shardwave.json(*command)["was_up_to_date"]
    (tmp_path / "mls/dev/transcripts.txt").write_text("1_7_000000\tcorrected\n")
    assert "already holds" in shardwave.error(*command, status=2)


def test_an_archive_is_not_lost_behind_a_folder_of_its_name(shardwave, tmp_path):
    for name in ["a.tar.gz", "a/b.tar.gz"]:
        write_archive(tmp_path / "c" / name, {"x.wav": wav(0)})
    assert "named like a folder" in shardwave.error("prepare", tmp_path / "c", tmp_path / "out", status=2)
