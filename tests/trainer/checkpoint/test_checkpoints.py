"""Stopping, keeping, forking and exporting, and starting from weights."""

import itertools
import json
import os
import shutil
import signal
from pathlib import Path

import codec_reference as reference
import numpy as np
import pytest
import torch
from codec_runs import SMALL, assert_same_up_to_rounding
from live_runs import INTERVALS, last_step, ranks_of, training
from safetensors.numpy import load_file, save_file
from safetensors.torch import load_file as load_tensors

pytestmark = pytest.mark.trainer

# Each optimiser, EMA and precision occurs in these, on three ranks too. The slow tests take all the others.
QUICK = {("adamw", "posthoc", "float16", "3"), ("schedule_free", "ramped", "bfloat16", "3")}
QUICK |= {("schedule_free", "fixed", "float32", "3"), ("schedule_free", "posthoc", "float16", "1")}
CHOICES = (
    ["adamw", "schedule_free"],
    ["none", "fixed", "ramped", "posthoc"],
    ["float32", "bfloat16", "float16"],
    "13",
)


@pytest.mark.parametrize(
    ("optimizer", "ema", "precision", "ranks"),
    [
        pytest.param(*case, marks=() if case in QUICK else pytest.mark.slow)
        for case in itertools.product(*CHOICES)
    ],
)
def test_resuming_gives_the_same_bits(run, new_run, optimizer, ema, precision, ranks):
    settings = [
        f"optimizer.kind={optimizer}",
        f"ema.kind={ema}",
        f"train.precision={precision}",
        "ema.decay=0.9",
    ]
    settings += [
        "train.loss_scale=4096",
        "train.micro_batch_size=1",
        "ema.snapshot_every=2",
        "train.steps=12",
    ]
    settings += ["run.checkpoint_every=7", "run.log_every=3", "ema.output_width=0.07", "--nproc", ranks]
    run.train(*settings)
    expected = run.outcome(), [file.read_bytes() for file in sorted(run.folder.glob("ema*/*"))]
    assert run.tensors("model-optimizer")["step"] > 5
    shutil.rmtree(run.checkpoints()[-1])
    assert "resuming from step 7" in run.train(*settings).stderr
    assert (run.outcome(), [file.read_bytes() for file in sorted(run.folder.glob("ema*/*"))]) == expected


def test_all_of_it_goes_on_with_another_number_of_ranks(run, new_run):
    settings = ["optimizer.kind=schedule_free", "ema.kind=posthoc", "run.eval_every=2"]
    alone = new_run("alone")
    alone.train(*settings)
    run.train(*settings, "train.steps=2", "--nproc", "2")
    run.train(*settings, "train.micro_batch_size=2")
    assert_same_up_to_rounding(run, alone)


@pytest.mark.parametrize(
    ("stop", "ranks", "target"),
    [(signal.SIGINT, "1", "job"), (signal.SIGUSR1, "2", "job"), (signal.SIGTERM, "2", "one rank")],
)
def test_a_signal_saves_and_stops_all_ranks(run, new_run, stop, ranks, target):
    settings = ["run.checkpoint_every=0", "run.keep_steps=1", "run.eval_every=0", "--nproc", ranks]
    note = 'run.on_stop=echo "$SHARDWAVE_STEP" > "$SHARDWAVE_RUN_DIR/stopped"'
    with training(run, *settings, note) as process:
        os.kill(process.pid if target == "job" else max(ranks_of(process)), stop)
        process.communicate(timeout=60)
    assert process.returncode == 128 + stop
    assert int((run.folder / "stopped").read_text()) == last_step(run) > 1
    settings = [*INTERVALS, f"train.steps={last_step(run) + 3}", *settings]
    run.train(*settings)
    steady = new_run("steady")
    steady.train(*settings)
    assert run.outcome() == steady.outcome()


def test_the_last_the_best_and_the_periodic_checkpoints_stay(run):
    # The highest loss is the first, which no interval would save.
    best = [
        "run.best_metric=val/mel_loss",
        "run.best_is=highest",
        "run.eval_every=1",
        "run.checkpoint_every=2",
    ]
    settings = [*best, "run.keep_checkpoints=1", "run.keep_every=5", "run.keep_steps=7", "optimizer.lr=0.01"]
    run.train(*settings, "train.steps=6")
    result = json.loads(run.train(*settings, "train.steps=12", "--json").stdout)
    losses = {line["step"]: line["val/mel_loss"] for line in run.metrics()[1:] if "val/mel_loss" in line}
    assert max(losses, key=losses.get) == 1
    assert [folder.name for folder in run.checkpoints()] == [f"step-{step:08}" for step in (1, 5, 7, 10, 12)]
    assert (run.folder / "best").resolve() == Path(result["best"]) == run.checkpoints()[0]
    assert (run.folder / "last").resolve() == run.checkpoints()[-1]


def test_kept_steps_outlast_their_keys_a_jump_and_a_new_measure_of_best(run):
    settings = ["run.checkpoint_every=1", "run.keep_checkpoints=1"]
    run.train(
        *settings,
        "run.keep_steps=1,3",
        "data.skip_steps=2,4",
        "train.steps=6",
        "loss.mel_windows=32",
        "loss.mel_bands=5",
    )
    assert "step 6, the best so far, is kept" in run.train(*settings, "train.steps=9").stderr
    assert [folder.name[-1] for folder in run.checkpoints()] == ["1", "4", "6", "9"]
    assert (run.folder / "best").resolve() == run.checkpoints()[-1]


def test_what_would_swap_or_damage_weights_is_refused(shardwave, run, new_run, tmp_path):
    settings = ["optimizer.kind=schedule_free", "ema.kind=fixed", "run.checkpoint_every=2"]
    run.train(*settings)
    first, last = run.checkpoints()
    other = new_run("other")
    assert "new run.dir" in run.error(*settings, f"train.fork_from={first}", "train.steps=6")
    assert "train.steps to 5" in other.error(*settings, f"train.fork_from={last}")
    assert "would replace" in other.error(
        *settings, f"train.init_from={last}", "train.init_key=ema", "train.init_optimizer=true"
    )
    assert "model-ema-0" in other.error(f"train.init_from={last}", "train.init_key=ema-0")
    assert "in a checkpoint" in shardwave.error(
        "export", last, "-o", run.folder / "last/model.safetensors", status=2
    )
    assert "2 channels at 8000 Hz" in shardwave.error("eval", last, "data.channels=1", status=2)

    weights = run.tensors("model") | {"encoder.block.0.bias": np.array([0, np.nan], np.float32)}
    save_file(weights, tmp_path / "nan.safetensors")
    result = other.train(f"train.init_from={tmp_path}/nan.safetensors", "--dry-run", check=False)
    assert "'encoder.block.0.bias' has values that are not finite" in result.stderr.splitlines()[-1]
    export = tmp_path / "export.safetensors"
    shardwave("export", last, "-o", export)
    export.write_bytes(export.read_bytes()[:-4] + bytes(4))
    assert "checksum" in shardwave.error("eval", export)
    (last / "model.safetensors").write_bytes(b"torn")
    encoding = shardwave("encode", tmp_path / "clips", tmp_path / "out", "--codec", run.folder)
    assert "falling back to step 2" in encoding.stderr


def test_a_checkpoint_that_left_its_run_forks_with_nothing_of_its_neighbours(run, new_run, tmp_path):
    settings = ["ema.kind=posthoc", "ema.snapshot_every=2", "ema.output_width=0.07"]
    run.train(*settings)
    saved = shutil.copytree(run.checkpoints()[-1], tmp_path / "saved/copy")
    (tmp_path / "metrics.jsonl").write_text('{"step": 1}\n')
    fork = new_run("fork")
    assert "its own alone" in fork.train(*settings, f"train.fork_from={saved}", "train.steps=5").stderr
    assert {line["step"] for line in fork.lines()} == {5}
    assert (fork.folder / "ema-final.safetensors").exists()


def test_a_best_metric_that_does_not_exist_is_refused_before_training(run):
    result = run.train("run.best_metric=val/mel_los", check=False)
    assert result.returncode == 2
    assert "'val/mel_loss'" in result.stderr.splitlines()[-1]


def test_runs_and_intervals_count_in_epochs(run):
    intervals = ["run.interval_unit=epochs", "run.log_every=1", "run.checkpoint_every=2"]
    assert json.loads(run.train("train.steps=", "train.epochs=3", *intervals, "--json").stdout)["step"] == 6
    assert [(line["step"], line["data/epochs"]) for line in run.lines() if "loss" in line] == [
        (2, 1),
        (4, 2),
        (6, 3),
    ]
    assert [folder.name[-1] for folder in run.checkpoints()] == ["4", "6"]


def test_a_fork_goes_on_exactly_or_around_a_spike(shardwave, run, new_run):
    settings = [
        "train.steps=8",
        "run.keep_steps=3",
        "ema.kind=posthoc",
        "ema.snapshot_every=2",
        "ema.output_width=0.07",
    ]
    run.train(*settings)
    before = run.outcome()
    settings.append(f"train.fork_from={run.checkpoints()[0]}")
    twin = new_run("twin")
    twin.train(*settings)
    assert twin.outcome() == before
    np.testing.assert_equal(*(load_file(of.folder / "ema-final.safetensors") for of in (run, twin)))

    def rows(of, step):
        return shardwave.json("explain", of.folder, "--steps", f"{step}:{step + 1}")["steps"][0]["rows"]

    culprit = rows(run, 6)[0]
    fork = new_run("fork")
    fork.train(*settings, f"data.exclude_rows={culprit}", "data.skip_steps=[3,5]", "--nproc", "2")
    assert [line["step"] for line in fork.lines() if "loss" in line] == [1, 2, 3, 6, 7, 8]
    assert culprit not in rows(fork, 6)
    assert rows(fork, 6)[1:] == rows(run, 6)[1:]
    assert fork.tensors("model-optimizer")["step"] == 6
    assert run.outcome() == before


def test_a_run_goes_on_with_new_data_only_when_told_to(shardwave, run, new_run, clips):
    def rows(steps):
        explained = shardwave.json("explain", run.folder, "--steps", steps)["steps"]
        return {row for step in explained for row in step["rows"]}

    run.train("train.steps=3")
    before = run.metrics()
    twin = new_run("twin")
    shutil.copytree(run.folder, twin.folder, symlinks=True)
    for number, file in enumerate(sorted(clips.iterdir())):
        shutil.copy(file, clips / f"more-{number}.wav")
    assert "add data.new_data=true" in run.error("train.steps=3")

    run.train("train.steps=8", "data.new_data=true", "--nproc", "2")
    assert run.metrics()[: len(before)] == before
    assert run.tensors("model-optimizer")["step"] == 8
    assert max(rows("3:8")) >= 13
    # The checkpoint records the change, so the next job needs no key.
    twin.train("train.steps=5", "data.new_data=true", "--nproc", "2")
    twin.train("train.steps=8", "--nproc", "2")
    np.testing.assert_equal(twin.tensors("model"), run.tensors("model"))


def test_exports_load_in_pytorch_with_and_without_weight_norm(shardwave, run, tmp_path):
    run.train("run.on_failure=mail secret@example.org")
    normed, plain = tmp_path / "normed.safetensors", tmp_path / "plain.safetensors"
    shardwave("export", run.folder, "-o", normed)
    shardwave("export", run.folder / "best", "-o", plain, "--no-weight-norm")
    assert b"secret" not in normed.read_bytes()
    model = reference.Codec(SMALL["model"], 2)
    model.load_state_dict(load_tensors(normed))
    for layer in model.modules():
        if hasattr(layer, "weight_g"):
            torch.nn.utils.remove_weight_norm(layer)
    torch.testing.assert_close(load_tensors(plain), dict(model.state_dict()))

    expected = run.metrics()[-1]["val/mel_loss"]
    assert shardwave.json("eval", plain)["metrics"]["mel_loss"] == pytest.approx(expected, rel=1e-5)
    shardwave("sample", normed, "train.threads=1", "-o", tmp_path / "heard")
    assert (tmp_path / "heard/0-reconstruction.wav").read_bytes() == run.outcome()["0-reconstruction.wav"]
    assert "holds no config" in shardwave.error("eval", run.folder / "last/model.safetensors", status=2)
    assert "takes no prompt" in shardwave.error("sample", normed, "--prompt", "hello", status=2)


def test_eval_takes_each_row_once_on_any_ranks_and_from_any_folder(shardwave, run, tmp_path):
    shardwave("train", run.config, "data.source=clips", "run.dir=run", cwd=tmp_path)
    files = {file: file.stat().st_mtime_ns for file in run.folder.rglob("*")}
    alone = shardwave.json("eval", run.folder, "--all")
    assert alone["rows"] == 13
    together = shardwave.json("eval", run.folder, "--all", "--nproc", "3")
    assert together["metrics"] == pytest.approx(alone["metrics"], rel=1e-4)
    assert {file: file.stat().st_mtime_ns for file in run.folder.rglob("*")} == files


def test_first_weights_are_strict_or_list_what_they_skip(run, new_run, tmp_path):
    run.train()
    weights = run.tensors("model")
    changed = {name: values.astype(np.float16) for name, values in weights.items()}
    changed |= {"extra": np.zeros(1), "encoder.block.0.bias": np.zeros(9)}
    del changed["encoder.block.3.alpha"]
    save_file(changed, tmp_path / "changed.safetensors")
    settings = [f"train.init_from={tmp_path}/changed.safetensors", "optimizer.lr=0", "train.steps=1"]
    second = new_run("second")
    assert "train.init_strict=false" in second.train(*settings, "--dry-run", check=False).stderr

    warnings = second.train(*settings, "train.init_strict=false", "--nproc", "2").stderr
    for finding in ["has no 'extra'", "'encoder.block.3.alpha' is missing", "is [9], but the model's is [2]"]:
        assert warnings.count(finding) == 1
    assert "no weights for the discriminator" in warnings
    loaded = second.tensors("model")
    assert (loaded["encoder.block.3.alpha"] == 1).all()
    assert np.array_equal(loaded["encoder.block.0.weight_v"], changed["encoder.block.0.weight_v"])


def test_a_checkpoint_gives_first_weights_with_its_optimizers_or_its_ema(run, new_run):
    run.train("ema.kind=fixed", "ema.decay=0.5")
    still = [
        f"train.init_from={run.folder}",
        "optimizer.lr=0",
        "optimizer.discriminator_lr=0",
        "train.steps=1",
    ]
    whole, averaged = new_run("whole"), new_run("averaged")
    whole.train(*still, "train.init_optimizer=true")
    averaged.train(*still, "train.init_key=ema")
    np.testing.assert_equal(whole.tensors("discriminator"), run.tensors("discriminator"))
    np.testing.assert_equal(averaged.tensors("model"), run.tensors("model-ema"))
    assert [of.tensors("model-optimizer")["step"] for of in (whole, averaged)] == [5, 1]


def test_a_run_whose_checkpoint_would_not_fit_is_refused_before_it_begins(run, set_free_space):
    set_free_space(1000)
    assert "make room, or choose another run.dir" in run.error("--dry-run", status=1)
    assert "make room, or choose another run.dir" in run.error(status=1)
    assert not list(run.folder.glob("checkpoints/*"))


def test_a_dry_run_knows_the_room_that_a_run_needs(run, tmp_path):
    cache = f"data.cache_dir={tmp_path}/cache"
    plan = json.loads(run.train(cache, "ema.kind=fixed", "--dry-run", "--json").stdout)
    assert 0 < plan["cache"]["least_bytes"] <= plan["cache"]["room_bytes"]
    assert (
        "cache" in run.train(cache, "data.cache_limit=1000", "--dry-run", check=False).stderr.splitlines()[-1]
    )
    assert "reaches the end" in run.error("data.skip_steps=[1,4]", "--dry-run")
    assert "nowhere" in run.error(f"train.init_from={tmp_path}/nowhere.pt", "--dry-run", status=1)
    assert not run.folder.exists()
    run.train("ema.kind=fixed")
    tensors = [load_file(file) for file in run.checkpoints()[-1].glob("*.safetensors")]
    assert plan["checkpoint_bytes"] == sum(
        a.nbytes for file in tensors for name, a in file.items() if name != "step"
    )
