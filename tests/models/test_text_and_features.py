"""Text encoders and feature models against their libraries."""

import numpy as np
import pytest
import small_models as models
import torch
import transformers
from stored_columns import column

FLOAT32 = ["--dtype", "float32"]


@pytest.mark.parametrize("clap_from", ["transformers", "laion"])
def test_t5_gives_the_tokens_and_clap_the_pooled_vector(shardwave, tmp_path, clap_from):
    source, _ = models.write_speech(tmp_path / "clips", [50] * 5)
    t5, clap = models.t5(), models.clap()
    if clap_from == "laion":
        second = models.save_as_laion(clap, tmp_path / "music.pt")
    else:
        second = models.saved(clap, tmp_path / "clap", models.tokenizer())
    encoders = [
        "--text-encoder",
        second,
        "--text-encoder",
        models.saved(t5, tmp_path / "t5", models.tokenizer()),
    ]
    result = shardwave.json("encode", source, tmp_path / "out", *encoders, "--text-tokens", 5, *FLOAT32)
    assert {name: form["shape"] for name, form in result["columns"].items()} == {
        "text_features": [5, 6],
        "text_features_c": [4],
    }
    tokens, pooled = (column(tmp_path / "out", name) for name in ("text_features", "text_features_c"))
    for row, text in enumerate(models.TEXTS):
        np.testing.assert_allclose(tokens[row], t5(**models.tokens_of([text], 5))[0][0], atol=1e-5)
        np.testing.assert_allclose(pooled[row], models.pooled_by(clap, [text], 5)[0], atol=1e-5)
    assert not np.allclose(pooled[0], pooled[3], atol=1e-3)


def test_a_text_encoder_without_its_tokenizer_is_refused(shardwave, tmp_path):
    source, _ = models.write_speech(tmp_path / "clips", [50])
    folder = models.saved(models.t5(), tmp_path / "t5")
    assert "has no tokenizer" in shardwave.error(
        "encode", source, tmp_path / "out", "--text-encoder", folder, status=2
    )


def test_hubert_has_the_librarys_frames_in_windows_and_tokens_are_their_nearest_centroids(
    shardwave, tmp_path
):
    convolutions = {"conv_dim": [4, 4], "conv_stride": [5, 4], "conv_kernel": [10, 8]}
    config = transformers.HubertConfig(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=8, **convolutions
    )
    model = models.lively(transformers.HubertModel(config))
    extractor = transformers.Wav2Vec2FeatureExtractor(sampling_rate=models.RATE)
    # A frame needs 45 samples, and a window has 1200 frames.
    source, clips = models.write_speech(tmp_path / "clips", [10, 333, 333, 24_030, 50_007])
    options = ["--feature-model", models.saved(model, tmp_path / "model", extractor), "--feature-layer", 1]
    options += ["--semantic", 7, "--columns", "features,semantic", *FLOAT32]
    assert shardwave.json("encode", source, tmp_path / "out", *options)["columns"]["semantic"]["rate"] == 40

    def frames_of(samples):
        inputs = extractor(samples.flatten().numpy(), sampling_rate=models.RATE, return_tensors="pt")
        return model(inputs.input_values, output_hidden_states=True).hidden_states[1][0]

    long = clips[4][0, 0]
    windows = [frames_of(long[:24_025]), frames_of(long[24_000:48_025]), frames_of(long[1299 * 20 :])[-99:]]
    expected = [
        frames_of(torch.nn.functional.pad(clips[0], (0, 35))),
        *map(frames_of, clips[1:4]),
        torch.cat(windows),
    ]
    centroids = np.load(tmp_path / "out/centroids.npy")
    stored = zip(
        column(tmp_path / "out", "features"), column(tmp_path / "out", "semantic"), expected, strict=True
    )
    for features, tokens, frames in stored:
        np.testing.assert_allclose(features, frames, atol=1e-4)
        distances = np.square(features[:, None].astype(float) - centroids).sum(2)
        np.testing.assert_array_equal(tokens, distances.argmin(1))
