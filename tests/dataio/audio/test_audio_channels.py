"""The order of channels, and the rule in docs/audio.md by which they are mixed."""

import numpy as np
import pytest
from audio_tools import assert_close, decoded, encode_all, music, require_ffmpeg, save

HALF_POWER = 0.5**0.5


@pytest.mark.parametrize(
    ("inputs", "weights"),
    [
        (1, [[1], [1], [1]]),
        (2, [[1, 1]]),
        (2, [[1, 0], [0, 1], [1, 0], [0, 1], [1, 0]]),
        (3, [[1, 0, HALF_POWER], [0, 1, HALF_POWER]]),
        (4, [[1, 0, HALF_POWER, 0], [0, 1, 0, HALF_POWER]]),
        (5, [[1, 0, 0, 1, 0], [0, 1, 0, 0, 1], [0, 0, 1, 0, 0]]),
        (6, [[1] * 6]),
        (6, [[1, 0, HALF_POWER, 0, HALF_POWER, 0], [0, 1, HALF_POWER, 0, 0, HALF_POWER]]),
        (7, [[1, 0, HALF_POWER, 0, 0.5, HALF_POWER, 0], [0, 1, HALF_POWER, 0, 0.5, 0, HALF_POWER]]),
        (10, [[1, 0] * 5, [0, 1] * 5]),
    ],
)
def test_mixing(shardwave, tmp_path, inputs, weights):
    samples = music(0.05, channels=inputs)
    mixed = decoded(shardwave, save(tmp_path / "a.wav", samples), "--channels", len(weights))
    assert_close(mixed, (weights / np.sum(weights, axis=1, keepdims=True)) @ samples, 1e-6)


@pytest.mark.parametrize(
    ("channels", "names"),
    [
        (3, ["a.ogg", "a.opus"]),
        (5, ["a.ogg"]),  # ffmpeg 5 muddles five and seven channels when it encodes Opus.
        (6, ["a.ogg", "a.opus", "a.flac"]),
        (7, ["a.ogg"]),
        (8, ["a.ogg", "a.opus"]),
        (6, ["a.m4a", "a.webm", "a.ac3"]),
    ],
)
def test_every_codec_gives_the_channels_in_wavs_order(shardwave, tmp_path, channels, names):
    if "a.m4a" in names:
        require_ffmpeg(shardwave)
    # Low enough for the channel of low-frequency effects.
    pitches_hz = 40 + 10 * np.arange(channels)
    tones = 0.3 * np.sin(2 * np.pi * pitches_hz[:, None] * np.arange(48000) / 48000)
    layout = {3: "3.0", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}[channels]
    relabel = f"-af channelmap=channel_layout={layout}"
    encode_all(save(tmp_path / "in.wav", tones, 48000), dict.fromkeys(names, relabel))
    for name in names:
        spectra = np.abs(np.fft.rfft(decoded(shardwave, tmp_path / name), 48000))
        assert list(spectra.argmax(axis=1)) == list(pitches_hz), name
