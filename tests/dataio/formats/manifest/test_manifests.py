"""How the rows of a manifest become audio and text."""

import numpy as np
import pytest
from manifest_files import RATE, jsonl, saved, split_of, write_noise


@pytest.fixture
def noise(tmp_path):
    return write_noise(tmp_path / "a.wav", seconds=2)


@pytest.mark.parametrize(
    ("row", "flags"),
    [
        ({"audio_filepath": "a.wav", "offset": 0.25, "duration": 0.5, "text": "hi"}, []),
        ({"path": "a.wav", "start": 0.25, "end": 0.75, "sentence": "hi"}, []),
        ({"File Name": "a.wav", "Offset (s)": "0.25", "DURATION": " 5e-1", "Caption": "hi"}, []),
        ({"audio": {"path": "a.wav"}, "start_s": 0.25, "dur": 0.5, "transcript": "hi"}, []),
        (
            {"x": "a.wav", "t0": 0.25, "dt": 0.5, "said": "hi", "path": "b.wav", "offset": 1, "text": "no"},
            ["--path-field=x", "--offset-field=t0", "--duration-field=dt", "--text-field=said"],
        ),
    ],
)
def test_fields_are_recognised_or_named(shardwave, tmp_path, noise, row, flags):
    manifest = saved(tmp_path / "m.jsonl", jsonl([row]))
    np.testing.assert_array_equal(shardwave.array(manifest, 0, *flags), noise[:, 2000:6000])
    shown = shardwave.json("show", manifest, "--row", 0, *flags)
    assert shown["columns"]["text"]["text"] == "hi"
    assert shown["metas"] == row


def test_none_turns_a_usual_field_off(shardwave, tmp_path, noise):
    manifest = saved(tmp_path / "m.csv", "wav,start,duration\na.wav,48000,1\n")
    assert "offsets are in seconds" in shardwave.error("inspect", manifest)
    np.testing.assert_array_equal(shardwave.array(manifest, 0, "--offset-field=none"), noise[:, :RATE])


def test_a_misspelt_field_gets_the_nearest_name(shardwave, tmp_path):
    manifest = saved(tmp_path / "m.jsonl", jsonl([{"location": "a.wav"}]))
    assert "'location'" in shardwave.error("inspect", manifest, "--path-field=locaton", status=2)


def test_paths_start_at_root_else_at_the_manifest_else_here(shardwave, tmp_path):
    clips = {
        name: write_noise(tmp_path / name / "clips/a.wav", seed=seed)
        for seed, name in enumerate(["root", "lists", "here"])
    }
    manifest = saved(tmp_path / "lists/m.jsonl", jsonl([{"path": "clips/a.wav"}]))

    def first_row(*flags):
        return shardwave.array(manifest, 0, *flags, cwd=tmp_path / "here")

    np.testing.assert_array_equal(first_row("--root", "../root"), clips["root"])
    np.testing.assert_array_equal(first_row(), clips["lists"])
    (tmp_path / "lists/clips/a.wav").unlink()
    np.testing.assert_array_equal(first_row(), clips["here"])
    assert "is not a folder" in shardwave.error("inspect", manifest, "--root", tmp_path / "no", status=2)


@pytest.mark.parametrize("written", ["été 1/Çà et là.WAV", "été 1\\Çà et là.WAV", "./été 1/Çà et là.WAV "])
def test_paths_as_people_write_them(shardwave, tmp_path, written):
    samples = write_noise(tmp_path / "été 1/Çà et là.WAV")
    manifest = saved(tmp_path / "Liste é.JSONL", jsonl([{"path": written}]))
    np.testing.assert_array_equal(shardwave.array(manifest, 0), samples)


def test_an_overlong_row_has_its_true_length_and_a_large_gap_is_reported(shardwave, tmp_path, noise):
    rows = [{"path": "a.wav", "offset": 1.5, "duration": seconds} for seconds in (0.52, 0.56, 20)]
    manifest = saved(tmp_path / "long.jsonl", jsonl(rows))
    assert "2 of 3 rows, first in " + f"{manifest}:2 (row 1)" in shardwave("inspect", manifest).stderr
    for row in range(3):
        np.testing.assert_array_equal(shardwave.array(manifest, row), noise[:, 12_000:])


def test_a_rounded_duration_means_the_whole_file(shardwave, tmp_path):
    samples = write_noise(tmp_path / "a.wav", seconds=1.004)
    manifest = saved(tmp_path / "m.jsonl", jsonl([{"path": "a.wav", "duration": 1.0}]))
    np.testing.assert_array_equal(shardwave.array(manifest, 0), samples)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"offset": 99, "duration": 10}, "a.wav, which lasts 2 s"),
        ({"offset": 2}, "lies outside"),
        ({"offset": -1}, "lies outside"),
        ({"offset": 1e300}, "lies outside"),
        ({"start": 1, "duration": 0}, "holds no audio"),
        ({"start": 1, "end": 0.5}, "holds no audio"),
        ({"duration": float("nan")}, "'duration' is NaN"),
        ({"offset": float("inf")}, "'offset' is infinite"),
        ({"duration": "soon"}, "'duration' is \"soon\""),
        ({"duration": "1,234"}, "decimals or thousands"),
        ({"path": "gone.wav"}, "gone.wav does not exist"),
        ({"path": None}, "has no 'path'"),
        ({"path": ["a.wav"]}, "not a path"),
        ({"path": "a\0.wav"}, "not a file name"),
        ({"path": "touch ran |"}, "shell command"),
        ({"path": "gs://bucket/a.wav"}, "URL"),
    ],
)
@pytest.mark.usefixtures("noise")
def test_a_bad_row_is_counted_and_named_and_spares_the_others(shardwave, tmp_path, fields, cause):
    rows = [{"path": "a.wav", "snr": float("nan")}, {"path": "a.wav", **fields}]
    manifest = saved(tmp_path / "m.jsonl", "\n" + jsonl(rows))
    audio = split_of(shardwave, manifest, cwd=tmp_path)["columns"]["audio"]
    assert (audio["unreadable_rows"], audio["seconds"]) == (1, 2)
    message = shardwave.error("show", manifest, "--row", 1, cwd=tmp_path)
    assert "m.jsonl:3 (row 1)" in message
    assert cause in message
    assert not (tmp_path / "ran").exists()


def test_a_manifest_that_names_no_audio_is_a_table(shardwave, tmp_path):
    manifest = saved(tmp_path / "m.csv", "ytid,caption,genre\nx,a song,\ny,,jazz\n")
    split = split_of(shardwave, manifest)
    assert list(split["columns"]) == ["text"]
    assert split["fields"] == {"ytid": {"filled": 2}, "caption": {"filled": 1}, "genre": {"filled": 1}}
    assert "genre: jazz" in shardwave("show", manifest, "--row", 1).stdout
    assert "--path-field" in shardwave.error("show", manifest, "--row=0", "--column=audio", status=2)
    assert "no field with paths" in shardwave.error("inspect", manifest, "--offset-field=genre", status=2)


def test_a_manifest_whose_audio_is_absent_is_a_table(shardwave, tmp_path):
    manifest = saved(tmp_path / "m.jsonl", jsonl([{"path": "a.wav", "text": "hi"}]))
    assert "--root" in shardwave("inspect", manifest).stderr
    assert "text: hi" in shardwave("show", manifest, "--row=0", "--column=text").stdout
    assert shardwave("index", manifest, check=False).returncode == 1
    shardwave("index", manifest, "--path-field=none")


def test_a_manifest_whose_files_are_all_bad_is_refused(shardwave, tmp_path):
    saved(tmp_path / "a.wav", "version https://git-lfs.github.com/spec/v1\n")
    manifest = saved(tmp_path / "m.jsonl", jsonl([{"path": "a.wav", "text": "hi"}]))
    assert "LFS" in shardwave.error("inspect", manifest)


def test_text_stays_text_in_a_terminal(shardwave, tmp_path):
    manifest = saved(tmp_path / "m.jsonl", jsonl([{"text": "\x1b[2J", "\x1b]0;": "\x9b"}]))
    for command in (["inspect"], ["show", "--row=0"], ["show", "--row=0", "--json"]):
        assert not {"\x1b", "\x9b"} & set(shardwave(*command, manifest).stdout)


def test_prepare_keeps_the_clips_and_their_fields(shardwave, tmp_path, noise):
    rows = [{"path": "a.wav", "offset": i / 2, "duration": 0.5, "text": f"part {i}"} for i in range(3)]
    manifest = saved(tmp_path / "m.jsonl", jsonl(rows))
    shardwave("prepare", manifest, tmp_path / "out", "--encoding=float32", "--val-fraction=0")
    np.testing.assert_array_equal(shardwave.array(tmp_path / "out", 2), noise[:, RATE:12_000])
    assert shardwave.json("show", tmp_path / "out", "--row=2")["metas"]["text"] == "part 2"


def test_accents_that_are_composed_otherwise_on_disk(shardwave, tmp_path):
    samples = write_noise(tmp_path / "here/e\u0301.wav")
    manifest = saved(tmp_path / "m.jsonl", jsonl([{"path": "\xe9.wav"}]))
    np.testing.assert_array_equal(shardwave.array(manifest, 0, cwd=tmp_path / "here"), samples)
    by_pattern = ["--path-field=none", "--files=audio=here/{path}"]
    np.testing.assert_array_equal(shardwave.array(manifest, 0, *by_pattern), samples)
