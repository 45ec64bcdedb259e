"""What all commands promise: help, exit status, one clear message, and users' text kept as text."""

import numpy as np
import pytest
import soundfile

COMMANDS = ["prepare", "stage", "index", "inspect", "show", "explain", "bench"]
RAMP = np.arange(16000, dtype=np.float32).reshape(-1, 2) / 32768


def invocation(command, source, tmp_path):
    required = {
        "prepare": [tmp_path / "out"],
        "stage": [tmp_path / "out"],
        "show": ["--row=0"],
        "explain": ["--steps=0", "--global-batch-size=1"],
    }
    return [command, source, *required.get(command, [])]


@pytest.fixture
def song(tmp_path):
    (tmp_path / "songs").mkdir()
    soundfile.write(tmp_path / "songs" / "ramp.wav", RAMP, 8000, "FLOAT")
    return tmp_path / "songs" / "ramp.wav"


@pytest.mark.parametrize("command", [*COMMANDS, "verify", "report", "completion"])
def test_help_has_an_example_and_json(shardwave, command):
    text = shardwave(command, "--help").stdout
    assert f"shardwave {command} " in text.split("Example")[1]
    assert "--json" in text
    assert shardwave("help", command).stdout == text


@pytest.mark.parametrize("command", [*COMMANDS, "verify"])
def test_a_missing_folder_gets_one_message(shardwave, tmp_path, command):
    message = shardwave.error(*invocation(command, tmp_path / "nowhere", tmp_path))
    assert message.endswith("nowhere: no such file or folder; check the path")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_that_is_not_audio_gets_one_message(shardwave, tmp_path, command):
    (tmp_path / "notes.wav").write_text("Remember to record this.\n")
    result = shardwave(*invocation(command, tmp_path / "notes.wav", tmp_path), check=False)
    assert result.returncode == 1
    (message,) = result.stderr.splitlines()
    assert "notes.wav (row 0)" in message
    assert "audio" in message


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["show", "--row=1"], "row 1"),
        (["show", "--row=-1"], "--row"),
        (["show"], "--row"),
        (["show", "--row=0", "--column=audoi"], "'audio'"),
        (["show", "--row=0", "--sample-rate=0"], "rate"),
        (["show", "--row=0", "--seconds=nan"], "seconds"),
        (["show", "--row=0", "-o", "clip.mp3"], ".wav"),
        (["inspect", "--split=trian"], "'train'"),
        (["inspect", "--dataset-key=x"], "does not apply"),
        (["inspect", "--jsno"], "--jsno"),
        (["inspect", "--stats-rows=5"], "--stats"),
        (["inspect", "--stats", "--columns=audoi"], "'audio'"),
        (["verify", "--ignore=leek"], "'leak'"),
        (["verify", "--codebook-size=audio=4"], "--deep"),
        (["verify", "--deep", "--codebook-size=audio=4"], "no column of tokens"),
        (["report"], "--output"),
        (["bench", "--batch-size=many"], "--batch-size"),
    ],
)
def test_bad_usage_exits_with_2(shardwave, song, arguments, named):
    assert named in shardwave.error(arguments[0], song, *arguments[1:], status=2)


def test_control_characters_in_a_name_do_not_reach_the_terminal(shardwave, song):
    song.rename(song.with_name("\x1b[2J\nred.wav"))
    (song.parent / "z\x1b]0;title\x07\u202e\u2067.wav").write_text("text")
    shown = shardwave("show", song.parent, "--row=0").stdout
    refused = shardwave.error("show", song.parent, "--row=1")
    assert "red.wav" in shown
    assert "title" in refused
    assert not {"\x1b", "\x07", "\u202e", "\u2067"} & set(shown + refused)
    assert shardwave.json("show", song.parent, "--row=0")["metas"]["path"] == "\x1b[2J\nred.wav"


def test_show_saves_a_crop_as_npy_and_wav(shardwave, song, tmp_path):
    crop = ["--offset=0.25", "--seconds=0.5"]
    np.testing.assert_array_equal(shardwave.array(song, 0, *crop), RAMP[2000:6000].T)
    shardwave("show", song, "--row=0", *crop, "-o", tmp_path / "crop.wav")
    samples, rate = soundfile.read(tmp_path / "crop.wav", dtype="float32")
    assert rate == 8000
    np.testing.assert_array_equal(samples, RAMP[2000:6000])


def test_show_writes_over_its_own_output_but_not_its_source(shardwave, song):
    before = song.read_bytes()
    soundfile.write(song.with_name("second.flac"), RAMP, 8000)
    for source, row in [(song, 0), (song.parent, 0), (song.parent, 1)]:
        assert "ramp.wav" in shardwave.error("show", source, "--row", row, "-o", song, status=2)
    assert song.read_bytes() == before
    for frames in (8, 16):
        shardwave("show", song.parent, "--row=0", "--seconds", frames / 8000, "-o", song.with_name("out.npy"))
        assert np.load(song.with_name("out.npy")).shape == (2, frames)


def test_bench_reports_the_crops_it_was_asked_for(shardwave, song, tmp_path):
    options = ["--seconds=0.5", "--sample-rate=16000", "--channels=1", "--batch-size=3", "--duration=0.05"]
    result = shardwave.json("bench", song, *options, "--cache-dir", tmp_path / "cache")
    assert (result["seconds"], result["sample_rate"], result["channels"]) == (0.5, 16000, 1)
    assert result["crops"] % 3 == 0
    assert result["crops_per_second"] == pytest.approx(result["crops"] / result["wall_s"])
    assert shardwave.json("cache", "status", tmp_path / "cache")["bytes"] > RAMP.nbytes
