"""The dataset config of a latent-diffusion trainer, against numpy."""

import gzip
import json

import numpy as np
import pytest

RNG = np.random.default_rng(0)
SIZES = {
    "vae_n_tokens_memmap": 12,
    "vae_dim": 4,
    "vae_use_float16": True,
    "semantic_n_tokens_memmap": 3,
    "semantic_n_codebooks": 1,
    "codec_n_tokens_memmap": 3,
    "codec_n_codebooks": 5,
}


class Config:
    """Its files have names that suggest another kind and split than they are."""

    def __init__(self, folder, **sizes):
        self.path, self.data = folder / "config.json", folder / "data"
        self.keys = {"dataset_type": "memmap", "dataset_dir": "data", **SIZES, **sizes}
        self.arrays = {}
        (self.data / "sub").mkdir(parents=True)
        books = self.keys["semantic_n_codebooks"]
        for split, rows, hint in [("train", 6, "festival"), ("val", 2, "sub/train")]:
            vae = RNG.normal(size=(rows, 12, 4)).astype("f2" if self.keys["vae_use_float16"] else "f4")
            semantic = RNG.integers(2**16, size=(rows, 3, books) if books > 1 else (rows, 3), dtype="u2")
            self.add(split, "vae", f"{hint}_codec.bin", vae)
            self.add(split, "semantic", f"{hint}_vae.bin", semantic)
            self.add(split, "codec", f"{hint}_metas.bin", RNG.integers(2**16, size=(rows, 3, 5), dtype="u2"))
            self.keys[f"{split}_metas_filename"] = name = f"{hint}_metas_vae.jsonl"
            (self.data / name).write_text(
                "".join(json.dumps({"text": f"{split} {i}"}) + "\n" for i in range(rows))
            )

    def add(self, split, kind, name, array):
        array.tofile(self.data / name)
        self.keys[f"{split}_{kind}_memmap_filename"] = name
        self.arrays[split, kind] = array

    def save(self, encoding="utf-8", indent=2, **changes):
        self.path.write_text(json.dumps({**self.keys, **changes}, indent=indent), encoding)
        return self.path


@pytest.mark.parametrize("sizes", [{}, {"vae_use_float16": False, "semantic_n_codebooks": 2}])
def test_kind_and_split_come_from_the_key(shardwave, tmp_path, sizes):
    config = Config(tmp_path, **sizes)
    summary = shardwave.json("inspect", config.save())["splits"]
    assert {name: split["rows"] for name, split in summary.items()} == {"train": 6, "val": 2}
    for (split, kind), array in config.arrays.items():
        got = shardwave.array(config.path, len(array) - 1, "--split", split, "--column", kind)
        np.testing.assert_array_equal(got, array[-1], strict=True)
    assert shardwave.json("show", config.path, "--row=1", "--split=val")["columns"]["text"] == {
        "text": "val 1"
    }


@pytest.mark.parametrize(("name", "first"), [("m.jsonl", 0), ("m.txt", 1), ("m", 2), ("m.jsonl.gz", 3)])
def test_a_line_of_metas_holds_any_json_value_which_staging_keeps(shardwave, tmp_path, name, first):
    values = [[{"a": 1}], "a, b}", None, {"text": "hi"}, 1.5, [True, "}"]]
    values = values[first:] + values[:first]
    rows = [value if isinstance(value, dict) else {"value": value} for value in values]
    config = Config(tmp_path)
    opened = gzip.open if name.endswith(".gz") else open
    with opened(config.data / name, "wt", newline="\r\n") as file:
        file.writelines(json.dumps(value) + "\n" for value in values)
    path = config.save(train_metas_filename=name)

    def metas_of(source, count):
        return [shardwave.json("show", source, "--row", row, "--column=vae")["metas"] for row in range(count)]

    assert metas_of(path, 6) == rows
    shardwave("stage", path, tmp_path / "local", "--nodes=2", "--node-rank=1")
    with opened(tmp_path / "local" / name, "rt") as file:
        assert list(map(json.loads, file)) == values[3:]
    assert metas_of(tmp_path / "local", 3) == rows[3:]


@pytest.mark.parametrize("line", ['1, "b": 2', "[1] 2", "caption", '"open'])
def test_a_line_of_metas_that_is_not_one_value_is_refused(shardwave, tmp_path, line):
    config = Config(tmp_path)
    (config.data / "m.jsonl").write_text(f"1\n2\n{line}\n4\n5\n6\n")
    message = shardwave.error("inspect", config.save(train_metas_filename="m.jsonl"))
    assert "m.jsonl:3" in message
    assert "not valid JSON" in message


def test_every_file_is_optional(shardwave, tmp_path):
    config = Config(tmp_path)
    absent = {key: None if "val" in key else "" for key in config.keys if "filename" in key}
    del absent["train_codec_memmap_filename"]
    ((name, split),) = shardwave.json("inspect", config.save(**absent))["splits"].items()
    assert (name, split["rows"], list(split["columns"])) == ("train", 6, ["codec"])


@pytest.mark.parametrize(
    "form",
    [
        {"encoding": "utf-8-sig"},
        {"encoding": "utf-16"},
        {"indent": None},
        {"vae_dim": "4", "vae_use_float16": "True"},
    ],
)
def test_it_reads_the_same_however_it_is_saved(shardwave, tmp_path, form):
    config = Config(tmp_path)
    clean = shardwave.json("inspect", config.save())
    assert shardwave.json("inspect", config.save(**form)) == clean


def test_a_size_that_is_left_out_is_assumed_aloud(shardwave, tmp_path):
    tokens = RNG.integers(1024, size=(2, 750, 12), dtype="u2")
    tokens.tofile(tmp_path / "c.bin")
    (tmp_path / "dataset.json").write_text(json.dumps({"train_codec_memmap_filename": "c.bin"}))
    np.testing.assert_array_equal(shardwave.array(tmp_path, 1), tokens[1])
    assert "no 'codec_n_codebooks', so it is taken to be 12" in shardwave("inspect", tmp_path).stderr


def test_root_stands_in_for_a_folder_that_has_moved(shardwave, tmp_path):
    config = Config(tmp_path)
    path = config.save(dataset_dir=str(tmp_path / "elsewhere"))
    assert "--root" in shardwave.error("inspect", path)
    assert shardwave.json("inspect", path, "--root", config.data)["splits"]["train"]["rows"] == 6


@pytest.mark.parametrize(
    ("changes", "findings"),
    [
        ({"vae_dim": 5}, ["festival_codec.bin: has 576 bytes", "rows of 120 bytes"]),
        ({"vae_use_float16": False}, ["festival_vae.bin: has 6 rows", "festival_codec.bin has 3"]),
        ({"train_metas_filename": "sub/train_metas_vae.jsonl"}, ["has 2 rows", "has 6"]),
        ({"train_vae_memmap_filename": "gone.bin"}, ["'train_vae_memmap_filename'", "gone.bin"]),
        ({"vae_dim": 0}, ["'vae_dim' cannot be 0"]),
        ({"vae_dim": 10**15}, ["beyond the limit"]),
        ({"vae_use_flaot16": True}, ["did you mean 'vae_use_float16'"]),
        ({"valid_vae_memmap_filename": "x"}, ["did you mean 'val_vae_memmap_filename'"]),
    ],
)
def test_faults_are_refused_with_their_numbers(shardwave, tmp_path, changes, findings):
    message = shardwave.error("inspect", Config(tmp_path).save(**changes))
    assert all(finding in message for finding in findings), message


def test_a_manifest_that_mentions_the_keys_stays_a_manifest(shardwave, tmp_path):
    rows = [{"text": "a", "vae_n_tokens_memmap": 3}] * 2
    for text in ["\n".join(map(json.dumps, rows)), json.dumps(rows, indent=1)]:
        (tmp_path / "dataset.json").write_text(text)
        assert shardwave.json("inspect", tmp_path / "dataset.json")["splits"]["train"]["rows"] == 2
