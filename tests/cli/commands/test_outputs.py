"""No command writes over a source, and only --force lets it replace a file that shardwave did not write."""

import json

import numpy as np
import pytest
import soundfile

COMMANDS = {
    "out.wav": ["show", "--row=0"],
    "out.npy": ["show", "--row=0"],
    "out.png": ["show", "--row=0"],
    "out.html": ["report"],
    "out.jsonl": ["verify"],
    "out.json": ["inspect", "--stats"],
}


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "clips").mkdir()
    for row in range(3):
        soundfile.write(tmp_path / f"clips/{row}.wav", np.random.default_rng(row).uniform(-1, 1, 4000), 8000)
        np.save(tmp_path / f"clips/{row}.npy", np.full((5, 2), row, np.float32))
    rows = [{"path": f"clips/{row}.wav"} for row in range(3)]
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tmp_path / "rows.jsonl"


def all_files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", COMMANDS)
def test_only_an_earlier_result_is_replaced_without_force(shardwave, manifest, tmp_path, name):
    file = tmp_path / name
    command = [*COMMANDS[name], manifest, "--files=latents=clips/{row}.npy", "-o", file]
    if name == "out.wav":
        soundfile.write(file, np.zeros(9), 8000, "FLOAT")
    elif name == "out.npy":
        np.save(file, np.zeros(9, np.float32))
    else:
        file.write_text("the user's own")
    before = file.read_bytes()
    assert "--force" in shardwave.error(*command, status=2)
    assert file.read_bytes() == before
    shardwave(*command, "--force")
    assert file.read_bytes() != before
    shardwave(*command)


def test_not_even_force_writes_over_a_source(shardwave, manifest, tmp_path):
    # A row that shardwave wrote itself is a source like any other.
    shardwave("show", manifest, "--row=0", "-o", tmp_path / "ours.wav")
    (tmp_path / "ours.wav").replace(tmp_path / "clips/1.wav")
    (tmp_path / "alias").symlink_to("clips")
    shardwave("prepare", manifest, tmp_path / "shards")
    before = all_files(tmp_path)
    for *command, file in [
        ("show", manifest, "--row=0", "clips/1.wav"),
        ("show", manifest, "--row=0", "alias/2.wav"),
        ("show", manifest, "--row=0", "--files=latents=clips/{row}.npy", "clips/2.npy"),
        ("show", "clips", "--row=0", "clips/1.wav"),
        ("show", "clips", "--row=0", "clips/new.wav"),
        ("show", "clips/0.wav", "--row=0", "clips/0.wav"),
        ("verify", manifest, "rows.jsonl"),
        ("report", manifest, "clips/0.wav"),
        ("report", "shards", "shards/dataset.json"),
        ("explain", "clips", "--batch-size=1", "--steps=0", "clips/batches"),
    ]:
        assert "source" in shardwave.error(
            *command, "-o", file, *["--force"] * (command[0] != "explain"), status=2, cwd=tmp_path
        )
    assert all_files(tmp_path) == before
