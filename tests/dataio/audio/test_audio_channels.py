"""The order of channels, and the rule in docs/audio.md by which they are mixed."""

import numpy as np
import pytest
from audio_tools import RATE, assert_close, decoded, encode_all, ffmpeg, music, require_ffmpeg, save
from built import package

HALF_POWER = 0.5**0.5


@pytest.mark.parametrize(
    ("inputs", "weights"),
    [
        (1, [[1], [1], [1]]),
        (2, [[1, 1]]),
        (2, [[1, 0], [0, 1], [1, 0], [0, 1], [1, 0]]),
        (3, [[1, 0, 1], [0, 1, 0]]),
        (4, [[1, 0, 1, 0], [0, 1, 0, 1]]),
        (5, [[1, 0, 0, 1, 0], [0, 1, 0, 0, 1], [0, 0, 1, 0, 0]]),
        (6, [[1] * 6]),
        (6, [[1, 0] * 3, [0, 1] * 3]),
        (10, [[1, 0] * 5, [0, 1] * 5]),
    ],
)
def test_mixing_without_a_stated_layout(shardwave, tmp_path, inputs, weights):
    samples = music(0.05, channels=inputs)
    mixed = decoded(shardwave, save(tmp_path / "a.wav", samples), "--channels", len(weights))
    assert_close(mixed, (weights / np.sum(weights, axis=1, keepdims=True)) @ samples, 1e-6)


def weights_of(shardwave, path, outputs, *arguments):
    """Of each of the file's channels in each output."""
    inputs = decoded(shardwave, path)
    mixed = decoded(shardwave, path, "--channels", outputs, *arguments)
    return np.linalg.lstsq(inputs.T.astype(float), mixed.T, rcond=None)[0].T


def scaled(weights):
    return weights / np.maximum(np.sum(weights, axis=1, keepdims=True), 1e-9)


def in_layout(folder, layout, channels, name, *options):
    tones = 0.3 * np.sin(2 * np.pi * (40 + 10 * np.arange(channels)[:, None]) * np.arange(24000) / 48000)
    (folder / "raw").write_bytes(tones.T.astype("<f4").tobytes())
    ffmpeg("-f", "f32le", "-ar", 48000, "-ch_layout", layout, "-i", folder / "raw", *options, folder / name)
    return folder / name


@pytest.mark.parametrize(
    ("layout", "channels", "names"),
    [
        ("2.1", 3, "a.wav a.flac a.aiff"),
        ("3.0", 3, "a.wav a.flac a.ogg a.opus"),
        ("3.1", 4, "a.wav a.flac a.aiff a.caf a.w64 a.wv a.ac3 flac.mka"),
        ("4.0", 4, "a.wav a.m4a"),
        ("quad", 4, "a.wav a.flac a.ogg"),
        ("5.1", 6, "a.wav a.flac a.ogg a.opus a.m4a a.webm a.aiff a.caf"),
        ("5.1(side)", 6, "a.wav a.flac a.ac3"),
        ("6.1", 7, "a.wav a.flac a.ogg"),
        ("7.1", 8, "a.wav a.flac a.opus a.caf"),
        ("7.1(wide)", 8, "a.wav"),
    ],
)
def test_a_stated_layout_is_mixed_as_ffmpeg_does_it(shardwave, tmp_path, layout, channels, names):
    require_ffmpeg(shardwave)
    (tmp_path / "each").write_bytes(np.eye(channels, dtype="<f4").tobytes())
    raw = ffmpeg("-f", "f32le", "-ch_layout", layout, "-i", tmp_path / "each", "-ac", 2, "-f", "f32le", "-")
    stereo = np.frombuffer(raw, "<f4").reshape(channels, 2).T
    for name in names.split():
        path = in_layout(tmp_path, layout, channels, name, *(("-c:a", "flac") if "mka" in name else ()))
        assert np.abs(weights_of(shardwave, path, 2) - scaled(stereo)).max() < 1e-4, name
    mono = scaled(stereo.sum(axis=0, keepdims=True))
    assert_close(weights_of(shardwave, tmp_path / "a.wav", 1), mono)


@pytest.mark.parametrize(
    ("layout", "weights"),
    [
        ("7.1", np.hstack([np.eye(6), np.eye(6)[:, 4:]])),
        ("quad", np.eye(6)[:, [0, 1, 4, 5]]),
        ("5.1", [[1, 0, HALF_POWER, 0, 0, 0], [0, 1, HALF_POWER, 0, 0, 0], *np.eye(6)[4:]]),
    ],
)
def test_one_layout_is_mixed_to_another(shardwave, tmp_path, layout, weights):
    path = in_layout(tmp_path, layout, len(weights[0]), "a.wav")
    assert_close(weights_of(shardwave, path, len(weights)), scaled(np.array(weights)))


def test_channels_that_are_said_to_have_no_layout(shardwave, tmp_path):
    flac = in_layout(tmp_path, "5.1", 6, "a.flac", "-metadata", "WAVEFORMATEXTENSIBLE_CHANNEL_MASK=0x0000")
    opus = in_layout(tmp_path, "5.1", 6, "a.opus", "-mapping_family", 255)
    ogg = in_layout(tmp_path, "5.1", 6, "a.oga", "-metadata", "waveformatextensible_channel_mask=0X0")
    for path in (flac, opus, ogg):
        assert_close(weights_of(shardwave, path, 1), np.full((1, 6), 1 / 6))


def test_channels_in_an_order_of_apples_come_in_wavs(shardwave, tmp_path):
    path = in_layout(tmp_path, "5.1", 6, "a.caf")
    stored = decoded(shardwave, path)
    content = bytearray(path.read_bytes())
    at = content.index(b"chan") + 12
    content[at : at + 4] = (124 << 16 | 6).to_bytes(4, "big")  # C L R Ls Rs LFE
    (tmp_path / "b.caf").write_bytes(content)
    assert_close(decoded(shardwave, tmp_path / "b.caf"), stored[[1, 2, 0, 5, 3, 4]], 0)


def pair(seconds, right):
    """Stereo whose right channel is `right(left, other, time)`."""
    left, other = music(seconds)
    return np.stack([left, right(left, other, np.arange(len(left)) / RATE)]).astype(np.float32)


@pytest.mark.parametrize(
    ("seconds", "right"),
    [
        (1, lambda left, other, time: -left),
        (0.01, lambda left, other, time: -left),
        (20, lambda left, other, time: -left),
        (1, lambda left, other, time: -0.85 * left + 0.03 * other),
        (2, lambda left, other, time: np.where(time < 1.3, -left, left)),
    ],
    ids=["exactly", "short", "long", "nearly", "mostly"],
)
def test_opposite_phase_is_not_mixed_to_mono(shardwave, tmp_path, seconds, right):
    samples = pair(seconds, right)
    path = save(tmp_path / "a.wav", samples, subtype="FLOAT")
    for more in ([], ["--seconds", 0.005], ["--sample-rate", 16000]):
        message = shardwave.error("show", path, "--row", 0, "--channels", 1, *more, "-o", tmp_path / "a.npy")
        assert "--select-channels" in message
        assert "a.wav" in message
    assert_close(decoded(shardwave, path), samples, 0)


@pytest.mark.parametrize(
    ("seconds", "right"),
    [
        (2, lambda left, other, time: other - left),
        (2, lambda left, other, time: 0 * left),
        (4, lambda left, other, time: np.where(time < 0.6, -left, left)),
        (20, lambda left, other, time: np.where(time < 0.6, -left, left)),
    ],
    ids=["wide", "one-sided", "a-moment", "a-moment-of-many"],
)
def test_ordinary_stereo_is_mixed_to_mono(shardwave, tmp_path, seconds, right):
    samples = pair(seconds, right)
    path = save(tmp_path / "a.wav", samples, subtype="FLOAT")
    mean = samples.mean(axis=0, keepdims=True)
    assert_close(decoded(shardwave, path, "--channels", 1), mean, 1e-7)
    assert_close(decoded(shardwave, path, "--channels", 1, "--seconds", 0.5), mean[:, : RATE // 2], 1e-7)


def test_the_loader_names_a_file_in_opposite_phase(tmp_path):
    sw = package()
    path = save(tmp_path / "a.wav", pair(1, lambda left, other, time: -left))
    with pytest.raises(sw.DataError, match=r"a\.wav.*select_channels=0"):
        next(iter(sw.Loader(path, batch_size=1, seconds=0.3, channels=1)))


@pytest.mark.parametrize("speed", [1, 1.1])
def test_the_loader_mixes_by_the_layout_at_any_speed(tmp_path, speed):
    sw = package()
    centre = in_layout(tmp_path, "3.1", 4, "a.wav", "-af", "pan=3.1|FC=FC")
    batch = next(iter(sw.Loader(centre, batch_size=1, seconds=0.3, channels=2, speeds=[speed])))
    left, right = np.asarray(batch["audio"])[0]
    assert left.std() > 0.05
    assert_close(left, right, 0)


def test_silence_is_mixed_to_mono(shardwave, tmp_path):
    path = save(tmp_path / "a.wav", np.zeros((2, RATE)))
    assert_close(decoded(shardwave, path, "--channels", 1), np.zeros((1, RATE)), 0)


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
