"""The recipe waveform-diffusion as its users meet it."""

import json

import generator_runs as runs
import h5py
import numpy as np
import pytest
import soundfile
import yaml
from codec_runs import CONFIGS, noisy_tones, write_clips
from waveform_runs import ROWS, SMALL, made_up, samples_in, settings, write_waveforms

pytestmark = pytest.mark.trainer

ONE_THREAD = ["train.threads=1", "data.threads=1"]


@pytest.fixture
def run(shardwave, tmp_path):
    return runs.GeneratorRun(shardwave, tmp_path / "run", settings(tmp_path, shardwave))


def test_overfitted_clips_come_back_and_shuffled_conditions_are_worse(run, shardwave, tmp_path):
    clips = made_up()[0][:4]
    conditions = np.array([[3, 0], [0, 3], [-3, 0], [0, -3]])
    source = write_waveforms(tmp_path / "few.h5", np.tile(clips, (8, 1, 1)), np.tile(conditions, (8, 1)))
    model = runs.keys("model", {"hidden_size": 48, "depth": 1})
    keys = [
        "data.global_batch_size=32",
        "loss.condition_dropout=0",
        "schedule.kind=cosine",
        "optimizer.eps=1e-8",
    ]
    run.train(
        f"data.source={source}",
        *model,
        *keys,
        "train.steps=700",
        "run.log_every=100",
        "optimizer.grad_clip=1",
        "run.eval_batches=8",
    )
    first, last = run.lines("val/mse")
    assert first["val/mse"] == pytest.approx(1, abs=0.1)  # A new model predicts no noise.
    assert last["val/mse"] < 0.2 * last["val/baseline_mse"]
    for sampler in ("ancestral", "ddim"):
        samples = samples_in(
            run.sample(4, f"sample.sampler={sampler}", "sample.respacing=", "sample.clip=true")
        )
        assert np.square(samples - clips).mean() < 0.02 * np.square(clips).mean()

    shuffled = write_waveforms(
        tmp_path / "mixed.h5", np.tile(clips, (8, 1, 1)), np.tile(conditions[::-1], (8, 1))
    )
    own, mixed = (
        shardwave.json("eval", run.folder, f"data.source={file}")["metrics"] for file in (source, shuffled)
    )
    assert mixed["mse"] > 5 * own["mse"]


def test_the_baseline_is_the_error_that_white_noise_allows(run, tmp_path):
    white = 0.5 * np.random.default_rng(1).standard_normal((64, 2, 1200))
    source = write_waveforms(tmp_path / "white.h5", white, np.zeros((64, 2)))
    keys = ["model.length=1200", "model.patch_size=100", "data.global_batch_size=64", "data.shuffle=none"]
    run.train(f"data.source={source}", *keys, "train.steps=1", "run.samples=0")
    steps = [runs.keyed_below(40, 0, "evaluate", 0, "step", item) for item in range(64)]
    signal = np.cumprod(1 - np.linspace(0.1 / 40, 20 / 40, 40))[steps]
    expected = np.mean(0.25 * signal / (0.25 * signal + 1 - signal))
    assert run.lines("val/mse")[0]["val/baseline_mse"] == pytest.approx(expected, rel=0.02)


def test_layouts_and_scales_give_the_same_run(shardwave, tmp_path):
    waveforms, conditions = made_up()
    waveforms[2] = 0
    arguments = settings(tmp_path, shardwave)
    losses = []
    for name, stored, keys in [
        ("plain", waveforms, []),
        (
            "last",
            1e-25 * waveforms.transpose(0, 2, 1).astype(float),
            ["data.channels_last=true", "data.dataset_key=a/b"],
        ),
    ]:
        source = write_waveforms(tmp_path / f"{name}.h5", stored, conditions, key="a/b" if keys else "data")
        run = runs.GeneratorRun(shardwave, tmp_path / name, arguments)
        run.train(f"data.source={source}", "data.normalize=std", "data.shuffle=none", *keys)
        losses.append([line["loss"] for line in run.lines("loss")])
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)


def test_the_tiny_config_takes_audio(shardwave, tmp_path):
    source = write_clips(tmp_path / "clips", [noisy_tones(seed, 3000 + 400 * seed) for seed in range(8)])
    arguments = [CONFIGS / "waveform-diffusion-tiny.yaml", f"data.source={source}", *ONE_THREAD]
    run = runs.GeneratorRun(shardwave, tmp_path / "run", arguments)
    run.train("train.steps=1", "run.eval_batches=1", "sample.respacing=2", "sample.wav_rate=4000")
    sound = soundfile.info(run.folder / "samples/1-sample.wav")
    assert (sound.samplerate, sound.channels, sound.frames) == (4000, 1, 4096)
    with h5py.File(run.folder / "samples/samples.h5") as stored:
        assert (stored["data"].shape, stored["data"].attrs["sample_rate"]) == ((2, 1, 4096), 8000)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (["model.length=15"], ["(2, 12)", "(2, 15)"]),
        (["model.in_channels=3"], ["(2, 12)", "(3, 12)"]),
        (["data.seconds=0.06"], ["(2, 6)", "(2, 12)"]),
        (["data.sample_rate=200"], ["(2, 24)", "(2, 12)"]),
        (["model.patch_size=5"], ["model.patch_size is 5", "12"]),
        (["model.num_heads=5"], ["model.num_heads is 5", "12"]),
        (["model.condition_slot_count=1"], ["names 2 fields", "is 1"]),
        (["data.condition_fields=dept"], ["'dept'", "depth"]),
        (["diffusion.diffusion_steps=20"], ["is 20", "at least 21"]),
        (["sample.respacing=ddim30"], ["sample.respacing", "30 of 40", "ddim20"]),
        (["model.length=15", "data.frames=15"], ["at most 12 frames", "model.length is 15"]),
        (["model.length=15", "data.seconds=0.15"], ["at most 12 frames", "model.length is 15"]),
        (["data.sample_rate=50", "data.seconds=0.24"], ["at most 6 frames", "model.length is 12"]),
        (["diffusion.sigma_small=true"], ["diffusion.sigma_small has no effect"]),
        (
            ["diffusion.use_kl=true", "diffusion.rescale_learned_sigmas=true"],
            ["learned_sigmas has no effect"],
        ),
        (["loss.condition_dropout=0", "sample.guidance=2"], ["sample.guidance", "loss.condition_dropout"]),
        (["sample.eta=1"], ["sample.sampler=ddim"]),
        (["sample.conditions=1"], ["has 1 values", "names 2"]),
        (["sample.guidance=2", "data.condition_fields=[]"], ["sample.guidance needs"]),
    ],
    ids=lambda value: value[0],
)
def test_what_does_not_fit_is_refused_before_the_first_step(run, keys, words):
    message = run.error(*keys)
    assert all(word in message for word in words), message
    assert not (run.folder / "metrics.jsonl").exists()


def test_audio_must_have_a_row_as_long_as_the_model(shardwave, tmp_path):
    source = write_clips(tmp_path / "clips", [noisy_tones(seed, 3000 + 100 * seed) for seed in range(8)])
    arguments = [CONFIGS / "waveform-diffusion-tiny.yaml", f"data.source={source}"]
    message = runs.GeneratorRun(shardwave, tmp_path / "run", arguments).error()
    assert "at most 3700 frames, but model.length is 4096" in message


def test_data_of_another_rate_is_refused_unless_it_is_converted(run, shardwave, tmp_path):
    waveforms, conditions = made_up()
    slower = f"data.source={write_waveforms(tmp_path / 'slower.h5', waveforms, conditions, rate=40)}"
    message = shardwave.error("eval", run.train("train.steps=1").folder, slower, status=2)
    assert "has 40 frames a second in the split 'train', but 100 in the training data" in message

    converting = runs.GeneratorRun(shardwave, tmp_path / "converting", settings(tmp_path, shardwave))
    converting.train("train.steps=1", "data.sample_rate=100", "data.seconds=0.12")
    assert shardwave.json("eval", converting.folder, slower)["metrics"]["mse"] > 0


def swag_config(folder, **sections):
    """In the layout of the SWaG trainer, with paths from its own folder."""
    folder.mkdir(exist_ok=True)
    write_waveforms(folder / "train.h5", made_up()[0].astype(np.float16), key="traces")
    config = {
        "data": {"train_h5": "train.h5", "dataset_key": "traces", "max_samples": ROWS - 4},
        "model": SMALL["model"] | {"condition_slot_count": 8, "learn_sigma": False},
        "diffusion": {"diffusion_steps": 50, "noise_schedule": "squaredcos_cap_v2", "sigma_small": True},
        "training": {
            "seed": 3,
            "global_batch_size": 4,
            "gradient_accumulation_steps": 2,
            "learning_rate": 1e-3,
            "weight_decay": 0.1,
            "epochs": 3,
            "num_workers": 0,
            "use_amp": False,
            "grad_clip_norm": 0.5,
            "ema_decay": 0.9,
            "resume_checkpoint": None,
        },
        "output": {"directory": "out", "checkpoint_every_epochs": 2},
    }
    (folder / "swag.yaml").write_text(
        yaml.safe_dump({name: keys | sections.get(name, {}) for name, keys in config.items()})
    )
    return folder / "swag.yaml"


def test_the_swag_trainers_yaml_runs_as_it_is(shardwave, tmp_path):
    shardwave("train", swag_config(tmp_path))
    run = runs.GeneratorRun(shardwave, tmp_path / "out", [])
    assert [line["step"] for line in run.lines("loss")] == [2, 4, 6]
    assert {"step-00000004", "step-00000006"} <= {
        folder.name for folder in (run.folder / "checkpoints").iterdir()
    }
    assert run.tensors()["c_embedder.mlp.0.weight"].shape == (12, 8)
    config = json.loads((run.folder / "config.json").read_text())
    expected = {
        "train": {"seed": 3, "micro_batch_size": 2, "precision": "float32"},
        "optimizer": {
            "lr": 1e-3,
            "weight_decay": 0.1,
            "grad_clip": 0.5,
            "beta1": 0.9,
            "beta2": 0.999,
            "eps": 1e-8,
        },
        "ema": {"kind": "fixed", "decay": 0.9},
        "diffusion": {"learn_sigma": False, "sigma_small": True},
    }
    assert {name: {key: config[name][key] for key in keys} for name, keys in expected.items()} == expected
    assert samples_in(run.sample(2)).shape == (2, 2, 12)

    resume = {"resume_checkpoint": "out/checkpoints/step-00000004"}
    shardwave("train", swag_config(tmp_path, training=resume, output={"directory": "again"}))
    np.testing.assert_equal(runs.GeneratorRun(shardwave, tmp_path / "again", []).tensors(), run.tensors())

    mixed = {"use_amp": None, "grad_clip_norm": None}
    shardwave("train", swag_config(tmp_path, training=mixed, output={"directory": "mixed"}))
    assert json.loads((tmp_path / "mixed/config.json").read_text())["train"]["precision"] == "float16"


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        (
            {"diffusion": {"learn_sigma": True}},
            "model.learn_sigma is false, but diffusion.learn_sigma is true",
        ),
        ({"model": {"hidden_sise": 8}}, "unknown key 'model.hidden_sise'"),
        ({"training": {"epochs": None}}, "training.epochs is not set"),
        ({"output": {"checkpoint_every_epochs": 0}}, "output.checkpoint_every_epochs cannot be 0"),
    ],
)
def test_faults_in_that_yaml_are_named(shardwave, tmp_path, sections, words):
    assert words in shardwave.error("train", swag_config(tmp_path, **sections), status=2)


def test_flags_that_others_overrule_in_that_yaml_are_accepted(shardwave, tmp_path):
    overruled = {"sigma_small": True, "use_kl": True, "rescale_learned_sigmas": True}
    file = swag_config(tmp_path, model={"learn_sigma": True}, diffusion=overruled)
    diffusion = shardwave.json("train", file, "--dry-run")["config"]["diffusion"]
    assert [diffusion[key] for key in overruled] == [False, True, False]


@pytest.fixture
def full_size(shardwave, tmp_path):
    source = write_waveforms(tmp_path / "quakes.h5", np.random.default_rng(0).uniform(-1, 1, (2, 3, 6000)))
    arguments = [CONFIGS / "waveform-diffusion.yaml", f"data.source={source}", *ONE_THREAD]
    return runs.GeneratorRun(shardwave, tmp_path / "run", arguments)


def test_the_full_size_has_its_parameter_count(full_size, shardwave):
    assert shardwave.json(*full_size.arguments, "--dry-run")["parameters"] == {"model": 32_496_828}


@pytest.mark.slow
def test_the_full_size_completes_a_step(full_size):
    full_size.train("data.global_batch_size=2", "train.steps=1", "run.eval_batches=0", "run.samples=0")
    assert full_size.lines("loss")[0]["mse"] == pytest.approx(1, abs=0.05)


def test_real_seismic_traces(corpus, shardwave, tmp_path):
    source = corpus / "hdf5/seisbench/dummydataset"
    run = runs.GeneratorRun(shardwave, tmp_path / "run", settings(tmp_path, shardwave))
    model = runs.keys(
        "model", {"in_channels": 3, "length": 1200, "patch_size": 8, "hidden_size": 48, "depth": 1}
    )
    data = runs.keys("data", {"val_split": "dev", "normalize": "std", "condition_fields": "source_magnitude"})
    run.train(f"data.source={source}", *model, *data, "train.steps=100")
    last = run.lines("val/mse")[-1]
    assert last["val/mse"] < last["val/baseline_mse"]
    assert np.isfinite(samples_in(run.folder / "samples")).all()
