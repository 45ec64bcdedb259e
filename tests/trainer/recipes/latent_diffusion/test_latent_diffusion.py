"""The latent-diffusion recipe as a user meets it: what it learns, accepts and refuses."""

import json
import shutil
import subprocess

import codec_reference as reference
import numpy as np
import pytest
import soundfile
import torch
from codec_runs import CONFIGS, SMALL, Run
from codec_runs import RATE as AUDIO_RATE
from latent_runs import (
    BRIEFLY,
    CHANNELS,
    CODEBOOKS,
    FRAMES,
    TIMING,
    TOKENS,
    VOCABULARY,
    LatentRun,
    arguments_for,
    memmaps,
    model_json,
    ragged,
    random_rows,
    settings,
)

pytestmark = pytest.mark.trainer


def small_run(shardwave, folder, config=None, rows=None, layout=memmaps):
    config = config or model_json(["tempo"], TIMING, ["semantic"])
    return LatentRun(
        shardwave, folder, arguments_for(folder, config, layout(folder / "data", rows or random_rows()))
    )


@pytest.mark.parametrize(
    ("objective", "samplers"), [("v", ["dpmpp-2m-sde", "dpmpp-2m", "ddim"]), ("rectified_flow", ["euler"])]
)
def test_overfitted_clips_are_sampled_back_from_their_tokens(shardwave, tmp_path, objective, samplers):
    clips = 4
    rng = np.random.default_rng(1)
    rows = {
        "vae": rng.normal(0, 2, (clips, 2 * TOKENS, CHANNELS)).astype(np.float32),
        "semantic": rng.integers(VOCABULARY, size=(clips, TOKENS, CODEBOOKS)).astype(np.uint16),
        "metas": [{}] * clips,
    }
    config = model_json(
        concat=["semantic"], objective=objective, training={"cfg_dropout_prob": 0.1}, depth=1, patch_size=2
    )
    run = small_run(shardwave, tmp_path, config, rows)
    run.train(
        *["data.frames=", "data.global_batch_size=16", "data.replacement=true", "train.steps=800"],
        *[
            "optimizer.lr=6e-3",
            "schedule.kind=cosine",
            "schedule.warmup=0.9",
            "run.log_every=100",
            "run.samples=0",
        ],
    )
    (loss,) = run.series("val/loss")
    assert loss < 0.3 * run.series("val/trivial_loss")[0]
    assert loss < 0.3 * run.series("val/shuffled_loss")[0]

    swapped = memmaps(tmp_path / "swapped", rows | {"semantic": np.roll(rows["semantic"], 1, axis=0)})
    assert loss < 0.3 * shardwave.json("eval", run.folder, f"data.source={swapped}")["metrics"]["loss"]

    for sampler in samplers:
        keys = [
            f"sample.sampler={sampler}",
            "sample.steps=20",
            "sample.sigma_min=0.05",
            "sample.guidance=1.2",
        ]
        lines = run.samples(clips, *keys)
        assert sorted(line["row"] for line in lines) == list(range(clips))
        for line in lines:
            clip = rows["vae"][line["row"]]
            assert np.mean((line["sample"] - clip) ** 2) < 0.05 * clip.var()


def test_masked_padding_changes_nothing(shardwave, tmp_path):
    """Patches of 3 frames end inside the padding."""
    config = model_json(["semantic"], TIMING, ["semantic"], training={"mask_padding": True}, patch_size=3)
    source = ragged(tmp_path / "data", random_rows())

    def losses(frames, *more):
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        run = LatentRun(shardwave, tmp_path, arguments_for(tmp_path, config, source))
        run.train(f"data.frames={frames}", "optimizer.lr=0.01", "optimizer.eps=1e-4", *more)
        return run.series("loss"), run.series("val/loss"), np.load(run.folder / "samples" / "1-sample.npy")

    snug, roomy = losses(FRAMES), losses(FRAMES + 12)
    for first, second in zip(snug, roomy, strict=True):
        np.testing.assert_allclose(first, second, rtol=1e-3, atol=1e-3)
    never = losses(FRAMES, "loss.mask_padding_dropout=1")[0]
    assert never == pytest.approx(losses(FRAMES, "loss.mask_padding=false")[0])
    assert never != pytest.approx(snug[0], rel=1e-2)


def test_a_model_json_sets_optimiser_schedule_and_samples(shardwave, tmp_path):
    inverse = {"inv_gamma": 2, "power": 1.5, "warmup": 0.5, "final_lr": 0.004}
    both = {
        "optimizer": {"type": "AdamW", "config": {"lr": 0.01, "betas": [0.8, 0.9]}},
        "scheduler": {"type": "InverseLR", "config": inverse},
    }
    demo = {"demo_every": 2, "demo_cfg_scales": [3, 6], "demo_cond": [{"prompt": "a bell", "tempo": 70}]}
    training = {"optimizer_configs": {"diffusion": both}, "demo": demo, "use_ema": False}
    run = small_run(shardwave, tmp_path, model_json(["tempo"], training=training)).train()
    rates = [(1 - 0.5 ** (i + 1)) * max(0.004, 0.01 * (1 + i / 2) ** -1.5) for i in range(4)]
    assert run.series("model/lr") == pytest.approx(rates)
    assert (len(run.series("val/loss")), run.series("val_ema/loss")) == (2, [])
    assert np.load(run.folder / "samples" / "0-sample-cfg3.npy").shape == (FRAMES, CHANNELS)
    resolved = json.loads((run.folder / "config.json").read_text())
    assert [resolved["optimizer"][key] for key in ("beta1", "beta2", "weight_decay")] == [0.8, 0.9, 0.01]
    assert resolved["sample"]["conditions"] == {"tempo": [70]}


@pytest.mark.parametrize(
    ("path", "value", "finding"),
    [
        ("model_type", "lm", "'model_type' is 'lm'"),
        ("model.conditioning.configs.0.type", "clap_audio", "configs.seconds_start.type' is 'clap_audio'"),
        ("model.diffusion.type", "adp_cfg_1d", "'adp_cfg_1d', which is not supported"),
        ("model.diffusion.config.transformer_type", "x-transformers", "'x-transformers', which is not"),
        ("model.diffusion.config.conformer", True, "'model.diffusion.config.conformer' is not a known key"),
        ("model.diffusion.config.global_cond_dim", 48, "is 48, but model.global_cond_ids gives 64"),
        ("model.diffusion.global_cond_ids", ["second_start"], "names 'second_start'"),
        ("model.diffusion.config.num_heads", 4, "model.num_heads is 4, and model.embed_dim is 64"),
        ("training.pre_encoded", False, "and data.codec is not set"),
    ],
)
def test_a_part_that_is_lacking_is_refused_by_name(shardwave, tmp_path, path, value, finding):
    config = part = model_json(["tempo"], TIMING, ["semantic"])
    *sections, key = path.split(".")
    for name in sections:
        part = part[int(name) if name.isdigit() else name]
    part[key] = value
    assert finding in small_run(shardwave, tmp_path, config).error()


SEMANTIC = "model.conditioners.semantic"


@pytest.mark.parametrize(
    ("layout", "setting", "findings"),
    [
        (memmaps, "model.io_channels=8", ["'vae' has 3 values in a frame", "model.io_channels is 8"]),
        (memmaps, f"{SEMANTIC}.codebooks=3", ["'semantic' has 2 values in a frame", "codebooks is 3"]),
        (memmaps, f"{SEMANTIC}.vocabulary=4", ["row 0", "holds the token 4", "vocabulary is 4"]),
        (memmaps, f"{SEMANTIC}.frame_rate=25", ["4 s in the column 'vae', but 0.16 s in 'semantic'"]),
        (memmaps, "data.frames=32", ["rows of 16 frames, but data.frames is 32"]),
        (memmaps, "model.frame_rate=", ["'seconds_start' needs seconds", "model.frame_rate"]),
        (ragged, "model.frame_rate=50", ["'vae' has 4 frames a second, but model.frame_rate is 50"]),
        (ragged, f"{SEMANTIC}.frame_rate=25", ["'semantic' has 1 frames a second", "frame_rate is 25"]),
        (memmaps, "sample.sampler=euler", ["does not suit model.diffusion_objective=v"]),
        (memmaps, "data.latent_column=audio", ["data.codec is not set"]),
    ],
)
def test_what_does_not_fit_is_refused_before_step_0(shardwave, tmp_path, layout, setting, findings):
    run = small_run(shardwave, tmp_path, layout=layout)
    message = run.error(setting)
    assert all(finding in message for finding in findings), message
    assert not (run.folder / "metrics.jsonl").exists()


@pytest.mark.parametrize(
    ("keys", "finding"),
    [
        (["sample.sampler=ddim", "sample.sigma_max=10"], "sample.sigma_max has no effect"),
        (["sample.sampler=ddim", "sample.rho=2"], "sample.rho has no effect"),
        (["model.diffusion_objective=rectified_flow", "sample.rho=2"], "sample.rho has no effect"),
        (["loss.mask_padding_dropout=0.5"], "loss.mask_padding_dropout has no effect"),
        (["loss.cfg_dropout_prob=0", "sample.guidance=1,3"], "sample.guidance needs a loss.cfg_dropout_prob"),
        (["loss.cfg_dropout_prob=0", "sample.guidance_rescale=0.5"], "sample.guidance_rescale needs"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(shardwave, tmp_path, keys, finding):
    assert finding in small_run(shardwave, tmp_path).error(*keys)


def test_with_no_condition_to_drop_there_is_no_guidance(shardwave, tmp_path):
    run = small_run(shardwave, tmp_path, model_json(overall=TIMING))
    assert "sample.guidance needs a condition that can be dropped" in run.error("sample.guidance=6")
    assert json.loads((run.train().folder / "config.json").read_text())["sample"]["guidance"] == [1]
    assert run.samples(1, "sample.sampler=ddim")[0]["sample"].shape == (FRAMES, CHANNELS)


def test_a_model_json_without_a_pretransform_takes_stored_latents(shardwave, tmp_path):
    config = model_json(["tempo"])
    del config["model"]["pretransform"], config["training"]["pre_encoded"]
    (line,) = small_run(shardwave, tmp_path, config).train().samples(1)
    np.testing.assert_array_equal(line["original"], random_rows()["vae"][line["row"]])


@pytest.mark.parametrize("fault", ["token", "field"])
def test_a_fault_that_only_a_batch_shows_names_its_row(shardwave, tmp_path, fault):
    rows = {name: np.concatenate([values] * 100) for name, values in random_rows().items()}
    if fault == "token":
        rows["semantic"][1, 2, 1] = 900
    else:
        rows["metas"][1] = {}
    result = shardwave(*small_run(shardwave, tmp_path, rows=rows).arguments, "data.shuffle=none", check=False)
    assert result.returncode == 1
    assert "row 1" in result.stderr
    assert {"token": "holds the token 900", "field": "'tempo' is missing"}[fault] in result.stderr


def test_a_field_moves_the_start_of_the_crop(shardwave, tmp_path):
    """A whole row that starts at 3 s of its recording is the same as asking for 3 s."""
    rows = random_rows()
    rows["metas"] = [metas | {"offset": 3} for metas in rows["metas"]]
    run = small_run(shardwave, tmp_path, rows=rows)
    run.train("model.conditioners.seconds_start.field=offset", "optimizer.lr=0.01")
    own, three, zero = (
        run.samples(1, f"sample.conditions.seconds_start={values}")[0]["sample"] for values in ["[]", 3, 0]
    )
    np.testing.assert_array_equal(own, three)
    assert not np.allclose(own, zero)


def test_samples_have_the_lengths_of_their_rows_in_bfloat16(shardwave, tmp_path):
    run = LatentRun(shardwave, tmp_path, settings(tmp_path, shardwave)).train("train.precision=bfloat16")
    assert np.isfinite(run.series("loss")).all()
    for line in run.samples(7):
        frames = min(12, random_rows()["metas"][line["row"]]["frames"])
        assert line["sample"].shape == line["original"].shape == (frames, CHANNELS)
        assert np.isfinite(line["sample"]).all()


def test_audio_goes_through_a_frozen_codec_and_comes_back_as_sound(shardwave, clips, tmp_path):
    codec = Run(shardwave, clips, tmp_path / "codec")
    codec.train("train.steps=1")
    config = model_json(["seconds_start"], TIMING, training={"pre_encoded": False, "mask_padding": True})
    config |= {"sample_rate": AUDIO_RATE, "sample_size": 600}
    config["model"]["pretransform"]["config"]["encoder"]["type"] = "dac"
    run = LatentRun(
        shardwave, tmp_path, [*arguments_for(tmp_path, config, clips), f"data.codec={codec.folder}"]
    )
    assert "has 8000 samples a second, but data.sample_rate is 4000" in run.error("data.sample_rate=4000")
    assert "has 3 latent channels, but model.io_channels is 4" in run.error("model.io_channels=4")
    run.train()
    assert not any("encoder" in name for name in run.tensors("model"))

    oracle = reference.Codec(SMALL["model"], 2)
    oracle.load_state_dict({key: torch.tensor(value) for key, value in codec.tensors("model").items()})
    for line in run.samples(13):
        clip, _ = soundfile.read(clips / f"{line['row']:02}.wav", dtype="float32")
        frames = -(-min(600, len(clip)) // 6)
        assert line["sample"].shape == (frames, CHANNELS)
        sound, rate = soundfile.read(line["sample.wav"], dtype="float32")
        assert (rate, sound.shape) == (AUDIO_RATE, (6 * frames, 2))
        if len(clip) < 600:
            continue
        start = round(line["start_s"] * AUDIO_RATE)
        draws = [reference.keyed_normal(0, "sample", "latent", line["number"], i) for i in range(300)]
        expected, _ = oracle(
            torch.tensor(clip[start : start + 600].T[None]),
            lambda _, d=draws: torch.tensor(d).view(1, -1, 3).mT,
        )
        sound, _ = soundfile.read(line["original.wav"], dtype="float32")
        np.testing.assert_allclose(sound.T, expected[0].detach(), atol=1e-4)

    stored = tmp_path / "stored"
    stored.mkdir()
    message = small_run(shardwave, stored).error(f"sample.codec={codec.folder}")
    assert "has 1333.33 frames a second, but the data has 4" in message


def test_a_codec_may_move_but_not_change(shardwave, clips, tmp_path):
    codec = Run(shardwave, clips, tmp_path / "codec")
    codec.train("train.steps=1")
    config = model_json(["seconds_start"])
    del config["model"]["pretransform"]
    arguments = [*arguments_for(tmp_path, config, clips), "data.frames=600", f"data.codec={codec.folder}"]
    run = LatentRun(shardwave, tmp_path, arguments).train("train.steps=1")
    moved = f"data.codec={shutil.copytree(codec.folder, tmp_path / 'moved', symlinks=True)}"

    codec.train("train.steps=2")
    assert "cannot resume: data.codec_identity was" in run.error("train.steps=2")
    assert "but data.codec_identity is" in shardwave.error("eval", run.folder, status=2)

    shutil.rmtree(codec.folder)
    assert "data.codec names" in run.error("train.steps=2")
    assert shardwave.json("eval", run.folder, moved)["metrics"]["loss"] > 0
    sample = ["sample", run.folder, moved, "-o", tmp_path / "out"]
    assert "sample.codec cannot be opened" in shardwave.error(
        *sample, f"sample.codec={codec.folder}", status=2
    )
    shardwave(*sample)
    assert (tmp_path / "out/0-sample.wav").exists()
    assert len(run.train("train.steps=2", moved).series("loss")) == 2


def test_the_tiny_config_runs(shardwave, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "vae.npy", rng.normal(0, 1.6, (20, 100, 16)).astype(np.float16))
    np.save(tmp_path / "semantic.npy", rng.integers(128, size=(20, 50)).astype(np.uint16))
    (tmp_path / "metas.jsonl").write_text("{}\n" * 20)
    rates = {"vae": 50, "semantic": 25}
    columns = {name: {"storage": "npy", "path": f"{name}.npy", "rate": rate} for name, rate in rates.items()}
    splits = {"train": {"metas": "metas.jsonl", "columns": columns}}
    source = tmp_path / "dataset.json"
    source.write_text(json.dumps({"format": "shardwave-dataset", "version": 1, "splits": splits}))
    run = LatentRun(shardwave, tmp_path, [CONFIGS / "latent-diffusion-tiny.yaml", f"data.source={source}"])
    run.train(*BRIEFLY, "train.steps=2")
    # A new network predicts nothing.
    assert run.series("loss") == pytest.approx([1, 1], rel=0.1)
    assert run.samples(1, "sample.sampler=ddim")[0]["sample"].shape == (80, 16)


def full_size(shardwave, folder):
    rng = np.random.default_rng(0)
    rows = {
        "vae": rng.normal(size=(8, 4, 64)).astype(np.float32),
        "semantic": rng.integers(4096, size=(8, 1, 1)).astype(np.uint16),
        "metas": [{}] * 8,
    }
    source = memmaps(folder / "data", rows)
    return LatentRun(shardwave, folder, [CONFIGS / "latent-diffusion.yaml", f"data.source={source}"])


@pytest.mark.usefixtures("roomy_disk")
def test_the_full_size_has_the_parameters_of_stable_audio(shardwave, tmp_path):
    def count(*more):
        report = shardwave.json(*full_size_run.arguments, "--dry-run", *more)
        return report["parameters"]["model"]

    full_size_run = full_size(shardwave, tmp_path)
    conditioners = 4097 * 768 + 2 * (128 + 258 * 768)
    as_published = ["model.input_concat_ids=[]", "model.cross_attention_cond_ids=semantic,seconds_start"]
    assert count(*as_published) == 1_056_828_544 + conditioners
    assert count() == 1_056_828_544 + 1_867_776 + conditioners


@pytest.mark.slow
def test_the_full_size_completes_a_step(shardwave, tmp_path):
    """Takes 17 GB of memory. The run is killed after its first step, which spares the disk a checkpoint."""
    run = full_size(shardwave, tmp_path)
    cheaply = [
        "data.global_batch_size=1",
        "ema.kind=none",
        "run.eval_batches=0",
        "run.samples=0",
        "run.log_every=1",
    ]
    command = [shardwave.path, *run.arguments, *cheaply]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("step 2" in line for line in process.stderr)
        finally:
            process.kill()
    assert 0.3 < run.series("loss")[0] < 3
    assert 0 < run.series("model/grad_norm")[0] < 100
