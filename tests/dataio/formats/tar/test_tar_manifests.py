"""Tars whose rows a manifest lists, as NeMo's does."""

import io
import json
import tarfile

import numpy as np
import pytest
import soundfile
from tar_making import assert_clips, clip, samples, split_of, write_tar


def write_lines(file, *lines):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return file


def line(name, shard, **fields):
    return {"audio_filepath": name, "duration": 0.05, "text": name, "shard_id": shard} | fields


@pytest.fixture
def tarred(tmp_path):
    """Two tars that both hold a '_d_b.wav', and a manifest in another order than theirs."""
    write_tar(tmp_path / "audio_0.tar", ("_d_a.wav", clip(0)), ("_d_b.wav", clip(1)))
    write_tar(tmp_path / "audio_1.tar", ("_d_b.wav", clip(2)), ("_d_c.flac", clip(3, container="FLAC")))
    lines = [line("_d_b.wav", 0), line("_d_a.wav", 0), line("_d_c.wav", 1), line("_d_b.wav", 1)]
    write_lines(tmp_path / "tarred_audio_manifest.json", *lines)
    return tmp_path


@pytest.mark.parametrize("name", [".", "audio__OP_0..1_CL_.tar", "*.tar", "tarred_audio_manifest.json"])
def test_the_lines_are_the_rows(shardwave, tarred, name):
    assert_clips(shardwave, tarred / name, [1, 0, 3, 2])
    result = shardwave("show", tarred / name, "--row", 2, "--json")
    assert result.stderr == ""
    shown = json.loads(result.stdout)
    assert shown["columns"]["text"]["text"] == "_d_c.wav"
    assert shown["metas"] == line("_d_c.wav", 1) | {"__key__": "_d_c", "__shard__": "audio_1.tar"}


def test_some_of_the_tars_give_their_own_lines(shardwave, tarred):
    assert_clips(shardwave, tarred / "audio_1.tar", [3, 2])
    assert split_of(shardwave, tarred / "audio_1.tar")["fields"]["text"] == {"filled": 2}
    warning = shardwave("inspect", tarred / "audio_1.tar").stderr
    assert "left out (2 in all), first tarred_audio_manifest.json:1" in warning


def test_an_edited_manifest_filters_the_tars(shardwave, tarred):
    assert split_of(shardwave, tarred)["rows"] == 4
    write_lines(tarred / "tarred_audio_manifest.json", line("/d/a.wav", 0))
    assert_clips(shardwave, tarred, [0])
    assert "no line of the manifest names are left out (3 in all)" in shardwave("inspect", tarred).stderr


def test_segments_of_one_member(shardwave, tmp_path):
    write_tar(tmp_path / "audio_0.tar", ("long.wav", clip(0, 8000)), ("x-sub1.wav", clip(1)))
    lines = [line("long.wav", 0), line("long-sub1.wav", 0, offset=0.5), line("x-sub1.wav", 0)]
    write_lines(tmp_path / "tarred_audio_manifest.json", *lines, line("long-sub2.wav", 0, offset=9))
    for row, expected in enumerate([samples(0, 8000)[:, :400], samples(0, 8000)[:, 4000:4400], samples(1)]):
        np.testing.assert_array_equal(shardwave.array(tmp_path, row), expected)
    assert "manifest.json:4 (row 3): the offset of 9 s" in shardwave.error("show", tmp_path, "--row", 3)


def test_buckets_have_a_manifest_each(shardwave, tmp_path):
    for seed in range(2):
        write_tar(tmp_path / f"bucket{seed}/audio_0.tar", ("a.wav", clip(seed)))
        write_lines(tmp_path / f"bucket{seed}/tarred_audio_manifest.json", line("a.wav", 0))
    assert_clips(shardwave, tmp_path, [0, 1])


def test_sharded_manifests_by_pattern(shardwave, tarred):
    for shard in range(2):
        write_lines(tarred / f"sharded/manifest_{shard}.json", line("_d_b.wav", shard))
    assert_clips(shardwave, tarred, [1, 2], "--metas", tarred / "sharded/manifest__OP_0..1_CL_.json")


def test_a_table_of_keys_beside_the_samples_own_fields(shardwave, tmp_path):
    members = [("d/7.wav", clip(0)), ("d/7.json", {"who": "Ann", "start": 60}), ("d/7.txt", "old")]
    tar = write_tar(tmp_path / "a.tar", *members)
    (tmp_path / "new.csv").write_text("clip;Caption\nd/7;new\n")
    metas = ["--metas", tmp_path / "new.csv"]
    assert "--path-field" in shardwave.error("inspect", tar, *metas, status=2)
    assert_clips(shardwave, tar, [0], *metas, "--path-field", "clip")
    shown = shardwave.json("show", tar, "--row", 0, *metas, "--path-field", "clip")
    assert (shown["columns"]["text"]["text"], shown["columns"]["txt"]["text"]) == ("new", "old")
    assert shown["metas"]["who"] == "Ann"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("other.wav", "no line names a member of the tars"), ("_d_b.wav", "'_d_b' is a sample both of")],
)
def test_a_manifest_that_does_not_fit(shardwave, tarred, name, cause):
    manifest = write_lines(tarred / "mine.jsonl", {"audio_filepath": name})
    message = shardwave.error("inspect", tarred, "--metas", manifest)
    assert "mine.jsonl:1" in message
    assert cause in message


def test_an_empty_manifest(shardwave, tarred):
    write_lines(tarred / "tarred_audio_manifest.json")
    assert "tarred_audio_manifest.json: holds no rows" in shardwave.error("inspect", tarred)


@pytest.mark.parametrize(
    ("header", "cells"),
    [("onset,offset", "0.25,0.5"), ("beginMs,endMs", "250,500"), ("duration,start,stop", "0.25,2000,4000")],
)
def test_times_are_read_as_in_any_manifest(shardwave, tmp_path, header, cells):
    tar = write_tar(tmp_path / "a.tar", ("a.wav", clip(0, 8000)), ("a.json", {"speech_start": 60}))
    (tmp_path / "m.csv").write_text(f"path,{header}\na.wav,{cells}\n")
    np.testing.assert_array_equal(
        shardwave.array(tar, 0, "--metas", tmp_path / "m.csv"), samples(0, 8000)[:, 2000:4000]
    )


def test_times_of_origin_do_not_cut_a_member_again(shardwave, tarred):
    write_lines(
        tarred / "tarred_audio_manifest.json",
        line("_d_a.wav", 0, offset=30),
        line("_d_c.wav", 1, offset=0.02),
    )
    assert_clips(shardwave, tarred, [0, 3])


def test_real_nemo_tars_match_tarfile_and_soundfile(shardwave, corpus):
    folder = corpus / "tars/nemo_an4"
    lines = [json.loads(text) for text in (folder / "tarred_audio_manifest.json").read_text().splitlines()]
    assert split_of(shardwave, folder)["rows"] == len(lines) > 0
    with tarfile.open(folder / "audio_0.tar") as tar:
        for row, listed in enumerate(lines):
            expected, _ = soundfile.read(io.BytesIO(tar.extractfile(listed["audio_filepath"]).read()))
            np.testing.assert_array_equal(shardwave.array(folder, row)[0], expected)
            assert shardwave.json("show", folder, "--row", row)["columns"]["text"]["text"] == listed["text"]
