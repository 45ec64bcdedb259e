"""Which files, splits and configs a folder or a pattern has, against `datasets`."""

import tarfile

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from built import package
from hub_files import AUDIO, decoded, embedded, encoded, noise, with_features, write, write_card


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)


def write_named(folder, *names):
    """Each file has one row, with its name."""
    for name in names:
        write(folder / name, pa.table({"name": [name]}))


def names_in(source, **options):
    dataset = package().Dataset(source, **options)
    return [dataset.metas(row)["name"] for row in range(len(dataset))]


def name_of_row(shardwave, source, row, *flags):
    return shardwave.json("show", source, "--row", row, *flags)["metas"]["name"]


def check_against_datasets(folder, cache, subset=None):
    theirs = datasets.load_dataset(str(folder), subset, cache_dir=cache)
    options = {"subset": subset} if subset else {}
    for split, rows in theirs.items():
        assert names_in(folder, split=split, **options) == list(rows["name"])
    return set(package().Dataset(folder, split=next(iter(theirs)), **options).splits), set(theirs)


@pytest.mark.parametrize(
    "names",
    [
        ["data/train-00000-of-00002", "data/train-00001-of-00002", "data/extra_1-00000-of-00001-ab12"],
        ["de/train/0", "en/train/0", "en/dev/0", "en/my_eval2/test"],
        ["train0", "training-b", "a.val", "sub/x_test_1"],
        ["b", "a/contest", "shard-00000-of-00001"],
    ],
)
def test_the_names_of_files_tell_the_splits(tmp_path, names):
    write_named(tmp_path / "set", *(f"{name}.parquet" for name in names))
    ours, theirs = check_against_datasets(tmp_path / "set", tmp_path / "cache")
    assert ours == theirs


def test_a_card_tells_configs_and_splits(tmp_path):
    folder = tmp_path / "set"
    write_named(
        folder,
        *(
            f"{name}.parquet"
            for name in ["en/a-1", "en/a-2", "en/b", "no/x/y/0", "no/0", "sv/train", "sv/test"]
        ),
    )
    configs = {
        "en": {"train.a": "en/a-*", "test": ["en/b.parquet", "en/a-[2].*"]},
        "'no'": {"train": "no/**/*.parquet"},
    }
    write_card(folder, configs, default="'no'", more="- config_name: sv\n  data_dir: sv")
    for subset in (None, "en", "sv"):
        ours, theirs = check_against_datasets(folder, tmp_path / "cache", subset)
        assert ours == theirs
    assert names_in(folder, subset="en", split="all") == ["en/a-1.parquet", "en/a-2.parquet", "en/b.parquet"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: ("\n\n" + text.replace("---", "---  ")).encode(),
        lambda text: text.replace("\n", "\r").encode(),
    ],
)
def test_a_card_as_editors_save_it(shardwave, tmp_path, save):
    write_named(tmp_path, "a.parquet", "b.parquet")
    write_card(tmp_path, {"default": {"train": "b.*"}})
    card = tmp_path / "README.md"
    card.write_bytes(save(card.read_text()))
    assert name_of_row(shardwave, tmp_path, 0) == "b.parquet"


def test_a_config_must_be_chosen_unless_only_one_is_there(shardwave, tmp_path):
    write_card(
        tmp_path, {name: {"train": f"{name}/train*", "test": f"{name}/test*"} for name in ("de", "en", "fr")}
    )
    write_named(tmp_path, "en/train.parquet")
    assert name_of_row(shardwave, tmp_path, 0) == "en/train.parquet"
    assert "no Parquet or Arrow files of the config 'de'" in shardwave.error(
        "inspect", tmp_path, "--subset", "de", status=2
    )
    write_named(tmp_path, "de/train.parquet")
    assert "--subset among de, en, fr" in shardwave.error("inspect", tmp_path, status=2)
    assert "has no config 'enn'" in shardwave.error("inspect", tmp_path, "--subset", "enn", status=2)
    assert "--subset does not apply" in shardwave.error(
        "inspect", tmp_path / "de/train.parquet", "--subset", "de", status=2
    )


def test_without_a_card_a_config_is_a_folder(shardwave, tmp_path):
    write_named(tmp_path, "de/train/0000.parquet", "en/train/0000.parquet", "en/test/0000.parquet")
    assert name_of_row(shardwave, tmp_path, 0, "--subset", "en", "--split", "test") == "en/test/0000.parquet"


def test_files_that_are_missing_or_in_no_split_are_told_of(shardwave, tmp_path):
    write_named(tmp_path, "data/train-00001-of-00003.parquet", "notes.parquet")
    warnings = shardwave("show", tmp_path, "--row", 0).stderr
    assert "only 1 of the 3 files" in warnings
    assert "'unassigned'" in warnings
    assert name_of_row(shardwave, tmp_path, 0, "--split", "unassigned") == "notes.parquet"


@pytest.mark.parametrize("pattern", ["a/*.parquet", "a/x-*", "a/x-{0..1}.parquet", "**/x-?.parquet"])
def test_patterns(shardwave, tmp_path, pattern):
    write_named(tmp_path, "a/x-0.parquet", "a/x-1.parquet", "y.parquet")
    assert shardwave.json("show", pattern, "--row", 1, cwd=tmp_path)["metas"] == {"name": "a/x-1.parquet"}
    assert "matches no file" in shardwave.error("inspect", tmp_path / "b/*.parquet")


def test_a_folder_of_audio_stays_one(shardwave, tmp_path):
    (tmp_path / "z/deep").mkdir(parents=True)
    (tmp_path / "z/deep/a.flac").write_bytes(encoded(noise(0)))
    (tmp_path / "README.md").write_text("---\nconfigs: [unclosed\n---\n")
    before = shardwave.json("show", tmp_path, "--row", 0)
    write_named(tmp_path, "scores.parquet", "data/train-00000-of-00001.parquet")
    assert shardwave.json("show", tmp_path, "--row", 0) == before
    write_card(tmp_path, {"default": {"train": "**"}})
    assert shardwave.json("show", tmp_path, "--row", 0) == before


@pytest.mark.parametrize("name", ["z/a.flac", "z/no_suffix", "z/a.tar"])
def test_a_card_takes_no_rows_from_a_folder_of_other_data(shardwave, tmp_path, name):
    folder = tmp_path / "set"
    (folder / "z").mkdir(parents=True)
    (tmp_path / "a.flac").write_bytes(encoded(noise(0)))
    if name.endswith(".tar"):
        with tarfile.open(folder / name, "w") as tar:
            tar.add(tmp_path / "a.flac", "a.flac")
    else:
        (tmp_path / "a.flac").rename(folder / name)
    options = {"batch_size": 1, "framework": "numpy"}
    with package().Loader(folder, **options) as loader:
        state = loader.state_dict()
    before = shardwave.json("show", folder, "--row", 0)
    write_named(folder, "data/train-0.parquet", "en/train-0.parquet")
    assert shardwave.json("show", folder, "--row", 0) == before
    for configs, remedy in [(["data"], "--subset data"), (["data", "en"], "--subset CONFIG")]:
        write_card(folder, {config: {"train": f"{config}/train-*"} for config in configs})
        assert shardwave.json("show", folder, "--row", 0) == before
        assert remedy in shardwave("show", folder, "--row", 0).stderr
        assert name_of_row(shardwave, folder, 0, "--subset", "data") == "data/train-0.parquet"
    with package().Loader(folder, **options) as loader:
        loader.load_state_dict(state)
        np.testing.assert_array_equal(loader.next()["audio"][0], decoded(encoded(noise(0))))


def test_compressed_tars_do_not_hide_what_a_card_names(shardwave, tmp_path):
    write_named(tmp_path, "parquet-data/train.parquet")
    tarfile.open(tmp_path / "audio.tar.gz", "w:gz").close()
    write_card(tmp_path, {"en": {"train": "parquet-data/*"}})
    assert name_of_row(shardwave, tmp_path, 0) == "parquet-data/train.parquet"


def test_new_files_folders_and_cards_are_noticed(tmp_path):
    write_named(tmp_path, "a/b/1.parquet")
    assert names_in(tmp_path) == ["a/b/1.parquet"]
    write_named(tmp_path, "a/b/2.parquet")
    assert names_in(tmp_path) == ["a/b/1.parquet", "a/b/2.parquet"]
    write_card(tmp_path, {"default": {"train": ["a/b/2.*", "c/d/*"]}})
    assert names_in(tmp_path) == ["a/b/2.parquet"]
    write_named(tmp_path, "c/d/3.parquet")
    assert names_in(tmp_path) == ["a/b/2.parquet", "c/d/3.parquet"]


def test_partition_folders_are_fields(tmp_path):
    rows = [
        {"name": "a", "language": "pt/BR é", "year": 2020, "speaker": "007"},
        {"name": "b", "language": None, "year": -3, "speaker": "12"},
        {"name": "c", "language": "de", "year": None, "speaker": "12"},
    ]
    pq.write_to_dataset(pa.Table.from_pylist(rows), tmp_path, ["language", "year", "speaker"])
    for source in (tmp_path, tmp_path / "**/*.parquet"):
        dataset = package().Dataset(source)
        assert sorted(map(dataset.metas, range(len(dataset))), key=lambda row: row["name"]) == rows


@pytest.mark.parametrize("kind", ["MP3", "WAV", "OGG"])
def test_arrow_files_are_not_taken_for_the_audio_in_them(shardwave, tmp_path, kind):
    clips = [encoded(noise(row, 16_000), kind) for row in range(3)]
    datasets.Dataset(pa.table({"audio": embedded(clips), "name": list("abc")})).save_to_disk(tmp_path)
    assert name_of_row(shardwave, tmp_path, 2) == "c"


def test_a_broken_card_is_not_passed_over(shardwave, tmp_path):
    write_named(tmp_path, "a.parquet")
    (tmp_path / "README.md").write_text("---\nlicense: x\nconfigs:\n- config_name: [a]\n---\n")
    assert "README.md:4: has front matter that cannot be read" in shardwave.error("inspect", tmp_path)


def labelled_clips(rows):
    clips = [encoded(noise(row)) for row in range(rows)]
    classes = datasets.ClassLabel(names=["rain", "dog"])
    features = datasets.Features(
        audio=datasets.Audio(decode=False), label=classes, tags=datasets.List(classes), take={"kind": classes}
    )
    labels = [(1, 0, -1)[row % 3] for row in range(rows)]
    table = pa.table(
        {"audio": embedded(clips), "label": labels, "tags": [[0, 1]] * rows, "take": [{"kind": 1}] * rows}
    )
    return clips, datasets.Dataset(table.cast(features.arrow_schema))


@pytest.mark.parametrize("form", ["to_parquet", "save_to_disk"])
def test_what_datasets_writes(shardwave, tmp_path, form):
    clips, dataset = labelled_clips(5)
    if form == "to_parquet":
        dataset.to_parquet(tmp_path / "a.parquet")
    else:
        dataset.save_to_disk(tmp_path, num_shards=2)
        write_named(tmp_path, "cache-0123.arrow")
    for row, (label, number) in {0: ("dog", 1), 2: (None, -1), 4: ("rain", 0)}.items():
        np.testing.assert_array_equal(shardwave.array(tmp_path, row), decoded(clips[row]))
        fields = shardwave.json("show", tmp_path, "--row", row)["metas"]
        del fields["audio"]
        assert fields == {
            "label": label,
            "label_index": number,
            "tags": ["rain", "dog"],
            "tags_index": [0, 1],
            "take": {"kind": "dog"},
        }


def test_a_saved_dict_has_its_splits(shardwave, tmp_path):
    clips, dataset = labelled_clips(4)
    datasets.DatasetDict(train=dataset.select([0, 1]), held=dataset.select([3, 2])).save_to_disk(tmp_path)
    np.testing.assert_array_equal(shardwave.array(tmp_path, 0, "--split", "held"), decoded(clips[3]))
    np.testing.assert_array_equal(shardwave.array(tmp_path, 1), decoded(clips[1]))
    (tmp_path / "train/data-00000-of-00001.arrow").unlink()
    assert "data-00000-of-00001.arrow" in shardwave.error("show", tmp_path, "--row", 0)


def test_a_card_names_classes(shardwave, tmp_path):
    write(tmp_path / "a.parquet", with_features(pa.table({"label": [1]}), audio=AUDIO))
    info = "dataset_info:\n  features:\n  - name: label\n    dtype:\n      class_label:\n"
    info += "        names: {'1': 'no', '0': '007'}"
    write_card(tmp_path, {"default": {"train": "a.*"}}, more=info)
    assert shardwave.json("show", tmp_path, "--row", 0)["metas"] == {"label": "no", "label_index": 1}


def test_a_loader_prepare_and_stage_take_a_config_with_its_splits(shardwave, tmp_path):
    clips, dataset = labelled_clips(4)
    write_card(tmp_path / "hub", {name: {"train": f"{name}/a.*", "test": f"{name}/b.*"} for name in "xy"})
    for name, rows in {"x/a": [0], "y/a": [1, 3], "y/b": [2]}.items():
        write(tmp_path / f"hub/{name}.parquet", dataset.with_format("arrow")[rows])
    for command in ("prepare", "stage"):
        shardwave(command, tmp_path / "hub", tmp_path / command, "--subset", "y")
        np.testing.assert_array_equal(
            shardwave.array(tmp_path / command, 0, "--split", "test"), decoded(clips[2])
        )
    loader = package().Loader(
        tmp_path / "hub", subset="y", batch_size=1, where="label=dog", framework="numpy"
    )
    (batch,) = loader
    np.testing.assert_array_equal(batch["audio"][0], decoded(clips[3]))


def test_parquet_as_the_metas_of_arrays(shardwave, tmp_path):
    np.save(tmp_path / "rows.npy", np.zeros((4, 2)))
    metas = ("--metas", write(tmp_path / "rows.parquet", pa.table({"name": list("abcd")})))
    assert name_of_row(shardwave, tmp_path / "rows.npy", 2, *metas) == "c"
    shardwave("stage", tmp_path / "rows.npy", tmp_path / "node", *metas, "--nodes", 2, "--node-rank", 1)
    assert name_of_row(shardwave, tmp_path / "node", 0) == "c"
