"""Where the index lives, and when it is built again."""

import json
import os
import resource
import shutil
import signal
import subprocess

import numpy as np
import pytest
import soundfile

CLIPS = 200


@pytest.fixture(autouse=True)
def own(tmp_path, monkeypatch):
    """The user's own index folder."""
    monkeypatch.setenv("SHARDWAVE_INDEX_DIR", str(tmp_path / "own"))
    return tmp_path / "own"


@pytest.fixture
def data(tmp_path):
    folder = tmp_path / "data"
    (folder / "clips").mkdir(parents=True)
    for number in range(CLIPS):
        soundfile.write(folder / f"clips/{number:03}.wav", np.zeros(80), 8000)
    rows = [json.dumps({"path": f"clips/{number:03}.wav"}) + "\n" for number in range(CLIPS)]
    (folder / "m.jsonl").write_text("".join(rows))
    return folder


def unreadable(shardwave, *arguments):
    split = shardwave.json(*arguments)["splits"]["train"]
    assert split["rows"] == CLIPS
    return split["columns"]["audio"]["unreadable_rows"]


def spoil_unseen(file):
    """Its size and time stay, so it counts as unreadable only if it is scanned again."""
    before = file.stat()
    file.write_bytes(b"x" * before.st_size)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_killed_scan_goes_on_where_it_stopped(shardwave, data, own):
    shardwave("index", data / "m.jsonl")
    (journal,) = own.glob("*.journal")
    limit = journal.stat().st_size * 2 // 3
    journal.unlink()
    journal.with_suffix(".index").unlink()
    killed = subprocess.run(
        [shardwave.path, "index", data / "m.jsonl"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        cwd=data.parent,
        check=False,
    )
    assert killed.returncode in (-signal.SIGXFSZ, 1)
    # After its header, a journal has four words for each file, which are 0 until that is scanned.
    scanned = np.count_nonzero(np.fromfile(journal, np.uint64, 4 * CLIPS, offset=32)[::4])
    assert 0 < scanned < CLIPS
    for file in (data / "clips").iterdir():
        spoil_unseen(file)
    assert unreadable(shardwave, "index", data / "m.jsonl") == CLIPS - scanned


def test_an_edited_manifest_is_indexed_again_but_its_audio_is_not(shardwave, data):
    manifest = data / "m.jsonl"
    shardwave("index", manifest)
    spoil_unseen(data / "clips/000.wav")
    manifest.write_text("".join(reversed(manifest.read_text().splitlines(keepends=True))))
    assert unreadable(shardwave, "inspect", manifest) == 0
    assert shardwave.json("show", manifest, "--row=0")["metas"] == {"path": "clips/199.wav"}


@pytest.mark.parametrize("source", ["m.jsonl", "."])
def test_an_index_beside_the_source_serves_others_at_another_path(shardwave, data, own, source):
    shardwave("index", data / source, "--index-beside")
    assert sorted(entry.name for entry in data.iterdir()) == [".shardwave-index", "clips", "m.jsonl"]
    moved = data.rename(data.with_name("mounted elsewhere"))
    spoil_unseen(moved / "clips/000.wav")
    assert unreadable(shardwave, "inspect", moved / source) == 0
    assert shardwave.array(source, 1, cwd=moved).shape == (1, 80)
    assert not own.exists()


def test_the_shared_index_is_not_listed_as_data(shardwave, data):
    shardwave("index", data / "clips", "--index-beside")
    shutil.copy(data / "clips/000.wav", data / "clips/.shardwave-index")
    assert unreadable(shardwave, "inspect", data) == 0


def test_an_outdated_shared_index_is_left_alone_and_still_saves_scans(shardwave, data):
    def shared_files():
        return {file: file.read_bytes() for file in (data / ".shardwave-index").iterdir()}

    shardwave("index", data / "m.jsonl", "--index-beside")
    before = shared_files()
    spoil_unseen(data / "clips/000.wav")
    (data / "clips/001.wav").write_text("seen")
    assert unreadable(shardwave, "inspect", data / "m.jsonl") == 1
    assert shared_files() == before
    assert unreadable(shardwave, "index", data / "m.jsonl", "--index-beside") == 1
    assert shared_files() != before


def test_sharing_an_index_does_not_repeat_its_scans(shardwave, data):
    shardwave("index", data / "m.jsonl")
    spoil_unseen(data / "clips/000.wav")
    assert unreadable(shardwave, "index", data / "m.jsonl", "--index-beside") == 0


def test_beside_fails_where_it_cannot_write(shardwave, data):
    (data / ".shardwave-index").touch()
    assert ".shardwave-index" in shardwave.error("index", data / "m.jsonl", "--index-beside")
    assert unreadable(shardwave, "inspect", data / "m.jsonl") == 0


def test_index_repairs_damage_inside_an_index(shardwave, data, own):
    shardwave("index", data / "m.jsonl")
    intact = {file: file.read_bytes() for file in own.glob("*.index")}
    for file, content in intact.items():
        file.write_bytes(bytes([content[0] ^ 1]) + content[1:])
    shardwave("index", data / "m.jsonl")
    assert {file: file.read_bytes() for file in own.glob("*.index")} == intact
