"""Several ranks train like one."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from codec_runs import assert_same_up_to_rounding, noisy_tones, write_clips
from live_runs import as_tasks_of_srun, last_step, ranks_of, training

pytestmark = pytest.mark.trainer


@pytest.mark.parametrize("ranks", [2, 3])
def test_uneven_shares_of_a_batch_give_the_losses_of_one_rank(run, new_run, ranks):
    alone = new_run("alone")
    alone.train()
    result = run.train("--nproc", str(ranks))
    assert f"on {ranks} ranks" in result.stderr
    assert result.stderr.count("come from training data") == 1
    assert_same_up_to_rounding(run, alone)


def test_a_run_goes_on_with_another_number_of_ranks(run, new_run):
    alone = new_run("alone")
    alone.train("run.eval_every=2")
    run.train("run.eval_every=2", "train.steps=2", "--nproc", "3")
    assert "resuming from step 2" in run.train("run.eval_every=2", "--nproc", "2").stderr
    assert_same_up_to_rounding(run, alone)


def test_torchrun_gives_the_same_bits_as_nproc(shardwave, run, new_run):
    launched = new_run("launched")
    launched.train("--nproc", "2")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    on_loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, *on_loopback, shardwave.path, *run.arguments], check=True, timeout=300)
    assert run.outcome() == launched.outcome()


def test_ranks_that_share_no_run_folder_resume_together(run, new_run):
    """As on two machines, with rank 0 serving the store."""
    alone = new_run("alone")
    alone.train("run.eval_every=2")
    run.train("train.steps=2")
    elsewhere = new_run("elsewhere")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(unused.getsockname()[1])}
    job = meeting | {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1", "GLOO_SOCKET_IFNAME": "lo"}
    with ThreadPoolExecutor() as pool:
        follower = pool.submit(elsewhere.train, env=job | {"RANK": "1"})
        run.train(env=job | {"RANK": "0"})
    assert follower.result().stdout == ""
    assert not elsewhere.folder.exists()
    assert_same_up_to_rounding(run, alone)


def test_more_ranks_than_crops_are_refused(run):
    assert "data.global_batch_size=5" in run.error("--nproc", "6")


def test_ranks_with_no_meeting_place_are_told_so(run):
    environment = {"RANK": "1", "WORLD_SIZE": "2", "MASTER_ADDR": ""}
    assert "MASTER_ADDR" in run.error(env=environment)
    assert "--nproc" in run.error("--nproc", "2", env=environment)


def test_divergence_stops_all_ranks_with_one_message(run):
    result = run.train("optimizer.lr=1e30", "run.checkpoint_every=0", "--nproc", "2", check=False)
    assert result.returncode == 1
    assert result.stderr.count("training diverged") == 1
    assert "cannot reach" not in result.stderr
    assert not run.checkpoints()


def test_tasks_of_srun_may_differ_in_what_concerns_their_machine(run, new_run, clips, tmp_path):
    alone = new_run("alone")
    alone.train()
    elsewhere = new_run("elsewhere", shutil.copytree(clips, tmp_path / "mounted-elsewhere"))
    note = f"run.on_finish=env > {tmp_path}/variables"
    own = [
        f"data.cache_dir={tmp_path}/cache",
        "data.threads=1",
        "data.io_threads=2",
        "train.micro_batch_size=2",
    ]
    leader, _ = as_tasks_of_srun(partial(run.train, note), partial(elsewhere.train, *own))
    assert "on 2 ranks" in leader.stderr
    assert_same_up_to_rounding(run, alone)
    assert not re.search(r"^SLURM_(PROCID|STEP_NUM_TASKS)=", (tmp_path / "variables").read_text(), re.M)


def test_ranks_that_disagree_on_the_config_are_all_refused(run):
    same = partial(run.train, check=False)
    for result in as_tasks_of_srun(same, same, partial(same, "model.vae_dim=4")):
        assert result.returncode == 2
        assert "model.vae_dim is 4 on rank 2, but 3 on rank 0" in result.stderr.splitlines()[-1]
    assert not run.folder.exists()


def test_ranks_that_disagree_on_the_data_are_all_refused(run, new_run, tmp_path):
    other = new_run("other", write_clips(tmp_path / "short", [noisy_tones(seed, 500) for seed in range(13)]))
    for result in as_tasks_of_srun(partial(run.train, check=False), partial(other.train, check=False)):
        assert result.returncode == 2
        assert "disagrees with rank 1: the training data is 13 rows" in result.stderr.splitlines()[-1]
    assert not run.folder.exists()


def large_folder(folder, seed):
    """Over 512 MiB by its files' sizes, which is too much to checksum before the first step."""
    write_clips(folder, [noisy_tones(seed, 75_000)])
    for number in range(1, 1900):
        os.link(folder / "00.wav", folder / f"{number:04}.wav")
    return folder


def test_large_unindexed_data_is_checksummed_by_the_first_checkpoint(new_run, tmp_path):
    run = new_run("large", large_folder(tmp_path / "large-clips", 1))
    run.train("--nproc", "2")
    at_start = json.loads((run.folder / "loader.json").read_text())
    saved = json.loads((run.checkpoints()[0] / "checkpoint.json").read_text())["state"]["loader"]
    assert "content" not in at_start["sources"][0]
    assert "content" in saved["sources"][0]


def test_ranks_whose_large_data_has_other_bytes_are_refused_before_a_checkpoint(new_run, tmp_path):
    one, other = (new_run(f"run-{seed}", large_folder(tmp_path / f"clips-{seed}", seed)) for seed in (1, 2))
    for result in as_tasks_of_srun(partial(one.train, check=False), partial(other.train, check=False)):
        assert result.returncode == 2
        assert "the training data is 1900 rows" in result.stderr
    assert not one.checkpoints()


def test_the_launcher_names_the_step_of_a_killed_rank(run):
    with training(run, "--nproc", "2") as launcher:
        saved = last_step(run)
        os.kill(max(ranks_of(launcher)), signal.SIGKILL)
        _, errors = launcher.communicate(timeout=60)
    assert int(re.search(r"rank \d was ended by signal 9 .* in step (\d+);", errors)[1]) >= saved
