"""Folders of audio as sources."""

import numpy as np
import soundfile


def write_tone(file, frames=800, level=0.25):
    file.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(file, np.full(frames, level), 8000, format="WAV")


def listed(shardwave, folder):
    rows = shardwave.json("inspect", folder)["splits"]["train"]["rows"]
    return [shardwave.json("show", folder, "--row", row)["metas"]["path"] for row in range(rows)]


def test_rows_are_in_byte_order_of_their_paths(shardwave, tmp_path):
    names = ["b.wav", "B.WAV", "a/z.wav", "a.wav", "a b/é.wav", "10.wav", "9.wav", "no suffix"]
    for name in [*names, ".hidden.wav", "._b.wav", "__MACOSX/b.wav"]:
        write_tone(tmp_path / name)
    (tmp_path / "README").write_text("Recorded in the garden.\n")
    (tmp_path / "a" / "round").symlink_to(tmp_path)
    assert listed(shardwave, tmp_path) == sorted(names, key=str.encode)


def test_added_removed_and_rewritten_files_are_noticed(shardwave, tmp_path):
    write_tone(tmp_path / "deep/b.wav")
    assert listed(shardwave, tmp_path) == ["deep/b.wav"]
    write_tone(tmp_path / "deep/a.wav")
    assert listed(shardwave, tmp_path) == ["deep/a.wav", "deep/b.wav"]
    (tmp_path / "deep/a.wav").unlink()
    assert listed(shardwave, tmp_path) == ["deep/b.wav"]
    write_tone(tmp_path / "deep/b.wav", frames=5, level=0.5)
    assert shardwave.array(tmp_path, 0).tolist() == [[0.5] * 5]


def test_a_damaged_index_is_rebuilt_and_the_source_is_untouched(shardwave, tmp_path):
    write_tone(tmp_path / "clips/a.wav")
    env = {"SHARDWAVE_INDEX_DIR": str(tmp_path / "indexes")}
    before = shardwave.json("inspect", tmp_path / "clips", env=env)
    indexes = [file for file in (tmp_path / "indexes").rglob("*") if file.is_file() and file.stat().st_size]
    assert indexes
    for file in indexes:
        file.write_bytes(file.read_bytes()[:-9])
    assert shardwave.json("inspect", tmp_path / "clips", env=env) == before
    assert [file.name for file in (tmp_path / "clips").iterdir()] == ["a.wav"]


def test_a_folder_without_audio_says_so(shardwave, tmp_path):
    assert "holds no audio files" in shardwave.error("inspect", tmp_path)
