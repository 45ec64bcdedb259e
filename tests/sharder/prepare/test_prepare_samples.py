"""`prepare` with its default encoding loses nothing that matters."""

import json
import subprocess

import numpy as np
import pytest
import soundfile
from prepared import contents, read_rows, write_clips

RATE = 16000


def noise(seed, peak, shape=(4000, 2)):
    samples = np.random.default_rng(seed).uniform(-1, 1, shape)
    return (samples * peak / np.abs(samples).max()).astype(np.float32)


def stored(shardwave, folder):
    """Each row by its path, once numpy and shardwave have agreed on it."""
    rows = {}
    for row, values in enumerate(read_rows(folder)):
        rows[values["metas"]["path"]] = values["audio"][0]
        np.testing.assert_array_equal(shardwave.array(folder, row), values["audio"][0])
    return rows


def assert_90_db_below_the_peak(actual, expected):
    assert np.abs(actual.astype("f8") - expected).max() <= np.abs(expected).max() * 10 ** (-90 / 20)


def audio_bytes(folder):
    return sum(file.stat().st_size for file in folder.glob("*.audio.shard"))


def test_lossless_rows_come_back_exactly(shardwave, tmp_path):
    (clips := tmp_path / "clips").mkdir()
    late = noise(0, 0.5, (70_000, 2))
    late[:60_000] = np.round(late[:60_000] * 32768) / 32768
    files = {
        "loud.wav": (noise(1, 2), "FLOAT"),
        "quiet.wav": (noise(2, 1e-4), "FLOAT"),
        "late.wav": (late, "FLOAT"),
        "full.wav": (np.array([1.0, -1.0, 0.0]), "FLOAT"),
        "24.wav": (noise(3, 0.9), "PCM_24"),
        "24.flac": (noise(4, 0.01), "PCM_24"),
        "16.flac": (noise(5, 0.01), "PCM_16"),
        "silent.wav": (np.zeros(100), "FLOAT"),
    }
    for name, (samples, subtype) in files.items():
        soundfile.write(clips / name, samples, RATE, subtype)
    assert shardwave.json("prepare", clips, tmp_path / "out")["clipped_samples"] == 0
    rows = stored(shardwave, tmp_path / "out")
    assert rows.keys() == files.keys()
    for name, samples in rows.items():
        np.testing.assert_array_equal(samples, soundfile.read(clips / name, dtype="f4", always_2d=True)[0].T)


def test_16_bit_rows_stay_in_the_first_version(shardwave, tmp_path):
    write_clips(tmp_path / "clips")
    shardwave("prepare", tmp_path / "clips", tmp_path / "auto")
    shardwave("prepare", tmp_path / "clips", tmp_path / "plain", "--encoding=pcm16")
    auto, plain = (contents(tmp_path / name) for name in ("auto", "plain"))
    description = json.loads(auto.pop("dataset.json"))
    assert (description["version"], description["splits"]) == (
        1,
        json.loads(plain.pop("dataset.json"))["splits"],
    )
    assert auto == plain


@pytest.mark.parametrize(
    "options",
    [["--sample-rate=22050"], ["--channels=1"], ["--loudness-lufs=-3"], ["--peak-db=0"], ["--peak-db=-80"]],
)
def test_changed_rows_are_never_clipped_and_keep_90_db(shardwave, tmp_path, options):
    (clips := tmp_path / "clips").mkdir()
    peaks = [*np.exp(np.random.default_rng(0).uniform(-9, 9, 8)), 1, 0.5, 32767.6 / 32768]
    for seed, peak in enumerate(peaks):
        soundfile.write(clips / f"{seed}.wav", noise(seed, peak, (9000, 2)), RATE, "FLOAT")
    shardwave("prepare", clips, tmp_path / "auto", *options)
    shardwave("prepare", clips, tmp_path / "floats", "--encoding=float32", *options)
    rows = stored(shardwave, tmp_path / "auto")
    for row in read_rows(tmp_path / "floats"):
        assert_90_db_below_the_peak(rows[row["metas"]["path"]], row["audio"][0])
    # A row that the option leaves as it is stays exact.
    assert audio_bytes(tmp_path / "auto") < 0.65 * audio_bytes(tmp_path / "floats")


def test_a_loud_mp3_takes_16_bits_without_clipping(shardwave, tmp_path):
    soundfile.write(tmp_path / "square.wav", 0.999 * np.sign(np.sin(np.arange(RATE) / 9)), RATE)
    subprocess.run(["ffmpeg", "-v", "error", "-i", "square.wav", "loud.mp3"], cwd=tmp_path, check=True)
    decoded = shardwave.array(tmp_path / "loud.mp3", 0)
    assert decoded.max() > 1.05
    shardwave("prepare", tmp_path / "loud.mp3", tmp_path / "out")
    assert_90_db_below_the_peak(stored(shardwave, tmp_path / "out")["loud.mp3"], decoded)
    assert audio_bytes(tmp_path / "out") < 2.1 * decoded.size


def test_the_peak_of_a_long_row_may_come_last(shardwave, tmp_path):
    samples = noise(0, 0.01, (17_000_000, 1))
    samples[-5] = 3
    soundfile.write(tmp_path / "long.wav", samples, RATE, "FLOAT")
    shardwave("prepare", tmp_path / "long.wav", tmp_path / "out", "--channels=2")
    assert_90_db_below_the_peak(next(read_rows(tmp_path / "out"))["audio"][0][1], samples[:, 0])


def test_scaled_rows_survive_appending_copying_and_staging(shardwave, tmp_path):
    clips = write_clips(tmp_path / "clips", 3)
    shardwave("prepare", tmp_path / "clips", out := tmp_path / "out", "--channels=1")
    for name, peak in (("loud.wav", 5), ("twice as loud.wav", 10)):
        soundfile.write(tmp_path / "clips" / name, noise(0, peak), RATE, "FLOAT")
    shardwave("prepare", tmp_path / "clips", out, "--channels=1", "--append")
    rows = stored(shardwave, out)
    assert len(rows) == len(clips) + 2
    assert_90_db_below_the_peak(rows["loud.wav"][0], noise(0, 5).mean(axis=1))
    shardwave("prepare", out, tmp_path / "again", "--dedupe")
    shardwave("prepare", out, tmp_path / "kept", "--encoding=keep")
    shardwave("stage", out, tmp_path / "staged", "--nodes=1", "--node-rank=0", "--shuffle-seed=1")
    for copy in ("again", "kept", "staged"):
        np.testing.assert_equal(stored(shardwave, tmp_path / copy), rows)


@pytest.mark.parametrize("encoding", ["auto", "pcm16", "float32", "flac", "keep", "hdf5", "memmap"])
@pytest.mark.parametrize("layout", ["3.1", None])
def test_a_row_keeps_its_loudspeakers_or_its_lack_of_them(shardwave, tmp_path, encoding, layout):
    samples = np.round(noise(0, 0.4, (2000, 4)) * 32768) / 32768
    soundfile.write(source := tmp_path / "array.wav", samples, RATE, "PCM_16")
    if layout:
        command = f"ffmpeg -v error -f f32le -ar {RATE} -ch_layout {layout} -i -".split()
        subprocess.run([*command, source := tmp_path / "surround.wav"], input=samples.tobytes(), check=True)
        left = (samples[:, 0] + samples[:, 2] * 0.5**0.5) / (1 + 0.5**0.5)
        np.testing.assert_allclose(shardwave.array(source, 0, "--channels=2")[0], left, atol=1e-6)
    shardwave("prepare", source, tmp_path / "out", "--encoding", encoding)
    for channels in ("--channels=1", "--channels=2"):
        np.testing.assert_array_equal(
            *(shardwave.array(data, 0, channels) for data in (source, tmp_path / "out"))
        )
