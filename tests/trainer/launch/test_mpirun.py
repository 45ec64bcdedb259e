import socket
import subprocess

import pytest
from codec_runs import assert_same_up_to_rounding

pytestmark = pytest.mark.trainer


def under(launcher, *command):
    return subprocess.run(
        [*launcher, "-n", "2", *map(str, command)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )


def test_ranks_of_open_mpi_train_as_one(shardwave, run, new_run, tmp_path):
    alone = new_run("alone")
    alone.train()
    mpirun = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo"]
    result = under(mpirun, shardwave.path, *run.arguments, f"run.on_finish=env > {tmp_path}/variables")
    assert result.returncode == 0, result.stderr
    assert "on 2 ranks" in result.stderr
    assert_same_up_to_rounding(run, alone)
    assert "OMPI_COMM_WORLD_RANK=" not in (tmp_path / "variables").read_text()


def test_ranks_of_mpich_are_told_to_name_a_meeting_place(shardwave, run):
    mpirun = ["mpirun.mpich", "-iface", "lo"]
    assert "env MASTER_ADDR=NODE MASTER_PORT=29500" in under(mpirun, shardwave.path, *run.arguments).stderr
    with socket.create_server(("127.0.0.1", 0)) as unused:
        place = ["env", "MASTER_ADDR=localhost", f"MASTER_PORT={unused.getsockname()[1]}"]
    result = under(mpirun, *place, shardwave.path, *run.arguments)
    assert result.returncode == 0, result.stderr
    assert "on 2 ranks" in result.stderr
