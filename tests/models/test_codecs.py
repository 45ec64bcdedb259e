"""Pretrained codecs against one pass of their libraries over each clip alone."""

import json

import diffusers
import numpy as np
import pytest
import safetensors.torch
import small_models as models
import torch
from built import HAS_TRAINER
from stored_columns import column

# Shorter than a frame, two that share a batch, and many chunks.
LENGTHS = [7, 240, 240, 131, 2999]
IN_CHUNKS = ["--chunk-seconds", 0.3]


def codes_by_dac(model, audio):
    return model.encode(torch.nn.functional.pad(audio, (0, -audio.shape[-1] % 10))).audio_codes


CODECS = {
    "mimi": (models.mimi, lambda m, x: m.encode(x).audio_codes, lambda m, c: m.decode(c).audio_values[0]),
    "encodec": (
        models.encodec,
        lambda m, x: m.encode(x, bandwidth=1.6).audio_codes[0],
        lambda m, c: m.decode(c[None], [None]).audio_values[0],
    ),
    "dac": (models.dac, codes_by_dac, lambda m, c: m.decode(audio_codes=c).audio_values),
}


@pytest.mark.parametrize("name", CODECS)
def test_codes_are_the_librarys_and_decode_as_there(shardwave, tmp_path, name):
    build, encode, decode = CODECS[name]
    model = build()
    # Decoding goes in chunks of 10 s.
    source, clips = models.write_speech(tmp_path / "clips", [*LENGTHS, 21 * models.RATE])
    folder = models.saved(model, tmp_path / "model")
    alone = {"SHARDWAVE_TRAINER": "/nowhere"}
    result = shardwave.json("encode", source, tmp_path / "out", "--codec", folder, *IN_CHUNKS, env=alone)
    assert result["columns"]["codec"]["rate"] == pytest.approx(models.RATE / (12 if name == "mimi" else 10))
    stored = column(tmp_path / "out", "codec")
    assert len(np.unique(stored[-1], axis=0)) > 10
    for codes, clip in zip(stored, clips, strict=True):
        expected = encode(model, clip)[0].T.numpy()
        assert codes.shape == expected.shape
        assert np.mean(codes != expected) < 0.002
    if HAS_TRAINER:
        rows = ["--source", tmp_path / "out", "--column", "codec", "--row", 5, "--codebooks", 2]
        shardwave("sample", folder, *rows, "-o", tmp_path / "heard.wav")
        models.assert_sound(
            tmp_path / "heard.wav", decode(model, torch.tensor(stored[5].astype(int).T[None, :2]))
        )


def assert_latents(shardwave, tmp_path, codec, autoencoder):
    source, clips = models.write_speech(tmp_path / "clips", LENGTHS, channels=2)
    options = ["--codec", codec, "--columns", "mean,std,vae", "--dtype", "float32", *IN_CHUNKS]
    shardwave("encode", source, tmp_path / "out", *options)
    means, deviations, draws = (column(tmp_path / "out", name) for name in ("mean", "std", "vae"))
    for row, clip in enumerate(clips):
        mean, deviation = models.posterior_of(autoencoder, clip, 8)
        np.testing.assert_allclose(means[row], mean[0].T, atol=1e-4)
        np.testing.assert_allclose(deviations[row], deviation[0].T, atol=1e-4)
    assert np.std((draws[-1] - means[-1]) / deviations[-1]) == pytest.approx(1, abs=0.1)
    return torch.tensor(means[-1].T[None])


def test_oobleck_in_a_pipeline_of_diffusers(shardwave, tmp_path):
    model = diffusers.AutoencoderOobleck(6, [2, 4], [1, 2], 4, 3, 2, models.RATE).requires_grad_(False)
    model.save_pretrained(tmp_path / "pipeline/vae")
    assert_latents(shardwave, tmp_path, tmp_path / "pipeline", model)


@pytest.mark.parametrize("layout", ["training checkpoint", "export"])
def test_oobleck_from_stable_audio_tools(shardwave, tmp_path, layout):
    config = models.oobleck_config(snake=layout == "export", tanh=layout != "export")
    model = models.stable_audio_autoencoder(config)
    document = {"sample_rate": models.RATE, "model": config}
    if layout == "export":
        file = tmp_path / "vae.safetensors"
        safetensors.torch.save_file(
            {f"pretransform.model.{k}": v for k, v in model.state_dict().items()}, file
        )
        source, _ = models.write_speech(tmp_path / "one", [9])
        refusal = shardwave.error("encode", source, tmp_path / "none", "--codec", file, status=2)
        assert "as vae.json or model_config.json" in refusal
        document["model"] = {"pretransform": {"config": config}}
        (tmp_path / "model_config.json").write_text(json.dumps(document))
    else:
        file = tmp_path / "last.ckpt"
        live = models.stable_audio_autoencoder(config, seed=1)
        weights = live.state_dict(prefix="autoencoder.") | model.state_dict(
            prefix="autoencoder_ema.ema_model."
        )
        torch.save({"state_dict": weights, "model_config": document}, file)
    latents = assert_latents(shardwave, tmp_path, file, model)
    if HAS_TRAINER:
        rows = ["--source", tmp_path / "out", "--column", "mean", "--row", 4]
        shardwave("sample", file, *rows, "-o", tmp_path / "heard.wav")
        models.assert_sound(tmp_path / "heard.wav", model.decode(latents)[0])


def test_a_repository_of_stable_audio_tools_opens_offline_and_by_its_links(shardwave, tmp_path):
    config = models.oobleck_config()
    repository = tmp_path / "hub/models--me--vae"
    snapshot = repository / "snapshots" / ("a" * 40)
    for folder in (snapshot, repository / "refs", repository / "blobs"):
        folder.mkdir(parents=True)
    (repository / "refs/main").write_text(snapshot.name)
    torch.save({"state_dict": models.stable_audio_autoencoder(config).state_dict()}, repository / "blobs/0")
    (snapshot / "model.ckpt").symlink_to("../../blobs/0")
    (snapshot / "model_config.json").write_text(json.dumps({"sample_rate": models.RATE, "model": config}))
    source, _ = models.write_speech(tmp_path / "clips", [100])
    offline = {"HF_HUB_CACHE": str(repository.parent), "HF_HUB_OFFLINE": "1"}
    shardwave("encode", source, tmp_path / "out", "--codec", "hf://me/vae", env=offline)
    assert f"from hf://me/vae@{snapshot.name}" in (tmp_path / "out/dataset.json").read_text()
    # The same weights, so there is nothing left to do.
    shardwave("encode", source, tmp_path / "out", "--codec", snapshot / "model.ckpt")


def test_what_would_give_wrong_codes_is_refused(shardwave, tmp_path):
    source, _ = models.write_speech(tmp_path / "clips", [100])

    def error(folder):
        return shardwave.error("encode", source, tmp_path / "out", "--codec", folder, status=2)

    assert "codes alone" in error(models.saved(models.encodec(normalize=True), tmp_path / "scaling"))
    file = models.saved(models.dac(), tmp_path / "cut") / "model.safetensors"
    weights = safetensors.torch.load_file(file)
    safetensors.torch.save_file({k: v for k, v in weights.items() if k != "decoder.conv1.bias"}, file)
    assert "lacks 1 tensors of a DacModel, such as 'decoder.conv1.bias'" in error(file.parent)


def test_code_that_comes_with_a_model_is_not_run(shardwave, tmp_path):
    source, _ = models.write_speech(tmp_path / "clips", [100])
    folder = models.saved(models.dac(), tmp_path / "model")
    for name in ("theirs.py", "torch.py", "json.py"):
        (folder / name).write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "theirs.Config", "AutoModel": "theirs.Model"}
    (folder / "config.json").write_text(json.dumps(config))
    shardwave("encode", source, tmp_path / "out", "--codec", ".", cwd=folder)
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "theirs"}))
    assert "'theirs', which is no codec" in shardwave.error(
        "encode", source, tmp_path / "o", "--codec", folder, status=2
    )
    assert not (tmp_path / "ran").exists()
