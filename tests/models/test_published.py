"""Models with their published weights, by their names on the hub. Without it they are skipped."""

import json

import huggingface_hub
import numpy as np
import pytest
import small_models as models
import torch
import transformers
from stored_columns import column


def on_hub(repo):
    try:
        folder = huggingface_hub.snapshot_download(
            repo, allow_patterns=["*.json", "*.model", "model.safetensors"]
        )
    except (OSError, huggingface_hub.errors.HfHubHTTPError) as error:
        pytest.skip(f"{repo} cannot be fetched: {error}")
    return f"hf://{repo}", folder


@pytest.fixture(autouse=True)
def _without_gradients():
    with torch.no_grad():
        yield


def test_mimi_in_chunks_gives_the_codes_of_one_pass_and_its_revision_is_recorded(shardwave, tmp_path):
    name, folder = on_hub("kyutai/mimi")
    source, clips = models.write_speech(tmp_path / "clips", [1000, 130_001], 24_000)
    shardwave("encode", source, tmp_path / "out", "--codec", name, "--codebooks", 8, "--chunk-seconds", 1)
    model = transformers.MimiModel.from_pretrained(folder)
    for codes, clip in zip(column(tmp_path / "out", "codec"), clips, strict=True):
        expected = model.encode(clip, num_quantizers=8).audio_codes[0].T.numpy()
        assert codes.shape == expected.shape
        assert np.mean(codes != expected) < 0.01
    described = json.loads((tmp_path / "out/dataset.json").read_text())["splits"]["train"]["columns"]["codec"]
    assert described["made_by"].endswith(f" from {name}@{folder.rpartition('/')[2]}")


def test_t5_and_wav2vec2_in_one_job(shardwave, tmp_path):
    (t5, t5_folder), (wav2vec2, folder) = on_hub("google-t5/t5-small"), on_hub("facebook/wav2vec2-base-960h")
    source, clips = models.write_speech(tmp_path / "clips", [5000, 16_123, 900], 16_000)
    shardwave(
        "encode",
        source,
        tmp_path / "out",
        "--text-encoder",
        t5,
        "--feature-model",
        wav2vec2,
        "--dtype=float32",
    )
    tokens = transformers.AutoTokenizer.from_pretrained(t5_folder)(
        models.TEXTS[:3], padding="max_length", max_length=77, return_tensors="pt"
    )
    expected = transformers.T5EncoderModel.from_pretrained(t5_folder)(**tokens).last_hidden_state
    np.testing.assert_allclose(column(tmp_path / "out", "text_features"), expected, atol=1e-4)
    model = transformers.Wav2Vec2Model.from_pretrained(folder)
    for features, clip in zip(column(tmp_path / "out", "features"), clips, strict=True):
        normalized = (clip[0] - clip.mean()) / (clip.var(correction=0) + 1e-7).sqrt()
        np.testing.assert_allclose(features, model(normalized).last_hidden_state[0], atol=2e-3)


def test_whispers_encoder_keeps_the_frames_of_the_clip(shardwave, tmp_path):
    name, folder = on_hub("openai/whisper-tiny")
    source, clips = models.write_speech(tmp_path / "clips", [16_001, 500_000], 16_000)
    shardwave("encode", source, tmp_path / "out", "--feature-model", name, "--dtype=float32")
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(folder)
    encoder = transformers.WhisperModel.from_pretrained(folder).encoder

    def frames_of(samples):
        return encoder(extractor(samples.numpy(), sampling_rate=16_000, return_tensors="pt").input_features)[
            0
        ][0]

    short, long = column(tmp_path / "out", "features")
    np.testing.assert_allclose(short, frames_of(clips[0][0, 0])[:51], atol=2e-3)
    expected = [frames_of(clips[1][0, 0, :480_000]), frames_of(clips[1][0, 0, 63 * 320 :])[-63:]]
    np.testing.assert_allclose(long, torch.cat(expected), atol=2e-3)
