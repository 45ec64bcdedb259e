"""Runs the Python that the README and the page on moving show."""

import json
import re
import tarfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

import shardwave

ROOT = Path(__file__).parents[2]
ROWS = 64


@pytest.fixture
def run_snippet(tmp_path, monkeypatch):
    """Runs a page's nth snippet among the files that it names, and gives its variables."""
    monkeypatch.chdir(tmp_path)
    Path("songs").mkdir()
    Path("shards").mkdir()
    rows = [{"path": f"songs/{row:02}.flac", "speaker": f"voice {row}"} for row in range(ROWS)]
    for number, row in enumerate(rows):
        soundfile.write(row["path"], np.full(24_000, number / 128), 16_000)
        Path("words.txt").write_text(f"words {number}")
        with tarfile.open(f"shards/train-{number % 4:06}.tar", "a") as tar:
            tar.add(row["path"], f"{number}.flac")
            tar.add("words.txt", f"{number}.txt")
    Path("train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def run(page, number):
        code = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[number]
        variables = {"shardwave": shardwave}
        exec(code.replace("/scratch/", f"{tmp_path}/"), variables)
        return variables

    return run


def test_the_readme_trains_for_an_epoch_and_saves_where_it_is(run_snippet, torch):
    assert run_snippet("README.md", 0)["batch"]["audio"].shape == (16, 2, 48_000)
    assert torch.load("last.pt", weights_only=True)["loader"]["step"] == ROWS // 16


@pytest.mark.usefixtures("torch")
def test_from_a_dataloader(run_snippet):
    names = run_snippet("docs/migrating.md", 0)
    assert list(names["speakers"]) == [f"voice {level * 128:.0f}" for level in names["audio"][:, 0, 0]]
    assert names["lengths"].tolist() == [16_000] * 16


def test_from_webdataset(run_snippet):
    batches = list(run_snippet("docs/migrating.md", 1)["loader"])
    pairs = [pair for batch in batches for pair in zip(batch["audio"][:, 0, 0], batch["text"], strict=True)]
    assert sorted(pairs) == [(row / 128, f"words {row}") for row in range(ROWS)]
