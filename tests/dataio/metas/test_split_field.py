"""Metas whose rows name their split."""

import h5py
import numpy as np
import pytest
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
