"""Metas whose rows name their split."""

import h5py
import numpy as np
import pytest
import soundfile
from manifest_files import jsonl, saved


@pytest.fixture
def traces(tmp_path):
    def write(*splits):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            for row in range(len(splits)):
                file[f"data/t{row}"] = np.full((1, 8), row, "f4")
        rows = [{"trace_name": f"t{row}", "split": split} for row, split in enumerate(splits)]
        return tmp_path / "a.h5", "--metas", saved(tmp_path / "m.jsonl", jsonl(rows))

    return write


@pytest.mark.parametrize("missing", [float("nan"), "nan"])
def test_nan_names_no_split(shardwave, traces, missing):
    source = traces("train", missing)
    assert "m.jsonl:2 (row 1): 'split' is NaN" in shardwave.error("inspect", *source)
    assert len(shardwave.json("inspect", *source, "--old-reading")["splits"]) == 2


def test_all_splits_as_one(shardwave, traces):
    file, *metas = traces("train", "test", "train")
    assert [shardwave.array(file, row, *metas, "--split=all")[0, 0] for row in range(3)] == [0, 1, 2]


def test_a_manifest_is_all_of_its_splits(shardwave, tmp_path):
    source = saved(tmp_path / "m.jsonl", jsonl([{"text": "hi"}]))
    assert shardwave.json("show", source, "--row=0", "--split=all")["metas"] == {"text": "hi"}


def test_held_out_rows_of_a_manifest_are_not_in_train(shardwave, tmp_path):
    lines = ["Path;Split"]
    for row, split in enumerate(["test", "Train", "dev", "train ", "", "test"]):
        soundfile.write(tmp_path / f"{row}.wav", np.full(8, row / 8), 8000)
        np.save(tmp_path / f"{row}.npy", np.array([row]))
        lines.append(f"{row}.wav;{split}")
    source = saved(tmp_path / "m.csv", "\n".join(lines))
    shardwave("prepare", source, tmp_path / "out", "--files=number={row}.npy")
    for split, rows in {"train": [1, 3], "test": [0, 5], "dev": [2], "unassigned": [4]}.items():
        for data in ([source, "--files=number={row}.npy"], [tmp_path / "out"]):
            assert shardwave.json("inspect", *data)["splits"][split]["rows"] == len(rows)
            flags = [*data[1:], "--split", split]
            assert shardwave.array(data[0], len(rows) - 1, *flags)[0, 0] == rows[-1] / 8
            assert shardwave.array(data[0], len(rows) - 1, *flags, "--column=number") == [rows[-1]]
    for flag in ("--split=all", "--old-reading"):
        assert shardwave.array(source, 5, flag)[0, 0] == 5 / 8
    joined = shardwave.json("prepare", source, tmp_path / "joined", "--split=all", "--val-fraction=0.5")
    assert joined["splits"].keys() == {"train", "val"}
    assert sum(split["rows"] for split in joined["splits"].values()) == 6


@pytest.mark.parametrize("values", [[1, 2], ["train", "train"], list(range(300))])
def test_other_values_of_split_are_only_a_field(shardwave, tmp_path, values):
    source = saved(tmp_path / "m.jsonl", jsonl([{"text": "hi", "split": value} for value in values]))
    assert shardwave.json("show", source, "--row", len(values) - 1)["metas"]["split"] == values[-1]


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("Subset", ["train", "validation"]),
        ("Set", ["dev", "test"]),
        ("data_split", ["train", "holdout"]),
        ("split", ["tr", "cv", "tt"]),
    ],
)
def test_other_names_for_splits(shardwave, tmp_path, field, values):
    source = saved(tmp_path / "m.jsonl", jsonl([{"text": "hi", field: value} for value in values]))
    assert list(shardwave.json("inspect", source)["splits"]) == values


def test_nan_is_a_fault_only_among_splits(shardwave, tmp_path):
    def manifest(*values):
        return saved(
            tmp_path / "m.jsonl", jsonl([{"text": "hi", "set": value} for value in [*values, float("nan")]])
        )

    assert "m.jsonl:3 (row 2): 'set' is NaN" in shardwave.error("inspect", manifest("train", "test"))
    assert shardwave.json("inspect", manifest("live", "studio"))["splits"]["train"]["rows"] == 3
