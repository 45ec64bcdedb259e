"""How the members of tars become rows, columns and fields."""

import gzip
import io
import json
import shutil
import subprocess
import tarfile

import numpy as np
import soundfile
from tar_making import assert_clips, clip, samples, split_of, write_tar


def saved(save, *arrays, **named):
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


def test_each_kind_of_member(shardwave, tmp_path):
    members = []
    for row, suffix in enumerate(["wav", "FLAC"]):
        members += [
            (f"k{row}.{suffix}", clip(row, container=suffix.upper())),
            (f"k{row}.json", {"speaker": row, "snr": float("nan"), "start": 70, "duration": 0.01}),
            (f"k{row}.txt.gz" if row else f"k{row}.txt", gzip.compress(b"one\n") if row else "zero"),
            (f"k{row}.cls", f"{row + 40}\n"),
            (f"k{row}.codes.npy", saved(np.save, np.arange(6).reshape(2, 3).T + row)),
            (f"k{row}.npz", saved(np.savez_compressed, mean=[row], std=[row + 2])),
            (f"k{row}.jpg", bytes([255, 216, row])),
        ]
    tar = write_tar(tmp_path / "a.tar", *members)
    split = split_of(shardwave, tar)
    assert list(split["columns"]) == ["audio", "jpg", "codes.npy", "npz.mean", "npz.std", "text"]
    assert split["fields"]["cls"] == {"filled": 2}
    assert_clips(shardwave, tar, [0, 1])
    for row, text in enumerate(["zero", "one"]):
        shown = shardwave.json("show", tar, "--row", row)
        assert shown["columns"]["text"]["text"] == text
        wanted = {"__key__": f"k{row}", "__shard__": "a.tar", "speaker": row, "cls": row + 40}
        assert shown["metas"].items() >= wanted.items()
        arrays = {
            "codes.npy": np.arange(6).reshape(2, 3).T + row,
            "npz.std": [row + 2],
            "jpg": [255, 216, row],
        }
        for name, expected in arrays.items():
            np.testing.assert_array_equal(shardwave.array(tar, row, "--column", name), expected)


def test_tensors_as_members(shardwave, torch, tmp_path):
    tensor = torch.arange(12).reshape(3, 4)[1:].T
    tar = write_tar(tmp_path / "a.tar", ("a.pth", saved(lambda buffer: torch.save(tensor, buffer))))
    np.testing.assert_array_equal(shardwave.array(tar, 0), tensor.numpy(), strict=True)


def test_fields_give_the_text_and_named_ones_cut_the_audio(shardwave, tmp_path):
    fields = json.dumps({"caption": "Rain", "label": "wet", "from": 0.01}, indent=2).encode("utf-16")
    tar = write_tar(tmp_path / "a.tar", ("a.wav", clip(0)), ("a.json", fields), ("a.words.json", [1, 2]))
    shown = shardwave.json("show", tar, "--row", 0)
    assert (shown["columns"]["text"]["text"], shown["metas"]["words.json"]) == ("Rain", [1, 2])
    assert (
        shardwave.json("show", tar, "--row", 0, "--text-field", "label")["columns"]["text"]["text"] == "wet"
    )
    np.testing.assert_array_equal(shardwave.array(tar, 0, "--offset-field", "from"), samples(0)[:, 80:])
    assert "needs a manifest" in shardwave.error("inspect", tar, "--path-field", "label", status=2)


def test_dots_in_folders_and_names(shardwave, tmp_path):
    names = ["d.v1/Track 2.0", "d.v1/Track 3.5.1", "d.v2/plain"]
    members = [(f"{name}.wav", clip(row)) for row, name in enumerate(names)]
    members += [(f"{name}.json", {"n": row}) for row, name in enumerate(names)]
    tar = write_tar(tmp_path / "dots.tar", *sorted(members))
    assert_clips(shardwave, tar, [0, 1, 2])
    assert list(split_of(shardwave, tar)["columns"]) == ["audio"]
    metas = shardwave.json("show", tar, "--row", 1)["metas"]
    assert (metas["__key__"], metas["n"]) == ("d.v1/Track 3", 1)


def test_two_clips_that_a_dot_makes_one_sample_are_reported(shardwave, tmp_path):
    others = [(f"{row}.wav", clip(row)) for row in range(12)]
    tar = write_tar(tmp_path / "a.tar", ("Track 2.0.wav", clip(0)), ("Track 2.1.wav", clip(1)), *others)
    assert "'Track 2.0.wav' and 'Track 2.1.wav' are one sample" in shardwave("inspect", tar).stderr
    assert list(split_of(shardwave, tar)["columns"]) == ["audio"]


def test_stems_are_columns(shardwave, tmp_path):
    names = ["a.wav", "a.drums.wav", "a.voice.flac", "b.wav", "b.voice.flac"]
    tar = write_tar(tmp_path / "a.tar", *[(name, clip(seed)) for seed, name in enumerate(names)])
    assert_clips(shardwave, tar, [0, 3])
    np.testing.assert_array_equal(shardwave.array(tar, 1, "--column", "voice.flac"), samples(4))
    assert "the sample 'b' has no member for 'drums.wav'" in shardwave.error("show", tar, "--row", 1)


def test_a_sample_ends_with_its_tar(shardwave, tmp_path):
    for seed in range(2):
        write_tar(tmp_path / f"s{seed}.tar", ("a.wav", clip(seed)))
    assert_clips(shardwave, tmp_path / "s{0..1}.tar", [0, 1])
    assert shardwave("inspect", tmp_path / "s{0..1}.tar").stderr == ""


def test_members_that_lie_apart_are_joined_and_reported(shardwave, tmp_path):
    members = [("a.wav", clip(0)), ("b.wav", clip(1)), ("a.json", {"n": 0}), ("b.json", {"n": 1})]
    tar = write_tar(tmp_path / "unsorted.tar", *members)
    assert_clips(shardwave, tar, [0, 1])
    assert [shardwave.json("show", tar, "--row", row)["metas"]["n"] for row in range(2)] == [0, 1]
    assert "joined to it (2 in all), first unsorted.tar#a.json" in shardwave("inspect", tar).stderr


def test_apple_clutter_is_skipped_but_not_a_hidden_folder(shardwave, tmp_path):
    fork = b"\0\5\26\7\0\2\0\0Mac OS X"
    clutter = [
        (name, fork) for name in ["._a.wav", "d/._a.wav", "__MACOSX/a.wav", "d/__MACOSX/a.wav", ".DS_Store"]
    ]
    tar = write_tar(tmp_path / "mac.tar", *clutter, ("a.wav", clip(0)), ("../.cache/b.wav", clip(1)))
    assert_clips(shardwave, tar, [0, 1])
    assert shardwave("inspect", tar).stderr == ""


def test_members_without_a_suffix_are_reported(shardwave, tmp_path):
    tar = write_tar(tmp_path / "a.tar", ("LICENSE", "Free"), ("a.wav", clip(0)))
    assert "without a suffix are left out (1 in all), first a.tar#LICENSE" in shardwave("inspect", tar).stderr
    assert "holds no samples" in shardwave.error("inspect", write_tar(tmp_path / "empty.tar"))


def test_a_padded_mp3_is_the_same_in_a_tar_as_on_its_own(shardwave, tmp_path):
    buffer = io.BytesIO()
    soundfile.write(buffer, 0.4 * np.sin(np.arange(22_050) / 9), 22_050, format="MP3")
    (tmp_path / "padded.mp3").write_bytes(bytes(300) + buffer.getvalue())
    tar = write_tar(
        tmp_path / "a.tar", ("a.mp3", bytes(300) + buffer.getvalue()), ("b.mp3", buffer.getvalue())
    )
    packed = shardwave.array(tar, 0)
    np.testing.assert_array_equal(packed, shardwave.array(tmp_path / "padded.mp3", 0))
    np.testing.assert_allclose(packed[0], soundfile.read(io.BytesIO(buffer.getvalue()))[0], atol=1e-3)


def test_bad_members_are_named_and_spoil_only_their_rows(shardwave, tmp_path):
    members = [("a.wav", b"<html>"), ("b.wav", clip(1)), ("b.json", '{"n": 1'), ("c.wav", clip(2))]
    tar = write_tar(tmp_path / "a.tar", *members)
    assert "fields of samples cannot be read (1 in all)" in shardwave("inspect", tar).stderr
    assert "a.tar#a.wav (row 0): " in shardwave("show", tar, "--row", 0, check=False).stderr
    assert "a.tar#b.json (row 1): not valid JSON" in shardwave("show", tar, "--row", 1, check=False).stderr
    np.testing.assert_array_equal(shardwave.array(tar, 2), samples(2))


def test_arrays_of_an_unsupported_type_do_not_block_the_audio(shardwave, tmp_path):
    words = ("a.npy", saved(np.save, np.array(["word"])))
    tar = write_tar(tmp_path / "a.tar", ("a.wav", clip(0)), words)
    assert_clips(shardwave, tar, [0])
    assert "the column 'npy' is left out" in shardwave("inspect", tar).stderr
    assert "b.tar#a.npy (row 0): holds strings" in shardwave.error(
        "inspect", write_tar(tmp_path / "b.tar", words)
    )


def test_prepare_packs_tars(shardwave, tmp_path):
    for shard in range(2):
        members = [(f"{row}.flac", clip(2 * shard + row, container="FLAC")) for row in range(2)]
        write_tar(tmp_path / f"{shard}.tar", *members)
    shardwave("prepare", tmp_path / "{0..1}.tar", tmp_path / "out", "--val-fraction", 0)
    rows = {shardwave.array(tmp_path / "out", row).tobytes() for row in range(4)}
    assert rows == {samples(seed).tobytes() for seed in range(4)}


def test_real_tars_match_tarfile(shardwave, corpus, tmp_path):
    assert "gzip -dc" in shardwave.error("inspect", corpus / "tars/webdataset/sample.tgz")
    with (tmp_path / "sample.tar").open("wb") as plain:
        subprocess.run(["gzip", "-dc", corpus / "tars/webdataset/sample.tgz"], stdout=plain, check=True)
    tars = sorted(corpus.rglob("*.tar"))
    assert tars
    for tar in [tmp_path / "sample.tar", *(shutil.copy(tar, tmp_path) for tar in tars)]:
        with tarfile.open(tar) as archive:
            members = [(m.name.split(".", 1), archive.extractfile(m).read()) for m in archive if m.isfile()]
        keys = list(dict.fromkeys(key for (key, _), _ in members))
        assert split_of(shardwave, tar)["rows"] == len(keys)
        for (key, suffix), content in members:
            assert_member(shardwave, tar, keys.index(key), suffix, content)


def assert_member(shardwave, tar, row, suffix, content):
    if suffix in ("json", "cls"):
        fields = json.loads(content) if suffix == "json" else {"cls": int(content)}
        assert shardwave.json("show", tar, "--row", row)["metas"].items() >= fields.items()
    elif suffix == "txt.gz":
        text = shardwave.json("show", tar, "--row", row)["columns"]["text"]["text"]
        assert text == gzip.decompress(content).decode().rstrip("\n")
    elif suffix == "wav":
        np.testing.assert_array_equal(shardwave.array(tar, row)[0], soundfile.read(io.BytesIO(content))[0])
    else:
        expected = np.load(io.BytesIO(content)) if suffix == "npy" else np.frombuffer(content, "u1")
        np.testing.assert_array_equal(shardwave.array(tar, row, "--column", suffix), expected, strict=True)
