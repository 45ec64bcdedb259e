"""`prepare` on datasets that it made before folders had labels."""

import shutil
from pathlib import Path

import pytest
from labelled_folders import fill, metas_of

FILES = {"cat/a.wav": None, "dog/b.wav": None}
WARNING = "was prepared without the labels in its source, and stays so; to get them, name another folder"


@pytest.mark.parametrize("labels", [{}, {"cat/a.txt": "one", "dog/b.txt": "two"}], ids=["classes", "text"])
def test_it_goes_on_without_them_and_says_so(shardwave, tmp_path, labels):
    out = shutil.copytree(Path(__file__).with_name("prepared-without-labels"), tmp_path / "out")
    before = (out / "dataset.json").read_text()
    root = fill(tmp_path / "data", FILES | labels)
    assert WARNING in shardwave("prepare", root, out).stderr
    assert (out / "dataset.json").read_text() == before
    fill(root, {"dog/c.wav": None})
    assert "--append" in shardwave("prepare", root, out, check=False).stderr
    assert WARNING in shardwave("prepare", root, out, "--append").stderr
    assert metas_of(shardwave, out) == [{"path": path} for path in [*FILES, "dog/c.wav"]]

    for _ in range(2):
        assert WARNING not in shardwave("prepare", root, tmp_path / "new").stderr
    metas = metas_of(shardwave, tmp_path / "new")[0]
    assert (metas["label"], metas.get("text")) == ("cat", labels.get("cat/a.txt"))
