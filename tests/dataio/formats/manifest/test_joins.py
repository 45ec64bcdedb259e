"""Tables whose rows give their files only in part."""

import json

import numpy as np
import pytest
from manifest_files import saved, split_of, write_noise


def noises(folder, *names):
    return [write_noise(folder / name, 0.05, seed=seed) for seed, name in enumerate(names)]


@pytest.mark.parametrize(
    ("table", "text", "files"),
    [
        ("m.csv", "id,text\nb,x\na,y\n", ["b.wav", "a.wav"]),
        ("m.csv", "path\nb.wav\na.wav\n", ["wavs/s1/b.wav", "wavs/s2/a.wav"]),
        ("m.csv", "path\ns1/a\ns2/a\n", ["audio/x/s1/a.wav", "audio/x/s2/a.wav", "audio/xs1/a.wav"]),
        ("m.csv", "path\n7\n007\n", ["audio/7.wav", "audio/007.wav"]),
        ("m.jsonl", '{"clip_id": 7}\n{"clip_id": 12.0}\n', ["audio/0007.wav", "audio/0012.wav"]),
        ("m.csv", "speaker_id,utt_id\n2,1\n1,2\n", ["audio/1.wav", "audio/2.wav"]),
        ("dev.csv", "id,n\na,1\nb,2\n", ["audio/dev/a.wav", "audio/dev/b.wav", "audio/test/a.wav"]),
        (
            "val.csv",
            "id,n\n1,a\n2,b\n",
            ["audio/validation/1.wav", "audio/validation/2.wav", "audio/train/1.wav"],
        ),
        (
            "test.csv",
            "id,n\n1,a\n2,b\n",
            ["test_audio/1.wav", "test_audio/2.wav", "train_audio/1.wav", "train_audio/2.wav"],
        ),
        ("meta/m.csv", "file\na.mp3\nb.mp3\n", ["audio/a.wav", "audio/b.wav"]),
    ],
)
def test_rows_find_their_files(shardwave, tmp_path, table, text, files):
    samples = noises(tmp_path, *files)
    source = saved(tmp_path / table, text)
    for row in range(2):
        np.testing.assert_array_equal(shardwave.array(source, row), samples[row])
    shardwave("stage", source, tmp_path / "out")
    np.testing.assert_array_equal(shardwave.array(tmp_path / "out", 1), samples[1])


def test_a_name_that_fits_two_files_is_no_guess(shardwave, tmp_path):
    noises(tmp_path, "audio/x/a.wav", "audio/y/a.wav", "audio/x/b.wav")
    source = saved(tmp_path / "m.csv", "id,text\na,1\nb,2\n")
    assert "m.csv:2 (row 0): 'a' may be x/a.wav or y/a.wav" in shardwave.error("show", source, "--row=0")


@pytest.mark.parametrize(
    ("text", "files", "advice"),
    [
        ("id,pair_id\na,b\nb,a\n", ["audio/a.wav", "audio/b.wav"], "--path-field id or --path-field pair_id"),
        ("id,text\na,x\n", ["wav16/a.wav", "wav48/a.wav"], "wav16 or --root"),
    ],
)
def test_two_ways_to_join_are_named(shardwave, tmp_path, text, files, advice):
    noises(tmp_path, *files)
    source = saved(tmp_path / "m.csv", text)
    assert advice in shardwave("inspect", source).stderr
    assert "audio" not in split_of(shardwave, source)["columns"]


def test_an_id_never_stands_in_for_a_missing_path(shardwave, tmp_path):
    noises(tmp_path, "audio/clean/a.wav")
    source = saved(tmp_path / "m.csv", "id,path\na,noisy/a.wav\n")
    assert "noisy/a.wav" in shardwave.error("show", source, "--row=0")


def test_a_few_chance_matches_are_no_join(shardwave, tmp_path):
    noises(tmp_path, "audio/1.wav", "audio/x.wav", "audio/y.wav")
    assert (
        "audio" not in split_of(shardwave, saved(tmp_path / "m.csv", "id,text\n1,a\n2,b\n3,c\n"))["columns"]
    )


def test_a_file_that_arrives_later_is_found(shardwave, tmp_path):
    noises(tmp_path, "audio/a.wav")
    source = saved(tmp_path / "m.csv", "id,text\na,1\nb,2\n")
    assert "(row 1)" in shardwave.error("show", source, "--row=1")
    samples = write_noise(tmp_path / "audio/more/b.wav", 0.05, seed=5)
    np.testing.assert_array_equal(shardwave.array(source, 1), samples)


@pytest.mark.parametrize("folder", ["audio/train", "train_audio"])
def test_the_files_of_another_split_are_no_guess(shardwave, tmp_path, folder):
    samples = noises(tmp_path, f"{folder}/1.wav", f"{folder}/2.wav")
    source = saved(tmp_path / "test.csv", "id,text\n1,a\n2,b\n")
    assert "audio" not in split_of(shardwave, source)["columns"]
    np.testing.assert_array_equal(shardwave.array(source, 1, "--root", tmp_path), samples[1])


def test_a_number_that_many_rows_share_is_no_id(shardwave, tmp_path):
    noises(tmp_path, *(f"audio/{i}.wav" for i in range(8)))
    source = saved(tmp_path / "m.csv", "n,fold_id,text\n" + "".join(f"{i},{i % 2},x\n" for i in range(8)))
    assert "audio" not in split_of(shardwave, source)["columns"]


@pytest.mark.parametrize(
    ("text", "name", "pattern"),
    [("id,text\na,x\n", "audio", "{id}.wav"), ("id,wav,words\na,b.wav,x\n", "text", "{id}.txt")],
)
def test_an_inferred_column_yields_to_a_declared_one(shardwave, tmp_path, text, name, pattern):
    noises(tmp_path, "a.wav", "b.wav")
    saved(tmp_path / "a.txt", "said")
    source = saved(tmp_path / "m.csv", text)
    description = {"format": "shardwave-dataset", "version": 2, "parent": {"source": "m.csv"}}
    description["splits"] = {"train": {"columns": {name: {"storage": "files", "pattern": pattern}}}}
    described = saved(tmp_path / "dataset.json", json.dumps(description))
    assert sorted(split_of(shardwave, described)["columns"]) == ["audio", "text"]
    shown = shardwave("show", source, "--row=0", "--files", f"{name}={pattern}").stdout
    assert ("text: said" in shown) == (name == "text")
