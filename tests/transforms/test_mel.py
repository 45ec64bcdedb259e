"""Each preset against its own package, or against PyTorch's STFT with that package's settings."""

import numpy as np
import pytest
import torch
from lhotse import Fbank, FbankConfig
from recipe_inputs import RATE, each_once, unpadded, voice, write_clips
from transformers import WhisperFeatureExtractor
from transformers.audio_utils import mel_filter_bank

import shardwave
from shardwave import transforms as T

LENGTHS = [1100, 1279, 1280, 1281, 5000, 16_000, 23_456]


def clips_and_features(folder, mel, rate=RATE, lengths=LENGTHS, **options):
    clips = [voice(row, frames) for row, frames in enumerate(lengths)]
    clips[-1][:, 3000:9000] = 0
    slots = each_once(write_clips(folder, clips, rate), transforms=[mel], **options)
    return [(clip[0], slots[row]) for row, clip in enumerate(clips)]


def bank(fft_size, bands, rate, high_hz, scale="slaney"):
    norm = "slaney" if scale == "slaney" else None
    return torch.from_numpy(mel_filter_bank(fft_size // 2 + 1, bands, 0, high_hz, rate, norm, scale)).T


def spectrum(clip, fft_size, hop, window, **options):
    return torch.stft(
        torch.as_tensor(clip).double(),
        fft_size,
        hop,
        len(window),
        window.double(),
        return_complex=True,
        **options,
    )


def assert_matches(slot, expected, tolerance=2e-3):
    assert unpadded(slot, "mel").shape == expected.shape
    np.testing.assert_allclose(unpadded(slot, "mel"), expected, atol=tolerance)
    assert not slot["mel"][:, slot["mel_length"] :].any()


@pytest.mark.parametrize(("rate", "bands"), [(16_000, 80), (8000, 40), (22_050, 80), (48_000, 128)])
def test_kaldi_is_lhotses(tmp_path, rate, bands):
    fbank = Fbank(FbankConfig(sampling_rate=rate, num_filters=bands))
    for clip, slot in clips_and_features(tmp_path, T.Mel("kaldi", sample_rate=rate, bands=bands), rate):
        assert_matches(slot, fbank.extract(clip, rate).T, 5e-3)


@pytest.mark.parametrize("bands", [80, 128])
def test_whisper_is_that_of_transformers_with_its_padding(tmp_path, bands):
    extractor = WhisperFeatureExtractor(feature_size=bands)
    lengths = [480_000, 479_900, 479_500, *LENGTHS]
    for clip, slot in clips_and_features(tmp_path, T.Mel("whisper", bands=bands), lengths=lengths):
        expected = extractor(clip, sampling_rate=RATE, return_attention_mask=True, return_tensors="np")
        np.testing.assert_allclose(slot["mel"], expected["input_features"][0], atol=5e-4)
        assert slot["mel_length"] == expected["attention_mask"].sum()


def test_whisper_refuses_to_cut_a_longer_row(tmp_path):
    with pytest.raises(shardwave.DataError, match=r"\(row 0\): lasts 30.5 s.*max_seconds=30"):
        clips_and_features(tmp_path, T.Mel("whisper"), lengths=[488_000])


def test_nemo(tmp_path):
    for clip, slot in clips_and_features(tmp_path, T.Mel("nemo")):
        emphasised = np.append(clip[0], clip[1:] - 0.97 * clip[:-1].astype(np.float64))
        power = (
            spectrum(emphasised, 512, 160, torch.hann_window(400, periodic=False), pad_mode="constant").abs()
            ** 2
        )
        logs = torch.log(bank(512, 80, RATE, 8000) @ power + 2**-24)[:, : len(clip) // 160]
        assert_matches(slot, (logs - logs.mean(1, True)) / (logs.std(1, keepdim=True) + 1e-5))


@pytest.mark.parametrize(
    ("rate", "bands", "high_hz", "fft_size", "hop"),
    [(22_050, 80, 8000, 1024, 256), (24_000, 100, 12_000, 1024, 256), (24_000, 80, 8000, 1920, 480)],
)
def test_hifigan(tmp_path, rate, bands, high_hz, fft_size, hop):
    mel = T.Mel("hifigan", sample_rate=rate, bands=bands, fft_size=fft_size, window_size=fft_size, hop=hop)
    for clip, slot in clips_and_features(tmp_path, mel, rate):
        padded = np.pad(clip, (fft_size - hop) // 2, "reflect")
        power = spectrum(padded, fft_size, hop, torch.hann_window(fft_size), center=False).abs() ** 2
        assert_matches(
            slot, torch.log((bank(fft_size, bands, rate, high_hz) @ (power + 1e-9).sqrt()).clamp(1e-5))
        )


def test_vocos(tmp_path):
    for clip, slot in clips_and_features(tmp_path, T.Mel("vocos"), 24_000):
        magnitudes = spectrum(clip, 1024, 256, torch.hann_window(1024)).abs()
        assert_matches(slot, torch.log((bank(1024, 100, 24_000, 12_000, "htk") @ magnitudes).clamp(1e-5)))


@pytest.mark.parametrize("seed", range(12))
def test_any_switches_follow_pytorchs_stft(tmp_path, seed):
    rng = np.random.default_rng(seed)
    fft_size = int(rng.choice([128, 210, 400, 442, 882, 1000]))
    window_size, hop, power = (
        int(rng.integers(fft_size // 2, fft_size + 1)),
        int(rng.integers(20, 64)),
        int(rng.integers(1, 3)),
    )
    name, window = [
        ("hann", torch.hann_window(window_size)),
        ("hamming", torch.hamming_window(window_size, False)),
    ][seed % 2]
    edges, pad_mode = [("reflect", "reflect"), ("zeros", "constant")][seed // 2 % 2]
    mel = T.Mel(
        "vocos",
        sample_rate=RATE,
        bands=10,
        fft_size=fft_size,
        window_size=window_size,
        hop=hop,
        window=name,
        edges=edges,
        power=power,
        log="log10",
        log_offset=1e-4,
        normalize="mean",
    )
    for clip, slot in clips_and_features(tmp_path, mel):
        levels = spectrum(clip, fft_size, hop, window, pad_mode=pad_mode).abs() ** power
        logs = torch.log10(bank(fft_size, 10, RATE, 8000, "htk") @ levels + 1e-4)
        assert_matches(slot, logs - logs.mean(1, True))


def test_snipped_edges_and_no_logarithm(tmp_path):
    mel = T.Mel("vocos", sample_rate=RATE, edges="snip", log="none", log_floor=0)
    for clip, slot in clips_and_features(tmp_path, mel):
        assert_matches(
            slot,
            bank(1024, 100, RATE, 8000, "htk")
            @ spectrum(clip, 1024, 256, torch.hann_window(1024), center=False).abs(),
        )


@pytest.mark.parametrize("preset", ["kaldi", "whisper", "nemo", "hifigan", "vocos"])
def test_silence_and_clips_shorter_than_a_frame_give_finite_features(tmp_path, preset):
    source = write_clips(tmp_path, [voice(0, 1), voice(1, 2), voice(2, 170), np.zeros((1, 3000), np.float32)])
    slots = each_once(source, transforms=[T.Mel(preset)])
    assert len(slots) == 4
    assert all(np.isfinite(slot["mel"]).all() for slot in slots.values())
    assert np.ptp(unpadded(slots[3], "mel")[0]) == 0


def test_the_loader_takes_the_presets_rate_and_features_are_those_of_the_delivered_crop(tmp_path):
    source = write_clips(tmp_path, [voice(row, 50_000, channels=2) for row in range(4)], 44_100)
    loader = shardwave.Loader(source, batch_size=4, seconds=0.5, gain_db=(-6, 6), transforms=[T.Mel()])
    batch = loader.next()
    assert loader.sample_rate == RATE
    for audio, mel in zip(batch["audio"], batch["mel"], strict=True):
        np.testing.assert_allclose(mel, Fbank().extract(audio.mean(0), RATE).T, atol=5e-3)
    with pytest.raises(
        shardwave.UsageError, match="mel is for audio at 16000 Hz, but the loader's has 44100"
    ):
        shardwave.Loader(source, batch_size=4, sample_rate=44_100, transforms=[T.Mel()])


def test_layout_and_dtypes_hold_for_features(speech):
    plain = each_once(speech, transforms=[T.Mel()])
    for row, slot in each_once(
        speech, transforms=[T.Mel()], layout="time_first", dtypes={"mel": "float16"}
    ).items():
        np.testing.assert_array_equal(slot["mel"], plain[row]["mel"].T.astype(np.float16))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "wisper"}, "did you mean 'whisper'"),
        ({"n_mels": 64}, "mel has no setting 'n_mels'; call it 'bands'"),
        ({"bands": 0}, "in mel, bands cannot be 0"),
        ({"fft_size": 511}, "give an even number"),
        ({"fft_size": 256}, "does not fit an fft_size of 256"),
        ({"fft_size": 2 * 257}, "prime factor"),
        ({"high_hz": 9000}, "do not fit a rate of 16000"),
        ({"log_floor": 0}, "silence would have no logarithm"),
    ],
)
def test_wrong_settings_are_refused_at_once(settings, message):
    with pytest.raises(shardwave.UsageError, match=message):
        T.Mel(**settings)
