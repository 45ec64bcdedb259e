"""Folders whose subfolders are splits."""

import json
import tarfile

import numpy as np
import pytest
import soundfile


def write_clips(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, np.full(80, 0.25), 8000)


def paths_by_split(shardwave, folder, *options, split=None):
    splits = shardwave.json("inspect", folder, *options, *(["--split", split] if split else []))["splits"]
    return {
        name: [
            shardwave.json("show", folder, *options, "--split", name, "--row", row)["metas"]["path"]
            for row in range(summary["rows"])
        ]
        for name, summary in splits.items()
    }


LAYOUTS = {
    "plain": {"train": ["train/a", "train/b"], "test": ["test/c"], "valid": ["valid/d"]},
    "capitals": {"train": ["TRAIN/dr1/a"], "test": ["TEST/dr1/b"]},
    "terse": {"tr": ["tr/mix/a"], "cv": ["cv/mix/b"], "tt": ["tt/mix/c"]},
    "terse languages": {"train": ["cv/a", "de/b", "tr/c", "tt/d"]},
    "one level down": {
        "train-clean-100": ["Libri/train-clean-100/1/a"],
        "dev-clean": ["Libri/dev-clean/2/b"],
    },
    "held out only": {"dev-clean": ["dev-clean/a"], "dev-other": ["dev-other/b"]},
    "prefixes": {
        "clean_trainset_wav": ["clean_trainset_wav/a"],
        "clean_testset_wav": ["clean_testset_wav/b"],
    },
    "files beside": {
        "train": ["train/a"],
        "test": ["test/b"],
        "unassigned": ["c", "noise/d", "rirs/e", "x/f"],
    },
    "languages": {"train": ["de/train/a", "fr/b"], "test": ["de/test/c", "it/test/d"]},
    "classes in splits": {"train": ["train/dog/a", "train/train/b"], "test": ["test/dog/c", "test/train/d"]},
    "splits in classes": {"train": ["dog/train/a", "train/train/b"], "test": ["dog/test/c", "train/test/d"]},
    "a class": {"train": ["dog/a", "rain/b", "train/c"]},
    "classes with suffixes": {"train": ["cat/a", "dog/b", "rain/c", "test_tone/d", "train_horn/e"]},
    "all for training": {"train": ["train-100/a", "train-360/b"]},
    "one folder": {"train": ["Libri/dev-clean/a"]},
    "like words": {"train": ["devices/a", "trainers/b", "values/c"]},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_file_is_in_the_split_of_its_folder(shardwave, tmp_path, layout):
    expected = {split: [f"{name}.wav" for name in names] for split, names in LAYOUTS[layout].items()}
    write_clips(tmp_path, [name for names in expected.values() for name in names])
    assert paths_by_split(shardwave, tmp_path) == expected


def test_all_rows_are_to_be_had_as_one_split(shardwave, tmp_path):
    names = ["a.wav", "test/b.wav", "train/c.wav"]
    write_clips(tmp_path, names)
    assert paths_by_split(shardwave, tmp_path, split="all") == {"all": names}
    assert paths_by_split(shardwave, tmp_path, "--old-reading") == {"train": names}
    assert (
        "'unassigned' has the files in no split's folder: a.wav"
        in shardwave("show", tmp_path, "--row", 0).stderr
    )


def test_without_a_plain_train_the_choices_are_named(shardwave, tmp_path):
    write_clips(tmp_path, ["train-clean-100/a.wav", "dev-clean/b.wav"])
    assert "dev-clean, train-clean-100" in shardwave.error("show", tmp_path, "--row", 0, status=2)


def test_a_folder_for_each_recording_gives_few_splits(shardwave, tmp_path):
    write_clips(tmp_path, [f"{'train' if i % 4 else 'test'}_{i:02}/mix.wav" for i in range(40)])
    splits = shardwave.json("inspect", tmp_path)["splits"]
    assert {name: split["rows"] for name, split in splits.items()} == {"train": 30, "test": 10}


def test_prepare_keeps_the_splits(shardwave, tmp_path):
    write_clips(tmp_path / "in", ["train/a.wav", "train/b.wav", "test/c.wav"])
    shardwave("prepare", tmp_path / "in", tmp_path / "out")
    assert paths_by_split(shardwave, tmp_path / "out") == paths_by_split(shardwave, tmp_path / "in")


def test_folders_of_arrays_have_splits(shardwave, tmp_path):
    for value, name in enumerate(["test/a", "train/b", "train/c"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, np.full(3, value))
    assert shardwave.array(tmp_path, 0).tolist() == [1] * 3
    assert shardwave.array(tmp_path, 0, "--split", "test").tolist() == [0] * 3


@pytest.mark.parametrize("pattern", ["{}/{}.tar", "set-{}-{}.tar"])
def test_folders_of_tars_have_splits(shardwave, tmp_path, pattern):
    write_clips(tmp_path, ["clip.wav"])
    for number, split in enumerate(["train", "train", "test"]):
        file = tmp_path / "tars" / pattern.format(split, number)
        file.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(file, "w") as tar:
            tar.add(tmp_path / "clip.wav", f"{split}{number}.wav")
    splits = shardwave.json("inspect", tmp_path / "tars")["splits"]
    assert {name: split["rows"] for name, split in splits.items()} == {"train": 2, "test": 1}
    assert "test2" in json.dumps(
        shardwave.json("show", tmp_path / "tars", "--split", "test", "--row", 0)["metas"]
    )
    assert shardwave.json("inspect", tmp_path / "tars", "--split", "all")["splits"]["all"]["rows"] == 3
