"""Arrays of samples are heard and measured as audio files are."""

import base64
import io
import re

import h5py
import numpy as np
import pytest
import soundfile

RATE = 16_000
PCM = np.random.default_rng(0).integers(-9000, 9000, (3, 2, RATE), np.int16)


def waveforms(folder, values, rate=RATE):
    with h5py.File(folder / "a.h5", "w") as file:
        file["data"] = values
        file.attrs["sample_rate"] = rate
    return folder / "a.h5"


@pytest.mark.parametrize(
    "values", [PCM, PCM.astype("i4") << 16, PCM / np.float32(32768)], ids=["i2", "i4", "f4"]
)
def test_show_explain_and_report_make_them_heard(shardwave, tmp_path, values):
    source = waveforms(tmp_path, values)
    crop = ["--row=1", "--offset=0.25", "--seconds=0.5"]
    assert "(2, 8000), 0.5 s at 16000 Hz" in shardwave("show", source, *crop, "-o", tmp_path / "a.wav").stdout
    heard, rate = soundfile.read(tmp_path / "a.wav")
    assert rate == RATE
    np.testing.assert_array_equal(heard.T * 32768, PCM[1, :, 4000:12_000])

    job = ["explain", source, "--batch-size=2", "--steps=0"]
    row = shardwave.json(*job, "-o", tmp_path / "out")["steps"][0]["rows"][1]
    clip = f"step-0/waveform-slot-1-row-{row}.wav"
    np.testing.assert_array_equal(soundfile.read(tmp_path / "out" / clip)[0].T * 32768, PCM[row])
    shardwave(*job, "--sample-rate=8000", "-o", tmp_path / "slow")
    assert soundfile.info(tmp_path / "slow" / clip).duration == 1

    shardwave("report", source, "-o", tmp_path / "a.html")
    players = re.findall(r'data:audio/wav;base64,([^"]*)', (tmp_path / "a.html").read_text())
    played = [soundfile.read(io.BytesIO(base64.b64decode(player)))[0] for player in players]
    np.testing.assert_allclose(np.array(played) * 32768, PCM.mean(axis=1), atol=1)


def test_levels_and_resampling_are_those_of_the_same_samples_in_files(shardwave, tmp_path):
    source = waveforms(tmp_path, PCM / np.float32(32768))
    (files := tmp_path / "files").mkdir()
    for row, samples in enumerate(PCM):
        soundfile.write(files / f"{row}.wav", samples.T, RATE)
    arrays, audio = (
        shardwave.json("inspect", path, "--stats")["splits"]["train"] for path in [source, files]
    )
    assert arrays["columns"]["waveform"]["stats"]["levels"] == audio["columns"]["audio"]["stats"]
    assert "LUFS" in shardwave("inspect", source, "--stats").stdout
    np.testing.assert_array_equal(
        *(shardwave.array(path, 2, "--sample-rate=8000") for path in [source, files])
    )


def test_a_seismogram_has_no_loudness_and_latents_no_sample_rate(shardwave, tmp_path):
    assert "LUFS" not in shardwave("inspect", waveforms(tmp_path, PCM / 2, rate=100), "--stats").stdout
    np.save(tmp_path / "vae.npy", np.ones((4, 2, 3)))
    for option in ["--sample-rate=8000", f"--output={tmp_path}/a.wav"]:
        assert "not audio" in shardwave.error("show", tmp_path / "vae.npy", "--row=0", option, status=2)
