"""Runs that are killed, damaged or changed, and then started again."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest
from codec_runs import noisy_tones, write_clips
from live_runs import ENDLESS, INTERVALS, last_step, ranks_of, training

pytestmark = pytest.mark.trainer


@pytest.mark.parametrize("ranks", ["1", "3"])
def test_a_killed_run_ends_like_one_that_never_stopped(run, new_run, ranks):
    for _ in range(2):
        with training(run, "--nproc", ranks):
            pass
    settings = [f"train.steps={last_step(run) + 4}", *INTERVALS, "--nproc", ranks]
    assert "resuming from step" in run.train(*settings).stderr
    steady = new_run("steady")
    steady.train(*settings)
    assert run.outcome() == steady.outcome()


def test_a_killed_rank_ends_the_job_with_one_message(run):
    with training(run, "--nproc", "2") as launcher:
        os.kill(max(ranks_of(launcher)), signal.SIGKILL)
        _, errors = launcher.communicate(timeout=60)
    assert launcher.returncode == 1
    assert "ended by signal 9" in errors.splitlines()[-1]
    assert "cannot reach" not in errors


def test_a_stalled_rank_ends_the_job(run):
    with training(run, "--nproc", "2", "parallel.timeout_s=5") as launcher:
        os.kill(max(ranks_of(launcher)), signal.SIGSTOP)
        _, errors = launcher.communicate(timeout=60)
    assert launcher.returncode == 1
    assert "parallel.timeout_s" in errors.splitlines()[-1]


def test_the_ranks_listen_on_loopback_only(run):
    with training(run, "--nproc", "2") as launcher:
        sockets = set()
        for pid in [launcher.pid, *ranks_of(launcher)]:
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                with contextlib.suppress(FileNotFoundError):
                    sockets.add(str(descriptor.readlink()))
        rows = [
            line.split()
            for table in Path("/proc/net").glob("tcp*")
            for line in table.read_text().splitlines()
        ]
    assert {row[1].partition(":")[0] for row in rows if f"socket:[{row[9]}]" in sockets} == {"0100007F"}


def test_two_jobs_cannot_share_a_run_folder(run):
    with training(run):
        assert "another job" in run.error(ENDLESS, "--nproc", "2", status=1)


def test_a_damaged_checkpoint_gives_way_to_the_one_before(run):
    run.train("run.checkpoint_every=2")
    expected = run.outcome()
    weights = run.checkpoints()[-1] / "model.safetensors"
    content = bytearray(weights.read_bytes())
    content[-1] ^= 1
    weights.write_bytes(content)
    warnings = run.train("run.checkpoint_every=2").stderr
    assert "model.safetensors fails its checksum; falling back to step 2" in warnings
    assert run.outcome() == expected


def test_a_finished_run_is_left_as_it_is(shardwave, run):
    first = run.train("--json")
    expected = run.outcome()
    # The folder's own config stands for the whole first command.
    again = shardwave("train", run.folder / "config.json", "--json")
    assert "already finished" in again.stderr
    assert "changed" not in again.stderr
    assert json.loads(again.stdout) == json.loads(first.stdout)
    assert run.outcome() == expected


def test_changes_are_reported_or_refused(run, tmp_path):
    run.train()
    expected = run.outcome()
    for setting, finding in {
        "model.vae_dim=4": "model.vae_dim was 3 and is now 4",
        "data.global_batch_size=4": "data.global_batch_size was 5 and is now 4",
        "train.steps=2": "already past",
    }.items():
        assert finding in run.train(setting, "--nproc", "2", check=False).stderr.splitlines()[-1]
    other = write_clips(tmp_path / "other", [noisy_tones(seed, 500) for seed in range(13)])
    assert run.train(f"data.source={other}", "train.steps=6", check=False).returncode == 2
    assert run.outcome() == expected
    assert "optimizer.lr was 0.001 and is now 0.002" in run.train("optimizer.lr=2e-3", "train.steps=5").stderr


def test_only_the_newest_checkpoints_are_kept(run):
    run.train("run.checkpoint_every=1", "run.keep_checkpoints=2")
    assert sorted(os.listdir(run.folder / "checkpoints")) == ["step-00000003", "step-00000004"]
