"""From pretrained codecs and text encoders, through each recipe, to sound."""

import copy
import importlib
import json
import shutil
from pathlib import Path

import flow_runs
import latent_reference
import latent_runs
import nar_runs
import numpy as np
import pytest
import small_models as models
import torch
import transformers
from generator_runs import GeneratorRun

pytestmark = pytest.mark.trainer

OWN = Path(models.__file__).parent
NO_PYTHON = {"SHARDWAVE_PYTHON": "/nowhere"}


def test_sample_finds_the_codec_of_the_data_and_refuses_another(shardwave, tmp_path):
    source, _ = models.write_speech(tmp_path / "clips", [100, 130, 160])
    mimi = models.mimi()
    shardwave("encode", source, tmp_path / "codes", "--codec", models.saved(mimi, tmp_path / "mimi"))
    keys = [
        f"data.source={tmp_path / 'codes'}",
        "model.codebook_size=32",
        "model.codebooks=3",
        "data.global_batch_size=2",
    ]
    run = GeneratorRun(shardwave, tmp_path / "run", [nar_runs.small_config(tmp_path), *keys])
    assert shardwave(*run.arguments, env=NO_PYTHON).stderr.count("samples will be only .npy files") == 1
    shardwave("export", run.folder, "-o", tmp_path / "nar.safetensors", env=NO_PYTHON)
    shardwave("sample", tmp_path / "nar.safetensors", "-o", tmp_path / "heard")
    codes = torch.tensor(np.load(tmp_path / "heard/0-sample.npy").T[None])
    assert (codes.shape[1], np.load(tmp_path / "heard/0-original.npy").shape[1]) == (3, 4)
    models.assert_sound(tmp_path / "heard/0-sample.wav", mimi.decode(codes).audio_values[0])

    def sample(*more):
        return ["sample", run.folder, "-o", tmp_path / "again", *more]

    shutil.move(tmp_path / "mimi", tmp_path / "moved")
    models.saved(models.mimi(seed=1), tmp_path / "mimi")
    assert "but the data holds values of the codec" in shardwave.error(*sample(), status=2)
    shardwave(*sample("sample.codec="), env=NO_PYTHON)
    assert not list((tmp_path / "again").glob("*.wav"))
    shardwave(*sample(f"sample.codec={tmp_path / 'moved'}"))
    assert (tmp_path / "again/0-sample.wav").read_bytes() == (tmp_path / "heard/0-sample.wav").read_bytes()


def test_a_prompt_gives_the_sample_of_the_row_with_that_text_and_named_code_alone_is_run(shardwave, tmp_path):
    source, _ = models.write_speech(tmp_path / "clips", [32] * 5)
    t5 = models.saved(models.t5(), tmp_path / "t5", models.tokenizer())
    clap = models.saved(models.clap(), tmp_path / "clap", models.tokenizer())
    options = ["--text-encoder", t5, "--text-encoder", clap, "--text-tokens", 5, "--dtype", "float32"]
    options += ["--codec", "python:own:Framing", "--columns", "mean,std,text_features,text_features_c"]
    shardwave("encode", source, tmp_path / "data", *options, cwd=OWN)
    keys = [
        f"data.source={tmp_path / 'data'}",
        "model.latent_dim=4",
        "model.pooled_text_dim=4",
        "run.samples=0",
    ]
    run = flow_runs.FlowRun(shardwave, tmp_path / "run", *keys, "train.steps=20").train(env=NO_PYTHON)
    (of_row,) = run.latents(1, "sample.codec=")

    def prompt(text, *more):
        log = {"OWN_LOG": str(tmp_path / "log")}
        arguments = [
            "sample",
            run.folder,
            "--weights=live",
            "--prompt",
            text,
            "-o",
            tmp_path / "heard",
            *more,
        ]
        return shardwave(*arguments, cwd=OWN, env=log, check=False).stderr

    assert "if you trust it, add sample.codec=python:own:Framing to the command" in prompt("wind")
    assert not (tmp_path / "log").exists()
    assert "shardwave:" not in prompt(models.TEXTS[0], "sample.codec=python:own:Vocoder")
    np.testing.assert_allclose(np.load(tmp_path / "heard/0-sample.npy"), of_row, atol=1e-5)
    models.assert_sound(tmp_path / "heard/0-sample.wav", torch.tensor(of_row).reshape(1, -1) / 4)
    assert "shardwave:" not in prompt("wind", "sample.codec=")
    assert np.abs(np.load(tmp_path / "heard/0-sample.npy") - of_row).max() > 1e-4
    refusal = prompt("wind", "sample.codec=", "sample.text_encoder=python:own:Lengths")
    assert "but the model was trained on features of the text encoder" in refusal


def test_code_that_a_run_was_given_is_not_run_from_its_checkpoint(shardwave, tmp_path):
    rows = flow_runs.random_rows([8] * 6)
    for row in rows:
        row.update(mean=np.resize(row["mean"], (8, 4)), std=np.resize(row["std"], (8, 4)))
    keys = [
        *flow_runs.stored(tmp_path / "data", rows),
        "model.latent_dim=4",
        "sample.codec=python:own:Vocoder",
    ]
    run = flow_runs.FlowRun(shardwave, tmp_path / "run", *keys, "sample.text_encoder=python:own:Lengths")
    run.train(cwd=OWN)
    assert (run.folder / "samples/0-sample.wav").exists()
    sample = ["sample", run.folder, "--prompt", "rain", "-o", tmp_path / "heard"]
    assert "python:own:Vocoder: sample.codec cannot be opened: is code" in shardwave.error(
        *sample, cwd=OWN, status=2
    )
    sample.append("--codec=python:own:Vocoder")
    assert "python:own:Lengths: is code" in shardwave.error(*sample, cwd=OWN, status=2)
    shardwave(*sample, "sample.text_encoder=python:own:Lengths", cwd=OWN)
    assert (tmp_path / "heard/0-sample.wav").exists()


def test_a_model_json_with_t5_clap_and_oobleck_samples_a_prompt_as_its_package_does(
    shardwave, tmp_path, monkeypatch
):
    t5, clap = models.t5(512), models.clap(512)
    autoencoder = models.stable_audio_autoencoder(models.oobleck_config())
    torch.save({"state_dict": autoencoder.state_dict()}, tmp_path / "vae.ckpt")
    (tmp_path / "clap").mkdir()
    config = latent_runs.model_json(["seconds_total"], ["seconds_total"], objective="rectified_flow")
    config |= {"sample_rate": models.RATE, "sample_size": 96, "audio_channels": 2}
    demos = [{"prompt": "wind", "style": "a bell", "seconds_total": 3}]
    config["training"] |= {"pre_encoded": False, "use_ema": False, "demo": {"demo_cond": demos}}
    config["model"]["pretransform"]["config"] = models.oobleck_config()
    config["model"]["diffusion"]["cross_attention_cond_ids"].insert(0, "prompt")
    config["model"]["conditioning"]["default_keys"] = {"prompt": "text", "style": "text"}
    conditioners = config["model"]["conditioning"]["configs"]
    conditioners.append(
        {"id": "prompt", "type": "t5", "config": {"t5_model_name": "t5-small", "max_length": 6}}
    )

    # The package's own T5 conditioner, on our small encoder. Its CLAP one needs laion_clap.
    half_proof = copy.deepcopy(t5)
    half_proof.to = lambda *_: half_proof
    library = importlib.import_module(transformers.__name__)
    monkeypatch.setattr(library.T5EncoderModel, "from_pretrained", lambda _: half_proof)
    monkeypatch.setattr(library.AutoTokenizer, "from_pretrained", lambda _: models.tokenizer())
    config["model"]["diffusion"]["global_cond_ids"].append("style")
    config["model"]["diffusion"]["config"]["global_cond_dim"] = 64
    model = latent_reference.disturbed(config).requires_grad_(False)
    monkeypatch.undo()
    style = model.conditioner.conditioners["style"] = torch.nn.Module()
    style.proj_out = torch.nn.Linear(512, 32).requires_grad_(False)
    style.forward = lambda texts, _: (style.proj_out(models.pooled_by(clap, texts, 77))[:, None], None)
    checkpoint = models.save_as_laion(clap, tmp_path / "clap/music.pt")
    conditioners.append({"id": "style", "type": "clap_text", "config": {"clap_ckpt_path": str(checkpoint)}})
    torch.save({"state_dict": model.state_dict()}, tmp_path / "model.ckpt")

    source, _ = models.write_speech(tmp_path / "clips", [96, 120, 200], channels=2)
    keys = [f"train.init_from={tmp_path / 'model.ckpt'}", f"pretransform_ckpt_path={tmp_path / 'vae.ckpt'}"]
    keys += [f"model.conditioners.prompt.encoder={models.saved(t5, tmp_path / 't5', models.tokenizer())}"]
    keys += ["optimizer.lr=0", "train.steps=1", "sample.guidance=1"]
    run = latent_runs.LatentRun(
        shardwave, tmp_path, [*latent_runs.arguments_for(tmp_path, config, source), *keys]
    )
    both = source.with_name("both.jsonl")
    both.write_text(source.read_text().replace('"text"', '"prompt": "other", "text"'))
    assert "choose one in model.conditioners.prompt.field" in run.error(f"data.source={both}")
    moments = run.train().tensors("model-optimizer")
    assert all(
        moments[f"conditioner.conditioners.{id}.proj_out.weight.exp_avg"].any() for id in ("prompt", "style")
    )
    (tmp_path / "model.json").unlink()
    moved = (tmp_path / "vae.ckpt").rename(tmp_path / "moved.ckpt")
    (line,) = run.samples(1, "--prompt", "a dog barks", f"pretransform_ckpt_path={moved}")

    x = latent_reference.Draws(0, "sample").normal("start", 0, (12, 3))
    for time in (1, 0.5):
        x = x - 0.5 * latent_reference.predict(model, x, time, {"text": "a dog barks", "seconds_total": 1})
    np.testing.assert_allclose(line["sample"], 2 * x, atol=1e-4)
    models.assert_sound(line["sample.wav"], autoencoder.decode(2 * x.T[None])[0])
    assert (
        json.loads((run.folder / "config.json").read_text())["model"]["conditioners"]["style"]["encoder_dim"]
        == 512
    )
