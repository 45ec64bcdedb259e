"""NCCL, the reducer and the sharding on a group of one rank, which is all that one GPU can show of them."""

import os
import signal
import subprocess

import numpy as np
import pytest
from gpu_runs import STRATEGIES, WAITS, assert_same_curve, assert_waits_only_to_log
from live_runs import variables_of_srun
from safetensors.numpy import load_file

pytestmark = pytest.mark.trainer


def in_a_group():
    return variables_of_srun(1)[0] | {"SHARDWAVE_GROUP_OF_ONE": "1", "NCCL_DEBUG": "VERSION"}


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("recipe", ["nar", pytest.param("codec", marks=pytest.mark.slow)])
def test_a_group_of_one_trains_as_the_cpu_does(gpus, on_cpu, tmp_path, recipe, strategy):
    command, expected = on_cpu(recipe)
    keys = [f"parallel.strategy={strategy}", "train.micro_batch_size=2", "device=cuda", f"run.dir={tmp_path}"]
    result = gpus(*command, *keys, env=in_a_group() | WAITS)
    assert ("NCCL version" in result.stdout + result.stderr) == gpus.is_real
    assert "strides" not in result.stderr
    assert_waits_only_to_log(result)
    assert_same_curve(tmp_path, expected, gpus.tolerance)
    weights = load_file(tmp_path / "last/model.safetensors")
    for name, values in load_file(expected / "last/model.safetensors").items():
        np.testing.assert_allclose(weights[name], values, rtol=0, atol=gpus.tolerance / 20, err_msg=name)


@pytest.mark.parametrize("strategy", STRATEGIES[1:])
def test_gathering_in_sixteen_bits_changes_no_loss(gpus, on_cpu, tmp_path, strategy):
    command = [*on_cpu("waveform-diffusion")[0], "device=cuda", "train.precision=bfloat16"]
    gpus(*command, f"run.dir={tmp_path / 'alone'}")
    gpus(*command, f"run.dir={tmp_path / 'group'}", f"parallel.strategy={strategy}", env=in_a_group())
    assert_same_curve(tmp_path / "group", tmp_path / "alone", 0.02 if gpus.is_real else 1e-6)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_its_collectives_do_pass_through_the_backend(simulated_gpus, on_cpu, tmp_path, strategy):
    command = [
        simulated_gpus.shardwave.path,
        *on_cpu("nar")[0],
        f"parallel.strategy={strategy}",
        f"run.dir={tmp_path}",
    ]
    variables = os.environ | simulated_gpus.env | in_a_group() | {"SIMULATED_GPU_FAULT": "die"}
    assert (
        subprocess.run(command, env=variables, capture_output=True, check=False).returncode == -signal.SIGKILL
    )
