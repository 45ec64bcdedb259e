"""Each recipe trains on a GPU as it does on the CPU, and does not make the host wait."""

import shutil
from functools import partial

import numpy as np
import pytest
from every_recipe import RECIPES, metrics
from gpu_runs import STRATEGIES, WAITS, assert_same_curve, assert_waits_only_to_log
from live_runs import as_tasks_of_srun
from safetensors.numpy import load_file

pytestmark = pytest.mark.trainer


def usually(*cases):
    """The others of each recipe under each strategy are slow."""
    return [
        pytest.param(recipe, strategy, marks=[] if (recipe, strategy) in cases else [pytest.mark.slow])
        for recipe in RECIPES
        for strategy in STRATEGIES
    ]


@pytest.mark.parametrize("recipe", RECIPES)
def test_one_gpu_gives_the_losses_and_weights_of_the_cpu(gpus, on_cpu, tmp_path, recipe):
    command, expected = on_cpu(recipe)
    assert_waits_only_to_log(gpus(*command, "device=cuda", f"run.dir={tmp_path}", env=WAITS))
    assert_same_curve(tmp_path, expected, gpus.tolerance)
    weights = load_file(tmp_path / "last/model.safetensors")
    for name, values in load_file(expected / "last/model.safetensors").items():
        np.testing.assert_allclose(weights[name], values, rtol=0, atol=gpus.tolerance / 20, err_msg=name)


@pytest.mark.parametrize(
    ("recipe", "strategy"), usually(("codec", "ddp"), ("nar", "shard_grad_op"), ("MeanFlow", "full_shard"))
)
def test_two_gpus_do_too(gpus, on_cpu, tmp_path, recipe, strategy):
    gpus.need(2)
    command, expected = on_cpu(recipe)
    keys = [f"parallel.strategy={strategy}", "train.micro_batch_size=2"]
    keys += ["train.activation_checkpointing=true"] * (strategy == "full_shard")

    def task(env):
        return gpus(*command, *keys, "device=cuda", f"run.dir={tmp_path}", env=env | WAITS)

    leader, follower = as_tasks_of_srun(task, task)
    assert_waits_only_to_log(leader)
    assert_waits_only_to_log(follower)
    assert_same_curve(tmp_path, expected, gpus.tolerance)


def test_a_run_goes_on_across_devices(shardwave, gpus, on_cpu, tmp_path):
    command, expected = on_cpu("waveform-diffusion")
    folder = shutil.copytree(expected, tmp_path / "run", symlinks=True)
    shutil.rmtree(folder / "checkpoints/step-00000005")
    train = [*command, f"run.dir={folder}"]
    assert "resuming from step 3" in gpus(*train, "device=cuda").stderr
    assert_same_curve(folder, expected, gpus.tolerance)

    longer = shutil.copytree(expected, tmp_path / "longer", symlinks=True)
    shardwave(*command, f"run.dir={longer}", "train.steps=6")
    assert "resuming from step 5" in shardwave(*train, "train.steps=6").stderr
    assert_same_curve(folder, longer, gpus.tolerance)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize(
    "recipe", [pytest.param(name, marks=[] if name == "nar" else [pytest.mark.slow]) for name in RECIPES]
)
def test_sixteen_bits_stay_near_float32(gpus, on_cpu, tmp_path, recipe, precision):
    command, expected = on_cpu(recipe)
    keys = [f"train.precision={precision}", *["train.loss_scale=16"] * (precision == "float16")]
    assert_waits_only_to_log(gpus(*command, *keys, "device=cuda", f"run.dir={tmp_path}", env=WAITS))
    rounded, exact = (
        [line.get("raw_loss", line["loss"]) for line in metrics(folder) if "loss" in line]
        for folder in (tmp_path, expected)
    )
    assert rounded != exact
    assert rounded == pytest.approx(exact, rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [
        ["optimizer.kind=schedule_free", "schedule.kind=constant", "ema.kind=none"],
        ["ema.kind=posthoc", "ema.snapshot_every=3", "data.test_split=train"],
    ],
)
def test_the_other_optimizer_and_ema(shardwave, gpus, on_cpu, tmp_path, keys):
    train = partial(gpus, *on_cpu("waveform-diffusion")[0], *keys, env=WAITS)
    train(f"run.dir={tmp_path / 'cpu'}", "device=cpu")
    assert_waits_only_to_log(train(f"run.dir={tmp_path / 'gpu'}", "device=cuda"))
    assert_same_curve(tmp_path / "gpu", tmp_path / "cpu", gpus.tolerance)
