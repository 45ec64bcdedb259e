"""What surrounds training on a GPU: the other commands, the figures and the errors."""

import json
import os
import re
import signal
import subprocess

import latent_runs
import numpy as np
import pytest
from codec_runs import Run, noisy_tones, write_clips
from gpus import cuda_module
from live_runs import as_tasks_of_srun, last_step, variables_of_srun, wait_until
from scipy.io import wavfile

pytestmark = pytest.mark.trainer

NO_DISCRIMINATOR = ["discriminator.periods=[]", "discriminator.fft_sizes=[]"]
BRIEFLY = [*NO_DISCRIMINATOR, "run.eval_batches=0", "run.samples=0", "device=cuda"]


def test_a_run_from_a_gpu_serves_on_either_device(shardwave, gpus, run, clips, tmp_path):
    gpus(*run.arguments, *NO_DISCRIMINATOR, "train.steps=1", "device=cuda")
    without_gpu = {"CUDA_VISIBLE_DEVICES": ""}
    results = {}
    for device, env in (("cpu", without_gpu), ("cuda", {"SHARDWAVE_GPU_WAITS": "1"})):
        out = tmp_path / device
        key = ["device=cuda"] * (device == "cuda")
        scored = gpus("eval", run.folder, *key, "--json", env=env)
        decoded = gpus("sample", run.folder, *key, "--input", clips / "00.wav", "-o", f"{out}.wav", env=env)
        codec = ["--codec", run.folder, "--dtype", "float32", "--semantic", 4, "--precision", "float32"]
        encoded = gpus("encode", clips, out, *codec, "--device", device, env=env)
        # Only work on the GPU has waits to tell of.
        assert {"synchronizing" in result.stderr for result in (scored, decoded, encoded)} == {bool(key)}
        results[device] = [
            list(json.loads(scored.stdout)["metrics"].values()),
            wavfile.read(f"{out}.wav")[1],
            shardwave.array(out, 3, "--column", "vae"),
            shardwave.array(out, 3, "--column", "semantic"),
        ]
    for found, expected in zip(results["cuda"], results["cpu"], strict=True):
        np.testing.assert_allclose(found, expected, rtol=gpus.tolerance, atol=1e-5)


def test_a_frozen_codec_encodes_and_decodes_there(shardwave, gpus, tmp_path):
    clips = write_clips(tmp_path / "clips", [noisy_tones(seed, 700) for seed in range(6)])
    codec = Run(shardwave, clips, tmp_path / "codec")
    codec.train(*NO_DISCRIMINATOR, "train.steps=1")
    config = latent_runs.model_json(["seconds_start"])
    del config["model"]["pretransform"]
    keys = [
        "data.frames=120",
        f"data.codec={codec.folder}",
        "run.log_every=4",
        "optimizer.eps=1e-4",
        "train.gpu_precision=",
    ]
    train = ["train", *latent_runs.arguments_for(tmp_path, config, clips), *keys]
    shardwave(*train, f"run.dir={tmp_path / 'cpu'}")
    told = gpus(*train, f"run.dir={tmp_path / 'gpu'}", "device=cuda", env={"SHARDWAVE_GPU_WAITS": "1"})
    assert "waits in step 2:\nwaits in step 3:\nwaits in step 4:\n" in told.stderr
    gpus("sample", tmp_path / "gpu", "device=cuda", "-o", tmp_path / "heard")
    expected = wavfile.read(tmp_path / "cpu/samples/0-sample.wav")[1]
    for folder in ("gpu/samples", "heard"):
        np.testing.assert_allclose(wavfile.read(tmp_path / folder / "0-sample.wav")[1], expected, atol=1e-3)


def test_the_log_and_the_profile_account_for_its_memory(gpus, run):
    gpus(*run.arguments, *BRIEFLY, "train.steps=2", "profile.steps=2", "profile.rows=1000")
    weights = sum(values.nbytes for values in run.tensors("model").values())
    for line in run.lines():
        held, peak, reserved = (
            line[f"memory/gpu_{name}_bytes"] for name in ("allocated", "peak", "reserved")
        )
        assert 3 * weights <= held < peak
        # In step 1, cuDNN's search gives its memory back.
        assert peak <= reserved or (gpus.is_real and line["step"] == 1)
        assert line["memory/gpu_retries"] == 0
    profile = run.folder / "profile/step-00000002"
    assert 0 < json.loads((profile / "memory.json").read_text())["peak"]["bytes"] < peak
    assert (profile / "kernels-by-time.txt").exists() == gpus.is_real
    table = "operators-by-gpu-time.txt" if gpus.is_real else "operators-by-time.txt"
    rows = [line.split() for line in (profile / table).read_text().splitlines()]
    assert [float(row[0]) > 0 for row in rows if row[-1] == "shardwave_snake_backward"] == [True]


def test_running_out_of_its_memory_is_told_in_a_line(simulated_gpus, run):
    result = simulated_gpus(*run.arguments, *BRIEFLY, env={"SIMULATED_GPU_BYTES": "100000"}, check=False)
    assert result.returncode == 1
    assert re.search(r"GPU is out of memory \(.* \d+ bytes\); .*micro_batch_size.*\n$", result.stderr)


def test_a_gpu_that_runs_no_kernel_is_refused_at_the_start(simulated_gpus, run):
    message = simulated_gpus.error(*run.arguments, *BRIEFLY, env={"SIMULATED_GPU_BYTES": "1"})
    assert "cuda:0 cannot be used (CUDA out of memory" in message
    assert not run.folder.exists()


def test_what_is_missing_is_named(shardwave, simulated_gpus, run, tmp_path, monkeypatch):
    monkeypatch.delenv("SHARDWAVE_GPU_MODULE", raising=False)
    train = [*run.arguments, "device=cuda"]
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    assert "no GPU can be used" in simulated_gpus.error(*train, env=hidden, status=2)
    absent = {"SHARDWAVE_GPU_MODULE": str(tmp_path / "absent.so")}
    assert "absent.so: cannot open" in shardwave.error(*train, env=absent, status=2)
    reason = "no GPU can be used" if cuda_module(shardwave).exists() else "needs a LibTorch with CUDA"
    assert reason in shardwave.error(*train, env=hidden, status=2)
    assert not run.folder.exists()


def test_more_ranks_than_gpus_are_refused(gpus, run):
    one = {"CUDA_VISIBLE_DEVICES": gpus.names[0]}
    result = gpus(*run.arguments, *BRIEFLY, "--nproc", 2, env=one, check=False)
    assert result.returncode == 2
    assert "--nproc is 2, but this machine shows 1 GPU" in result.stderr

    def task(env):
        return gpus(*run.arguments, *BRIEFLY, env=env | one, check=False)

    for result in as_tasks_of_srun(task, task):
        assert result.returncode == 2
        assert re.search(r"ranks 0 and 1 on \S+ have the same GPU", result.stderr)


def test_a_task_may_see_only_its_own_gpu(gpus, run):
    gpus.need(2)

    def task(env):
        own = {"CUDA_VISIBLE_DEVICES": gpus.names[int(env["SLURM_PROCID"])]}
        return gpus(*run.arguments, *BRIEFLY, "train.steps=1", env=env | own)

    assert "on 2 ranks" in as_tasks_of_srun(task, task)[0].stderr


def last_words_of_rank_0(gpus, run, faults, disturb=lambda rank: None):
    """Two ranks train until rank 0 fails, which must also run the user's command."""
    told = run.folder.with_name("told")
    keys = ["train.steps=1000000", "run.log_every=100", "run.checkpoint_every=50"]
    # NCCL's start and the loading of the first kernels fall within the deadline too.
    keys.append(f"parallel.timeout_s={45 if gpus.is_real else 8}")
    command = [gpus.shardwave.path, *run.arguments, *BRIEFLY, *keys]
    command.append(f"run.on_failure=printenv SHARDWAVE_ERROR > {told}")
    ranks = [
        subprocess.Popen(
            command,
            env=os.environ | gpus.env | task | ({"SIMULATED_GPU_FAULT": fault} if fault else {}),
            stderr=subprocess.PIPE,
            text=True,
        )
        for task, fault in zip(variables_of_srun(2), faults, strict=True)
    ]
    try:
        disturb(ranks[1])
        message = ranks[0].communicate(timeout=120)[1].splitlines()[-1]
        assert ranks[0].returncode == 1
    finally:
        for rank in ranks:
            rank.kill()
            rank.communicate()
    assert message == f"shardwave: {told.read_text().strip()}"
    return message


@pytest.mark.parametrize(
    ("faults", "verdict"),
    [
        ([None, "die"], r"rank 1 on \S+ is dead, frozen or cut off"),
        ([None, "freeze"], r"rank 1 on \S+ is dead, frozen or cut off"),
        (["hang", "hang"], r"it cannot reach the other ranks \(its GPU has stood still for 8 s\)"),
    ],
)
def test_a_fault_within_a_collective_ends_the_others(simulated_gpus, run, faults, verdict):
    assert re.search(
        rf"rank 0 gave up in step \d+: {verdict}", last_words_of_rank_0(simulated_gpus, run, faults)
    )


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP])
def test_a_rank_that_is_lost_at_any_time_is_named(gpus, run, ending):
    gpus.need(2)

    def disturb(rank):
        wait_until(lambda: last_step(run) > 0)
        rank.send_signal(ending)

    message = last_words_of_rank_0(gpus, run, [None, None], disturb)
    assert re.search(r"rank 0 gave up in step \d+: rank 1 on \S+ is dead, frozen or cut off", message)
