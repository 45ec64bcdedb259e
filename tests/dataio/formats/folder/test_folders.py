"""Folders of audio as sources."""

import subprocess

import numpy as np
import pytest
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


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "AU", "FLAC", "OGG", "MP3", "NIST", "W64", "CAF", "VOC"])
def test_audio_without_a_suffix_is_a_row(shardwave, tmp_path, kind):
    soundfile.write(tmp_path / "clip", np.zeros(16_000), 16_000, format=kind)
    (tmp_path / "noise").write_bytes(np.random.default_rng(0).bytes(9000))
    (tmp_path / "notes").write_text("FORMAT: MAC and caff\n")
    assert listed(shardwave, tmp_path) == ["clip"]
    assert "left out" not in shardwave("inspect", tmp_path).stderr


def test_damaged_audio_without_a_suffix_is_an_unreadable_row(shardwave, tmp_path):
    write_tone(tmp_path / "a.wav")
    (tmp_path / "b").write_bytes((tmp_path / "a.wav").read_bytes()[:30])
    split = shardwave.json("inspect", tmp_path)["splits"]["train"]
    assert (split["rows"], split["columns"]["audio"]["unreadable_rows"]) == (2, 1)


@pytest.mark.parametrize("size", [0, 600])
def test_a_damaged_video_is_warned_of_until_it_is_repaired(shardwave, tmp_path, size):
    write_tone(tmp_path / "a.wav", frames=8000)
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", "a.wav", "b.mp4"], cwd=tmp_path, check=True)
    if "SHARDWAVE_FFMPEG:BOOL=OFF" in (shardwave.path.parents[1] / "CMakeCache.txt").read_text():
        pytest.skip("this build has no FFmpeg")
    whole = (tmp_path / "b.mp4").read_bytes()
    (tmp_path / "b.mp4").write_bytes(whole[:size])
    for _ in range(2):
        assert "left out a file in which no audio was found: b.mp4" in shardwave("inspect", tmp_path).stderr
    (tmp_path / "b.mp4").write_bytes(whole)
    assert listed(shardwave, tmp_path) == ["a.wav", "b.mp4"]


@pytest.mark.parametrize("encoding", ["hdf5", "memmap", "keep"])
def test_what_prepare_writes_inside_a_folder_is_not_listed(shardwave, tmp_path, encoding):
    write_tone(tmp_path / "a.wav")
    arguments = ("prepare", tmp_path, tmp_path / "out", "--encoding", encoding)
    shardwave(*arguments)
    write_tone(tmp_path / "out/sample.wav")
    assert listed(shardwave, tmp_path) == ["a.wav"]
    assert shardwave.json(*arguments)["was_up_to_date"]


def test_what_stage_writes_inside_a_folder_is_not_listed(shardwave, tmp_path):
    write_tone(tmp_path / "other/deep/b.wav")
    write_tone(tmp_path / "clips/copy/mine.wav")
    shardwave("stage", tmp_path / "other", tmp_path / "clips/copy")
    assert len(list((tmp_path / "clips").rglob("*.wav"))) == 2
    assert listed(shardwave, tmp_path / "clips") == ["copy/mine.wav"]


def test_a_folder_without_audio_says_so(shardwave, tmp_path):
    assert "holds no audio files" in shardwave.error("inspect", tmp_path)


def test_folders_nested_too_deeply_are_refused(shardwave, tmp_path):
    deepest = tmp_path.joinpath(*["d"] * 128)
    write_tone(deepest / "a.wav")
    assert listed(shardwave, tmp_path) == ["d/" * 128 + "a.wav"]
    (deepest / "d").mkdir()
    assert "more than 128 levels deep" in shardwave.error("inspect", tmp_path)


def test_links_that_multiply_are_refused(shardwave, tmp_path):
    write_tone(tmp_path / "30/a.wav")
    for level in range(30):
        (tmp_path / str(level)).mkdir()
        for name in "ab":
            (tmp_path / str(level) / name).symlink_to(f"../{level + 1}")
    assert "by more than 1000 ways" in shardwave.error("inspect", tmp_path / "0", timeout=60)
    assert listed(shardwave, tmp_path / "29") == ["a/a.wav", "b/a.wav"]


def test_a_time_unit_is_refused_where_there_are_no_times(shardwave, tmp_path):
    write_tone(tmp_path / "a.wav")
    assert "--time-unit does not apply" in shardwave.error("inspect", tmp_path, "--time-unit", "ms", status=2)
