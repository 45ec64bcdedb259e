"""What happens on a machine with a GPU when nobody asks for it."""

import functools
import json
import os
import shutil
import subprocess

import latent_runs
import numpy as np
import pytest
import yaml
from codec_runs import CONFIGS
from live_runs import as_tasks_of_srun, ranks_of, wait_until, wait_until_blocked
from safetensors.numpy import load_file

pytestmark = pytest.mark.trainer

BRIEFLY = ["discriminator.periods=[]", "discriminator.fft_sizes=[]", "run.eval_batches=0", "run.samples=0"]
FAST = [*BRIEFLY, "train.gpu_precision=bfloat16"]


def arithmetic(config):
    return config["device"], config["train"]["precision"], config["train"]["tf32"]


def arithmetic_of(run):
    return arithmetic(json.loads((run.folder / "config.json").read_text()))


def on_slow_disk(gpus, gate):
    """Variables with which no checkpoint is whole before the file `gate` exists."""
    library = gpus.shardwave.path.parents[1] / "tests/bin/slow-disk.so"
    return os.environ | gpus.env | {"LD_PRELOAD": str(library), "SLOW_DISK_GATE": str(gate)}


def test_a_gpu_is_used_in_the_precision_that_the_config_has_for_it(gpus, new_run):
    on_gpu, asked, on_cpu = new_run("on-gpu"), new_run("asked"), new_run("on-cpu")
    assert "GPU, in bfloat16 with TF32" in gpus(*on_gpu.arguments, *FAST, "train.steps=1").stderr
    gpus(
        *asked.arguments,
        *BRIEFLY,
        "train.steps=1",
        "device=cuda",
        "train.precision=bfloat16",
        "train.tf32=true",
    )
    assert "CPU, in float32\n" in on_cpu.train(*FAST, "train.steps=1").stderr
    assert arithmetic_of(on_gpu) == ("cuda", "bfloat16", True)
    assert arithmetic_of(on_cpu) == ("cpu", "float32", False)
    assert on_gpu.lines()[0]["memory/gpu_peak_bytes"] > 0
    losses = [run.lines()[0]["loss"] for run in (on_gpu, asked, on_cpu)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3 * gpus.is_real)
    assert losses[0] != losses[2]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["device=cpu"], ("cpu", "float32", False)),
        (["train.precision=float32"], ("cuda", "float32", True)),
        (["train.tf32=false"], ("cuda", "bfloat16", False)),
        (["train.gpu_precision="], ("cuda", "float32", False)),
    ],
)
def test_what_the_user_sets_wins(gpus, run, keys, expected):
    assert (
        arithmetic(json.loads(gpus(*run.arguments, *FAST, *keys, "--dry-run", "--json").stdout)["config"])
        == expected
    )


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("codec", "bfloat16"),
        ("flow", "bfloat16"),
        ("flow-meanflow", "bfloat16"),
        ("latent-diffusion", "float16"),
        ("nar", "float16"),
        ("nar-profile", "float16"),
        ("waveform-diffusion", "float16"),
    ],
)
def test_each_full_size_config_has_a_precision_for_it(name, precision):
    train = yaml.safe_load((CONFIGS / f"{name}.yaml").read_text())["train"]
    assert (train["gpu_precision"], train.get("precision")) == (precision, None)


def test_a_translated_config_has_one_too(shardwave, gpus, tmp_path):
    command = [
        "train",
        *latent_runs.settings(tmp_path, shardwave),
        f"run.dir={tmp_path / 'run'}",
        "--dry-run",
    ]
    assert arithmetic(json.loads(gpus(*command, "--json").stdout)["config"]) == ("cuda", "float16", True)
    assert arithmetic(shardwave.json(*command)["config"]) == ("cpu", "float32", False)


def test_a_resumed_run_keeps_its_precision(gpus, new_run):
    exact, fast = new_run("exact"), new_run("fast")
    exact.train(*FAST, "train.steps=1")
    assert "GPU, in float32\n" in gpus(*exact.arguments, *FAST, "--dry-run").stdout
    assert "train.precision" not in gpus(*exact.arguments, *FAST, "train.steps=2").stderr
    assert arithmetic_of(exact) == ("cuda", "float32", False)
    assert "train.precision was" in gpus(*exact.arguments, *FAST, "train.precision=bfloat16").stderr
    assert arithmetic_of(exact) == ("cuda", "bfloat16", False)

    gpus(*fast.arguments, *FAST, "train.steps=1")
    asked = new_run("asked")
    shutil.copytree(fast.folder, asked.folder, symlinks=True)
    # Only rank 0 reads the checkpoint, so the other has to be told.
    fast.train(*FAST, "--nproc", 2)
    asked.train(*FAST, "--nproc", 2, "train.precision=bfloat16", "train.tf32=true")
    assert arithmetic_of(fast) == ("cpu", "bfloat16", True)
    assert fast.metrics() == asked.metrics()


def test_more_ranks_than_gpus_run_on_the_cpu_and_say_so(gpus, run):
    result = gpus(
        *run.arguments, *FAST, "train.steps=1", "--nproc", 2, env={"CUDA_VISIBLE_DEVICES": gpus.names[0]}
    )
    assert result.stderr.count("running on the CPU: this machine shows 1 GPU for 2 ranks") == 1
    assert arithmetic_of(run) == ("cpu", "float32", False)


def test_a_gpu_that_cannot_be_used_is_told_of(simulated_gpus, run, tmp_path):
    absent = {"SHARDWAVE_GPU_MODULE": str(tmp_path / "absent.so")}
    assert "running on the CPU: the module" in simulated_gpus(*run.arguments, "--dry-run", env=absent).stderr


def test_one_rank_leaves_a_gpu_that_is_full(simulated_gpus, run):
    result = simulated_gpus(*run.arguments, *FAST, "train.steps=1", env={"SIMULATED_GPU_BYTES": "1"})
    assert "running on the CPU: cuda:0 cannot be used" in result.stderr
    assert arithmetic_of(run) == ("cpu", "float32", False)


def test_ranks_on_unlike_devices_are_refused(simulated_gpus, run):
    def task(env):
        own = {"CUDA_VISIBLE_DEVICES": "0" * (env["SLURM_PROCID"] == "0")}
        return simulated_gpus(*run.arguments, *BRIEFLY, env=env | own, check=False)

    for result in as_tasks_of_srun(task, task):
        assert "device is cpu on rank 1, but cuda on rank 0" in result.stderr


def test_encode_takes_the_gpu_and_the_codecs_precision_and_keeps_them(shardwave, gpus, run, clips, tmp_path):
    run.train(*FAST, "train.steps=1")

    def encode(command, name, *more):
        return command(
            "encode",
            clips,
            tmp_path / name,
            "--codec",
            run.folder,
            "--columns",
            "mean",
            "--dtype",
            "float32",
            "--shard-rows",
            7,
            *more,
        )

    def made(name):
        column = json.loads((tmp_path / name / "dataset.json").read_text())["splits"]["train"]["columns"][
            "mean"
        ]
        return column["made_by"].partition(", ")[2], shardwave.array(tmp_path / name, 12, "--column", "mean")

    encode(shardwave, "exact")
    encode(gpus, "fast")
    encode(shardwave, "begun-exact", "--task", "0/2")
    encode(gpus, "begun-exact")
    encode(gpus, "begun-fast", "--task", "0/2")
    encode(shardwave, "begun-fast")
    encode(gpus, "exact")
    exact = made("exact")[1]
    for name, note in [
        ("fast", "computed in bfloat16"),
        ("begun-fast", "computed in bfloat16"),
        ("begun-exact", ""),
    ]:
        found, latents = made(name)
        assert found == note
        error = np.abs(latents - exact).max() / np.abs(exact).max()
        assert 1e-4 < error < 0.05 if note else error < 1e-4
    assert "choose float32, tf32" in encode(
        functools.partial(shardwave.error, status=2), "x", "--precision", "half"
    )


@pytest.mark.parametrize("ranks", [1, 2])
def test_steps_go_on_while_a_checkpoint_is_written_and_leave_it_alone(gpus, new_run, tmp_path, ranks):
    gpus.need(ranks)
    keys = [*BRIEFLY, "parallel.strategy=full_shard", "--nproc", str(ranks), "run.checkpoint_every=2"]
    run, brief = new_run("run"), new_run("brief")
    gpus(*brief.arguments, *keys, "train.steps=2")
    gate = tmp_path / "gate"
    command = [gpus.shardwave.path, *run.arguments, *keys]
    with subprocess.Popen(command, env=on_slow_disk(gpus, gate)) as process:
        try:
            wait_until(
                lambda: (
                    (run.folder / "metrics.jsonl").exists()
                    and '"step":4' in (run.folder / "metrics.jsonl").read_text().replace(" ", "")
                )
            )
            assert run.checkpoints() == []
        finally:
            gate.touch()
    assert process.returncode == 0
    assert [folder.name for folder in run.checkpoints()] == ["step-00000002", "step-00000004"]
    files = sorted(brief.checkpoints()[0].glob("*.safetensors"))
    assert len(files) == 2 * ranks
    for file in files:
        found = load_file(run.checkpoints()[0] / file.name)
        for name, values in load_file(file).items():
            np.testing.assert_allclose(found[name], values, rtol=0, atol=2e-4 * gpus.is_real, err_msg=name)
    assert "resuming from step 4" in gpus(*run.arguments, *keys, "train.steps=5").stderr


def test_a_command_finds_its_checkpoint_whole(gpus, run, tmp_path):
    listing = f'run.on_evaluation=ls "$SHARDWAVE_CHECKPOINT"/checkpoint.json >> {tmp_path / "seen"}'
    gpus(*run.arguments, *BRIEFLY, "run.eval_every=2", "run.checkpoint_every=2", listing)
    assert [line.split("/")[-2] for line in (tmp_path / "seen").read_text().split()] == [
        "step-00000002",
        "step-00000004",
    ]


def test_a_codec_that_was_kept_in_float32_on_a_gpu_encodes_without_sixteen_bits(gpus, run, clips, tmp_path):
    gpus(*run.arguments, *FAST, "train.steps=1", "train.precision=float32", "train.tf32=false")
    gpus("export", run.folder, "-o", tmp_path / "codec.safetensors")
    gpus("encode", clips, tmp_path / "out", "--codec", tmp_path / "codec.safetensors")
    assert "computed in tf32" in (tmp_path / "out/dataset.json").read_text()


@pytest.mark.parametrize("strategy", ["ddp", "full_shard"])
def test_a_run_that_diverges_keeps_the_checkpoint_that_was_being_written(gpus, run, tmp_path, strategy):
    gpus.need(2)
    keys = [*BRIEFLY, f"parallel.strategy={strategy}", "--nproc", "2", "run.checkpoint_every=1"]
    command = [gpus.shardwave.path, *run.arguments, *keys, "optimizer.lr=1e30"]
    gate = tmp_path / "gate"
    with subprocess.Popen(
        command, env=on_slow_disk(gpus, gate), stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            wait_until(lambda: list(run.folder.glob("checkpoints/.step-*/*.safetensors")))
            # Step 2 diverges meanwhile, and no rank may end.
            ranks = ranks_of(process)
            wait_until_blocked(ranks)
            assert len(ranks) == len(ranks_of(process)) == 2
        finally:
            gate.touch()
        assert "is not finite in step 2" in process.stderr.read()
    assert [folder.name for folder in run.checkpoints()] == ["step-00000001"]
