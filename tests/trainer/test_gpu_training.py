"""Each recipe trains on a GPU as it does on the CPU, and does not make the host wait."""

import re
import shutil
from functools import partial

import numpy as np
import pytest
from live_runs import as_tasks_of_srun
from safetensors.numpy import load_file
from test_every_recipe import COMMON, RECIPES, metrics

pytestmark = pytest.mark.trainer

STRATEGIES = ["ddp", "shard_grad_op", "full_shard"]
SCHEDULE = ["train.steps=5", "run.log_every=3", "run.checkpoint_every=3", "run.samples=1"]
WAITS = {"SHARDWAVE_GPU_WAITS": "1"}


@pytest.fixture(scope="module")
def on_cpu(shardwave, tmp_path_factory):
    """Gives a recipe's command, and the folder in which that ran on the CPU."""
    runs = {}

    def run_of(recipe):
        if recipe not in runs:
            folder = tmp_path_factory.mktemp("cpu")
            command = ["train", *RECIPES[recipe](folder, shardwave), *COMMON, *SCHEDULE]
            shardwave(*command, f"run.dir={folder / 'run'}")
            runs[recipe] = command, folder / "run"
        return runs[recipe]

    return run_of


def assert_same_curve(folder, expected, tolerance):
    for line, expected_line in zip(metrics(folder), metrics(expected), strict=True):
        assert line == pytest.approx(expected_line, rel=tolerance, abs=1e-6)


def assert_waits_only_to_log(result):
    """Step 1 warms up, and steps 3 and 5 log."""
    _, *steps = re.split(r"waits in step \d+:\n", result.stderr)
    waits = [step.count("called a synchronizing") for step in steps]
    assert [count > 0 for count in waits[1:]] == [False, True, False, True], result.stderr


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
        ["optimizer.kind=schedule_free", "schedule.kind=constant", "ema.kind=none", "ema.decay="],
        ["ema.kind=posthoc", "ema.decay=", "ema.snapshot_every=3", "data.test_split=train"],
    ],
)
def test_the_other_optimizer_and_ema(shardwave, gpus, on_cpu, tmp_path, keys):
    train = partial(gpus, *on_cpu("waveform-diffusion")[0], *keys, env=WAITS)
    train(f"run.dir={tmp_path / 'cpu'}")
    assert_waits_only_to_log(train(f"run.dir={tmp_path / 'gpu'}", "device=cuda"))
    assert_same_curve(tmp_path / "gpu", tmp_path / "cpu", gpus.tolerance)
