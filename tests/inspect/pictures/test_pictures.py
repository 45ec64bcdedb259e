"""`show -o FILE.png` against numpy."""

import h5py
import numpy as np
import soundfile
from small_datasets import levels_of, memmaps


def test_a_spectrogram_is_numpys(shardwave, tmp_path):
    rng = np.random.default_rng(0)
    time = np.arange(1024 * 64) / 16_000
    samples = np.stack([0.5 * np.sin(2 * np.pi * 900 * time**2), 0.01 * rng.normal(size=len(time))]).astype(
        "f4"
    )
    soundfile.write(tmp_path / "a.wav", samples.T, 16_000, "FLOAT")
    legend = shardwave("show", tmp_path / "a.wav", "--row=0", "-o", tmp_path / "a.png").stdout
    assert "4.096 s across, 0 to 8000 Hz" in legend
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, [(0, 0), (256, 256)]), 512, 1)[
        :, 32::64
    ]
    power = np.mean(np.abs(np.fft.rfft(frames * np.hanning(513)[:-1])) ** 2, 0)[:, :256].T
    expected = np.clip(1 + 10 * np.log10(power / power.max()) / 80, 0, 1) * 254
    np.testing.assert_allclose(levels_of(tmp_path / "a.png"), expected, atol=0.51)


def test_one_click_shows_in_a_long_waveform(shardwave, tmp_path):
    waves = np.zeros((1, 1, 1024 * 700), "f4")
    waves[0, 0, 700 * 300 + 133] = 1
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = waves
    shardwave("show", tmp_path / "a.h5", "--row=0", "-o", tmp_path / "a.png")
    assert np.flatnonzero(levels_of(tmp_path / "a.png").any(0)).tolist() == [300]


def test_a_heat_map_has_time_across_and_marks_nan(shardwave, tmp_path):
    latents = np.random.default_rng(1).normal(size=(1, 2048, 16)).astype("f2")
    latents[0, 100, 3] = np.nan
    memmaps(
        tmp_path,
        {"train": {"vae": latents, "turned": latents.transpose(0, 2, 1)}},
        {"turned": {"time_axis": 1}},
    )
    means = np.repeat(latents[0].astype("f8").reshape(1024, 2, 16).mean(1).T, 16, 0)
    dark, bright = np.nanpercentile(means, [1, 99])
    expected = np.nan_to_num(np.clip((means - dark) / (bright - dark), 0, 1) * 254, nan=255)
    for column, verb in [("vae", "Wrote"), ("turned", "Replaced")]:
        assert (
            verb
            in shardwave("show", tmp_path, "--row=0", "--column", column, "-o", tmp_path / "a.png").stdout
        )
        levels = levels_of(tmp_path / "a.png")
        np.testing.assert_allclose(levels, expected, atol=1)
        np.testing.assert_array_equal(levels == 255, np.isnan(means))
