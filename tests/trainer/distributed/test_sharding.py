"""Sharded training and activation checkpointing learn what plain training does."""

import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import waveform_runs
from every_recipe import COMMON, RECIPES, metrics
from live_runs import last_step, ranks_of, training
from safetensors import safe_open
from safetensors.numpy import load_file

pytestmark = pytest.mark.trainer

RECOMPUTE = "train.activation_checkpointing=true"


def on(strategy, ranks):
    return [f"parallel.strategy={strategy}", "--nproc", str(ranks)]


def stored(checkpoint):
    """All tensors of a checkpoint, read as the manual says."""
    runs, shapes = {}, {}
    for name in sorted(json.loads((checkpoint / "checkpoint.json").read_text())["files"]):
        with safe_open(checkpoint / name, "np") as file:
            whole = json.loads(file.metadata().get("shapes", "{}"))
        for tensor, values in load_file(checkpoint / name).items():
            key = name.split(".")[0], tensor
            runs.setdefault(key, []).append(values.ravel())
            shapes[key] = whole.get(tensor, values.shape)
    return {key: np.concatenate(parts).reshape(shapes[key]) for key, parts in runs.items()}


def assert_same_run(folder, expected_folder):
    for line, expected in zip(metrics(folder), metrics(expected_folder), strict=True):
        assert line == pytest.approx(expected, rel=1e-3, abs=1e-6)
    tensors, expected = stored(folder / "last"), stored(expected_folder / "last")
    assert tensors.keys() == expected.keys()
    for key, values in expected.items():
        # The optimisers' moments have the scale of the gradients.
        scale = max(1, np.abs(values).max())
        np.testing.assert_allclose(tensors[key], values, rtol=1e-3, atol=5e-5 * scale, err_msg=str(key))


# Five items on two ranks are one micro-batch on the first and two on the second.
UNEVEN = ["train.micro_batch_size=2"]
WAYS = [
    [[*UNEVEN, *on("full_shard", 2)], [RECOMPUTE, *on("shard_grad_op", 2)]],
    pytest.param(
        [
            [RECOMPUTE],
            [RECOMPUTE, *UNEVEN, *on("ddp", 2)],
            [*UNEVEN, *on("shard_grad_op", 2)],
            [RECOMPUTE, *on("full_shard", 4)],
        ],
        marks=pytest.mark.slow,
    ),
]


@pytest.mark.parametrize("ways", WAYS)
@pytest.mark.parametrize("recipe", RECIPES)
def test_each_recipe_learns_the_same_with_clipping_and_an_ema(shardwave, tmp_path, recipe, ways):
    command = ["train", *RECIPES[recipe](tmp_path, shardwave), *COMMON, "run.eval_every=3"]
    command += ["optimizer.grad_clip=0.01", "ema.kind=fixed", "ema.decay=0.5"]
    shardwave(*command, f"run.dir={tmp_path / 'plain'}")
    assert all(line.get("model/grad_norm", 1) > 0.01 for line in metrics(tmp_path / "plain"))
    for number, way in enumerate(ways):
        shardwave(*command, f"run.dir={tmp_path / str(number)}", *way)
        assert_same_run(tmp_path / str(number), tmp_path / "plain")


def test_a_checkpoint_goes_on_under_any_strategy_and_number_of_ranks(run, new_run):
    settings = ["optimizer.kind=schedule_free", "ema.kind=posthoc", "ema.snapshot_every=2"]
    settings += ["run.eval_every=2", "schedule.kind=constant"]
    alone = new_run("alone")
    alone.train(*settings, "train.steps=8")
    ways = [on("full_shard", 3), on("shard_grad_op", 2), [], [RECOMPUTE, *on("full_shard", 2)]]
    for number, way in enumerate(ways):
        run.train(*settings, f"train.steps={2 * number + 2}", *way)
        manifest = json.loads((run.folder / "last/checkpoint.json").read_text())
        assert (manifest["version"], manifest.get("parts")) == ((2, int(way[-1])) if way else (1, None))
    assert_same_run(run.folder, alone.folder)
    for file in [*alone.folder.glob("ema/*"), alone.folder / "ema-final.safetensors"]:
        tensors = load_file(run.folder / file.relative_to(alone.folder))
        for name, values in load_file(file).items():
            np.testing.assert_allclose(tensors[name], values, rtol=0, atol=5e-5)


@pytest.mark.parametrize("strategy", ["shard_grad_op", "full_shard"])
def test_a_damaged_part_costs_one_checkpoint_and_no_bit(run, strategy):
    command = ["run.checkpoint_every=2", "ema.kind=fixed", *on(strategy, 2)]
    run.train(*command)
    expected = run.outcome()
    part = run.checkpoints()[-1] / "model-optimizer.part-00001-of-00002.safetensors"
    part.write_bytes(part.read_bytes()[:-1] + b"\x55")
    assert f"{part.name} fails its checksum; falling back to step 2" in run.train(*command).stderr
    assert run.outcome() == expected


def test_parts_serve_eval_export_and_first_weights(shardwave, run, new_run, tmp_path):
    run.train("ema.kind=fixed", *on("full_shard", 2))
    tensors = stored(run.folder / "last")
    shardwave("export", run.folder, "-o", tmp_path / "model.safetensors")
    exported = load_file(tmp_path / "model.safetensors")
    assert {("model-ema", name) for name in exported} == {key for key in tensors if key[0] == "model-ema"}
    for name, values in exported.items():
        np.testing.assert_array_equal(values, tensors["model-ema", name])
    scored = shardwave.json("eval", run.folder, "--weights", "live")["metrics"]
    assert scored["mel_loss"] == pytest.approx(run.lines()[-1]["val/mel_loss"], rel=1e-5)

    first = [f"train.init_from={run.folder}", "train.init_optimizer=true", "train.steps=2"]
    alone, sharded = new_run("alone"), new_run("sharded")
    alone.train(*first)
    sharded.train(*first, *on("full_shard", 3))
    assert_same_run(sharded.folder, alone.folder)
    assert stored(sharded.folder / "last")["model-optimizer", "step"] == 6


@pytest.mark.parametrize("optimizer", ["adamw", "schedule_free"])
def test_all_shards_skip_an_overflow_together(shardwave, tmp_path, optimizer):
    command = ["train", *waveform_runs.settings(tmp_path, shardwave), f"optimizer.kind={optimizer}"]
    command += ["train.precision=float16", f"train.loss_scale={2**23}", "train.steps=10"]
    for strategy in ("ddp", "full_shard"):
        shardwave(*command, f"run.dir={tmp_path / strategy}", *on(strategy, 2))
    skipped = [line["model/skipped"] for line in metrics(tmp_path / "ddp") if "loss" in line]
    assert 0 < sum(skipped) < len(skipped)
    assert_same_run(tmp_path / "full_shard", tmp_path / "ddp")


def test_four_ranks_hold_a_fraction_of_the_state(shardwave, tmp_path):
    command = ["train", *waveform_runs.settings(tmp_path, shardwave), "train.steps=2", "run.eval_batches=0"]
    command += ["model.hidden_size=48", "model.depth=24", "run.samples=0"]

    def held(strategy):
        shardwave(*command, f"run.dir={tmp_path / strategy}", *on(strategy, 4))
        last = (tmp_path / strategy / "metrics.jsonl").read_text().splitlines()[-1]
        return json.loads(last)["memory/state_bytes"]

    everything = held("ddp")
    weights = load_file(tmp_path / "ddp/last/model.safetensors")
    assert everything == pytest.approx(4 * sum(values.nbytes for values in weights.values()), abs=8)
    assert 7 / 16 < held("shard_grad_op") / everything < 0.55
    assert 1 / 4 < held("full_shard") / everything < 0.4


def test_ranks_that_share_no_run_folder_are_refused_before_any_step(run, new_run):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        job = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(unused.getsockname()[1]), "WORLD_SIZE": "2"}
    strategy = "parallel.strategy=full_shard"
    with ThreadPoolExecutor() as pool:
        follower = pool.submit(new_run("elsewhere").train, strategy, env=job | {"RANK": "1"}, check=False)
        leader = run.train(strategy, env=job | {"RANK": "0"}, check=False)
    for result in (leader, follower.result()):
        assert result.returncode == 2
        assert "rank 1 cannot see the run folder of rank 0" in result.stderr
    assert run.lines() == []


def test_a_killed_rank_costs_nothing_but_time(run, new_run):
    with training(run, *on("full_shard", 2)) as process:
        os.kill(max(ranks_of(process)), signal.SIGKILL)
        assert "was ended by signal 9" in process.communicate(timeout=60)[1]
    command = [f"train.steps={last_step(run) + 3}", "run.checkpoint_every=3", *on("full_shard", 2)]
    run.train(*command)
    whole = new_run("whole")
    whole.train(*command)
    tensors = stored(run.folder / "last")
    for key, values in stored(whole.folder / "last").items():
        np.testing.assert_array_equal(tensors[key], values)
