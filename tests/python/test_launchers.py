"""What a process takes its place to be. tests/cluster/ has the same on a real SLURM."""

import json
import subprocess
import sys

import pytest

import shardwave as sw

# Task 0 of `srun --nodes=2 --ntasks=4`.
STEP = {
    "SLURM_JOB_ID": 2,
    "SLURM_STEP_ID": 0,
    "SLURM_PROCID": 0,
    "SLURM_LOCALID": 0,
    "SLURM_NODEID": 0,
    "SLURM_GTIDS": "0,1",
    "SLURMD_NODENAME": "node09",
    "SLURM_NNODES": 2,
    "SLURM_NTASKS": 4,
    "SLURM_TASKS_PER_NODE": "2(x2)",
    "SLURM_STEP_NODELIST": "node[09-10]",
    "SLURM_STEP_NUM_NODES": 2,
    "SLURM_STEP_NUM_TASKS": 4,
    "SLURM_STEP_TASKS_PER_NODE": "2(x2)",
}
LAST_TASK = STEP | {"SLURM_PROCID": 3, "SLURM_NODEID": 1, "SLURM_GTIDS": "2,3", "SLURMD_NODENAME": "node10"}
SCRIPT = {
    "SLURM_PROCID": 0,
    "SLURM_NODEID": 0,
    "SLURM_NNODES": 4,
    "SLURM_JOB_NUM_NODES": 4,
    "SLURM_NTASKS": 4,
}


def mpi(rank, size, local_rank, local_size):
    values = {"RANK": rank, "SIZE": size, "LOCAL_RANK": local_rank, "LOCAL_SIZE": local_size}
    return {f"OMPI_COMM_WORLD_{name}": value for name, value in values.items()}


@pytest.fixture
def export(monkeypatch):
    def export(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return export


def loader_of(source, **options):
    return sw.Loader(source, batch_size=1, seconds=0.1, threads=1, **options)


@pytest.mark.parametrize(
    ("variables", "ranks", "node"),
    [
        (STEP, (0, 4), (0, 2)),
        (LAST_TASK, (3, 4), (1, 2)),
        (LAST_TASK | {"WORLD_SIZE": 4}, (3, 4), (1, 2)),
        (LAST_TASK | {"WORLD_SIZE": 1}, (0, 1), (1, 2)),
        (SCRIPT, (0, 1), (0, 1)),
        # Scripts that were submitted from the step.
        (STEP | {"SLURM_NTASKS": 1}, (0, 1), (0, 1)),
        (STEP | {"SLURM_TASKS_PER_NODE": 1}, (0, 1), (0, 1)),
        (STEP | {"SLURM_GTIDS": 0}, (0, 1), (0, 1)),
        (STEP | {"SLURMD_NODENAME": "node03"}, (0, 1), (0, 1)),
        (STEP | {"SLURM_GTIDS": 0, "PMI_JOBID": "2.0", "PMI_RANK": 3, "PMI_SIZE": 4}, (0, 1), (0, 1)),
        # Lightning's launcher.
        ({"WORLD_SIZE": 2, "NODE_RANK": 0, "LOCAL_RANK": 1}, (1, 2), (0, 1)),
        ({"WORLD_SIZE": 4, "NODE_RANK": 1, "LOCAL_RANK": 1, "LOCAL_WORLD_SIZE": 2}, (3, 4), (0, 1)),
        (mpi(5, 6, 1, 2), (5, 6), (2, 3)),
        (STEP | mpi(5, 6, 1, 2), (5, 6), (2, 3)),
        (mpi(5, 6, 1, 2) | {"WORLD_SIZE": 6}, (5, 6), (2, 3)),
        (mpi(1, 2, 0, 1) | {"RANK": 5, "WORLD_SIZE": 8}, (5, 8), (1, 2)),
        ({"PMI_RANK": 2, "PMI_SIZE": 4, "MPI_LOCALRANKID": 0, "MPI_LOCALNRANKS": 2}, (2, 4), (1, 2)),
        ({"PMI_RANK": 2, "PMI_SIZE": 4}, (2, 4), (0, 1)),
        ({"MV2_COMM_WORLD_RANK": 1, "MV2_COMM_WORLD_SIZE": 3}, (1, 3), (0, 1)),
    ],
)
def test_the_innermost_launcher_gives_the_rank_and_the_node(
    manifest, tmp_path, export, variables, ranks, node
):
    export(variables)
    batch = loader_of(manifest).next()
    assert (batch.first_slot, batch.global_size) == ranks
    staged = sw.stage(manifest, tmp_path)
    assert (staged.node_rank, staged.nodes) == node


@pytest.mark.parametrize(
    "variables",
    [{"WORLD_SIZE": 2}, STEP | {"WORLD_SIZE": 8}, {"WORLD_SIZE": 4, "NODE_RANK": 1, "LOCAL_RANK": 1}],
)
def test_a_rank_that_nothing_tells_is_not_guessed(manifest, export, variables):
    export(variables)
    loader = loader_of(manifest)
    with pytest.raises(sw.UsageError, match="RANK is not set"):
        loader.next()
    export({"RANK": 1})
    assert loader.next().first_slot == 1


def test_a_node_that_mpirun_does_not_tell_is_not_guessed(manifest, tmp_path, export):
    export(mpi(1, 4, 0, 2))
    with pytest.raises(sw.UsageError, match="nodes and node_rank"):
        sw.stage(manifest, tmp_path)
    assert sw.stage(manifest, tmp_path, nodes=2, node_rank=1).node_rank == 1


@pytest.mark.parametrize(
    "launcher",
    [
        "mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo",
        "mpirun.mpich -iface lo",
    ],
)
def test_ranks_of_mpirun_get_their_own_shares(manifest, tmp_path, launcher):
    code = (
        "import json, os, sys, shardwave\n"
        "loader = shardwave.Loader(sys.argv[1], batch_size=1, seconds=0.1)\n"
        "with open(f'{sys.argv[2]}/{os.getpid()}.json', 'w') as file:\n"
        "    json.dump([batch['row'].item() for batch in loader], file)\n"
    )
    command = [*launcher.split(), "-n", "2", sys.executable, "-c", code, manifest, tmp_path]
    subprocess.run(command, check=True, timeout=300, stdin=subprocess.DEVNULL)
    first, second = (json.loads(file.read_text()) for file in tmp_path.glob("*.json"))
    assert (len(first), len(second), len({*first, *second})) == (11, 11, 22)


def test_one_process_reads_a_share_only_when_asked_to(manifest, tmp_path, export):
    sw.stage(manifest, tmp_path / "share", nodes=4, node_rank=0)
    with pytest.raises(sw.UsageError, match=r"node 0 of 4.*rank=0 and world_size=1"):
        loader_of(tmp_path / "share")
    with pytest.raises(sw.UsageError, match="node 0 of 4"):
        loader_of(tmp_path / "share", rank=0, world_size=2)
    assert len(list(loader_of(tmp_path / "share", rank=0, world_size=1))) == 6
    sw.stage(manifest, tmp_path / "all", nodes=1)
    assert len(list(loader_of(tmp_path / "all"))) == 23
    export({"WORLD_SIZE": 1})
    assert len(list(loader_of(tmp_path / "share"))) == 6
    export({"RANK": 0})
    with pytest.raises(sw.UsageError, match="node 0 of 4"):
        loader_of(tmp_path / "share")


def task_of_array(ids, own):
    """SLURM gives a step of 1 for any list."""
    values = {"ID": own, "MIN": min(ids), "MAX": max(ids), "COUNT": len(ids), "STEP": 1}
    return {f"SLURM_ARRAY_TASK_{name}": value for name, value in values.items()}


@pytest.mark.parametrize("ids", [[0, 2, 4], [1, 5, 6], [3, 17], [7], [10, 13, 16, 19]])
def test_the_tasks_of_a_listed_array_divide_the_work(manifest, tmp_path, export, ids):
    left = []
    for own in ids:
        export(task_of_array(ids, own))
        left.append(sw.prepare(manifest, tmp_path / "out", shard_bytes=10_000).unfinished_parts)
    assert left == sorted(set(left), reverse=True)
    assert left[-1] == 0
    assert len(sw.Dataset(tmp_path / "out")) == 23


def test_an_array_whose_places_cannot_be_told_is_refused(manifest, tmp_path, export):
    export(task_of_array([0, 3, 4, 6], 0))
    assert sw.prepare(manifest, tmp_path / "out", shard_bytes=10_000).unfinished_parts > 0
    export(task_of_array([0, 3, 4, 6], 3))
    with pytest.raises(sw.UsageError, match="--array=0-3"):
        sw.prepare(manifest, tmp_path / "out", shard_bytes=10_000)
    for own in range(4):
        export(task_of_array(range(4), own))
        sw.prepare(manifest, tmp_path / "out", shard_bytes=10_000)
    assert len(sw.Dataset(tmp_path / "out")) == 23
