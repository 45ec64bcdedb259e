"""The examples, on a real SLURM with the nodes node08 to node10."""

import json
import os
import select
import subprocess
import sys
from pathlib import Path

import pytest
from cluster_jobs import listening, output_of
from codec_runs import assert_same_up_to_rounding
from live_runs import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples" / "slurm"


@pytest.fixture(scope="module", autouse=True)
def _slurm(shardwave, tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")

    def is_up():
        assert daemons.poll() is None
        if not (folder / "node10.pid").exists():
            return False
        return output_of("sinfo", "--noheader", "--format=%D %t").strip() == "3 idle"

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("PATH", str(shardwave.path.parent), prepend=os.pathsep)
        with subprocess.Popen([Path(__file__).with_name("slurm"), folder]) as daemons:
            try:
                wait_until(is_up)
                yield
            finally:
                daemons.terminate()


@pytest.fixture
def sbatch(processes, tmp_path):
    """Gives a process that ends with the job and has its exit status."""

    def submit(*arguments):
        options = ["--wait", f"--output={tmp_path}/job.log"]
        return processes.start("sbatch", *options, *arguments)

    yield submit
    print(*(log.read_text() for log in tmp_path.glob("job.log")))


def test_the_time_limit_requeues_the_job_and_it_goes_on_with_fewer_nodes(run, alone, gate, sbatch, tmp_path):
    # The signal is due after a minute. It also ends the command that holds the job at the gate.
    waiter = sbatch(
        "--time=6",
        "--export=ALL,RANKS_PER_NODE=1",
        EXAMPLES / "train.sbatch",
        *run.arguments[1:],
        gate.setting,
    )
    gate.wait()
    output_of("scontrol", "update", "nodename=node08", "state=drain", "reason=test")
    try:
        waiter.output()
    finally:
        output_of("scontrol", "update", "nodename=node08", "state=resume")
    first, stop, second = (tmp_path / "job.log").read_text().partition("after step 2; the same command")
    assert stop
    assert "on 3 ranks" in first
    assert "on 2 ranks" in second
    assert "resuming from step 2" in second
    assert_same_up_to_rounding(run, alone)


@pytest.fixture
def sbatch_with_ranks(sbatch, tmp_path):
    """Runs train.sbatch with a shell script for each rank, which can choose when to exit."""

    def run(script, *options, variables="", meanwhile=lambda: None):
        stand_in = tmp_path / "shardwave"
        stand_in.write_text(f"#!/bin/sh\ncd {tmp_path}\n{script}\n")
        stand_in.chmod(0o755)
        export = f"--export=ALL,PATH={tmp_path}:{os.environ['PATH']}{variables}"
        waiter = sbatch(*options, export, EXAMPLES / "train.sbatch")
        meanwhile()
        waiter.output()
        return (tmp_path / "job.log").read_text()

    return run


def test_the_example_fits_its_smallest_node(sbatch_with_ranks):
    assert sbatch_with_ranks("echo rank", "--nodes=3").count("rank\n") == 6


def test_rank_0_may_finish_late_where_srun_has_a_wait_time(sbatch_with_ranks, processes, tmp_path):
    script = """
        test "$SLURM_PROCID" = 0 || exec touch left
        until test -e released; do sleep 0.1; done
        echo finished
    """

    def release_once_srun_has_ended_a_later_job():
        wait_until((tmp_path / "left").exists)
        rank_0_stays = 'test "$SLURM_PROCID" != 0 || exec sleep infinity'
        later = processes.start("srun", "--ntasks=2", "sh", "-c", rank_0_stays, env={"SLURM_WAIT": "3"})
        assert later.wait(timeout=120) != 0
        assert "First task exited 3s ago" in later.log.read_text()
        (tmp_path / "released").touch()

    assert "finished" in sbatch_with_ranks(
        script, "--nodes=1", variables=",SLURM_WAIT=1", meanwhile=release_once_srun_has_ended_a_later_job
    )


def test_a_stopped_job_is_requeued_though_a_rank_is_slow_to_exit(sbatch_with_ranks):
    script = """
        test -z "$SLURM_RESTART_COUNT" || exec echo resumed
        if test "$SLURM_PROCID" = 0; then
            until test -e ready; do sleep 0.1; done
            exit 138
        fi
        # This rank stays until srun ends it.
        trap "exit 0" TERM
        touch ready
        while :; do sleep 0.1; done
    """
    assert "resumed" in sbatch_with_ranks(script, "--nodes=1")


def test_a_failed_job_is_not_requeued(run, sbatch, tmp_path):
    # With a second rank the status would be 2 or 143, by whether srun ends that one before it exits.
    one_rank = ["--nodes=1", "--export=ALL,RANKS_PER_NODE=1"]
    waiter = sbatch(*one_rank, EXAMPLES / "train.sbatch", *run.arguments[1:], "train.stepz=1")
    waiter.output(status=2)
    assert "train.stepz" in (tmp_path / "job.log").read_text()


def test_srun_trains_and_evaluates_with_uneven_tasks_per_node(shardwave, run, alone, processes):
    srun = ["srun", "--nodelist=node[09-10]", "--ntasks=3"]
    layout = output_of(*srun, "printenv", "SLURM_STEP_NODELIST", "SLURM_STEP_TASKS_PER_NODE")
    assert set(layout.split()) == {"node[09-10]", "2,1"}
    # If the command took itself for a rank, it would wait for the others.
    score = f"run.on_finish=shardwave eval {run.folder} --json > {run.folder}/score.json"
    assert "on 3 ranks" in processes.start(*srun, "shardwave", *run.arguments, score).output()
    assert_same_up_to_rounding(run, alone)
    scored_alone = json.loads((run.folder / "score.json").read_text())
    scored = json.loads(output_of(*srun, "shardwave", "eval", run.folder, "--json"))
    assert scored["metrics"] == pytest.approx(scored_alone["metrics"], rel=2e-4)


def test_a_job_on_one_node_listens_on_loopback_only(run, gate, processes):
    job = processes.start(
        "srun", "--nodelist=node09", "--ntasks=2", "shardwave", *run.arguments, gate.setting
    )
    gate.wait()
    assert listening() == {"127.0.0.1"}
    gate.open()
    assert "on 2 ranks" in job.output()


def test_an_array_prepares_what_one_process_does(shardwave, clips, sbatch, tmp_path):
    def files_in(folder):
        return {
            str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()
        }

    options = ["--shard-bytes", "4000"]
    shardwave("prepare", clips, tmp_path / "by-one", *options)
    waiter = sbatch(
        "--array=0-3",
        "--cpus-per-task=1",
        EXAMPLES / "prepare.sbatch",
        clips,
        tmp_path / "by-array",
        *options,
    )
    waiter.output()
    expected = files_in(tmp_path / "by-one")
    assert len(expected) > 4
    assert files_in(tmp_path / "by-array") == expected


def test_a_wrapped_array_prepares_and_every_task_may_stage(shardwave, clips, sbatch, processes, tmp_path):
    data = tmp_path / "data"
    sbatch("--array=0-3", "--wrap", f"shardwave prepare {clips} {data} --shard-bytes 4000").output()
    rows = shardwave.json("inspect", clips)["splits"]["train"]["rows"]
    # The nodes share one disk here, so each needs a folder of its own.
    stage = f"shardwave stage {data} {tmp_path}/$SLURMD_NODENAME"
    processes.start("srun", "--nodelist=node[09-10]", "--ntasks=3", "sh", "-c", stage).output()
    shares = [
        shardwave.json("inspect", tmp_path / node)["splits"]["train"]["rows"] for node in ("node09", "node10")
    ]
    assert sorted(shares) == [rows // 2, rows - rows // 2]


@pytest.fixture
def probe(clips, tmp_path):
    """A command that notes its loader's rank, world size and rows, and a check of the notes."""
    notes = tmp_path / "notes"
    notes.mkdir()
    script = tmp_path / "probe"
    script.write_text(
        f"""#!{sys.executable}
import json, os, pathlib, shardwave
batches = list(shardwave.Loader("{clips}", batch_size=1, seconds=0.01, threads=1))
note = [batches[0].first_slot, batches[0].global_size, [batch["row"].item() for batch in batches]]
partial = pathlib.Path(f"{tmp_path}/{{os.getpid()}}.json")
partial.write_text(json.dumps(note))
partial.rename(f"{notes}/{{partial.name}}")
"""
    )
    script.chmod(0o755)

    def assert_ranks(count):
        wait_until(lambda: len(list(notes.iterdir())) >= count)
        found = sorted(json.loads(note.read_text()) for note in notes.iterdir())
        assert [note[:2] for note in found] == [[rank, count] for rank in range(count)]
        rows = [row for note in found for row in note[2]]
        assert len(rows) == len(set(rows)) == 13 // count * count

    return script, assert_ranks


def test_world_size_may_be_exported_under_srun(probe, sbatch):
    script, assert_ranks = probe
    sbatch("--nodes=2", "--ntasks=3", "--wrap", f"export WORLD_SIZE=$SLURM_NTASKS; srun {script}").output()
    assert_ranks(3)


@pytest.mark.parametrize(
    "shape", ["--nodelist=node08 --nodes=1 --ntasks=1", "--nodelist=node[09-10] --nodes=2"]
)
def test_a_job_submitted_from_a_step_is_one_of_one(probe, tmp_path, shape):
    """The second job has the very shape of the step, so no variable gives it away."""
    script, assert_ranks = probe
    submit = f"test $SLURM_PROCID != 0 || sbatch {shape} --output={tmp_path}/job.log --wrap {script}"
    output_of("srun", "--nodelist=node[09-10]", "--ntasks=2", "sh", "-c", submit)
    assert_ranks(1)


def test_a_step_inside_such_a_job_has_its_own_ranks(probe, tmp_path):
    script, assert_ranks = probe
    job = f"sbatch --nodes=1 --ntasks=3 --output={tmp_path}/job.log --wrap 'srun {script}'"
    output_of("srun", "--nodelist=node09", "--ntasks=2", "sh", "-c", f"test $SLURM_PROCID != 0 || {job}")
    assert_ranks(3)


@pytest.mark.parametrize("is_typed", [True, False])
def test_what_is_typed_into_a_shell_of_several_tasks_runs_alone(probe, is_typed):
    script, assert_ranks = probe
    terminal, its_end = os.openpty()
    command = ["srun", "--nodelist=node09", "--ntasks=2", "--pty", "sh" if is_typed else script]
    with subprocess.Popen(command, stdin=its_end, stdout=its_end) as srun:
        try:
            # srun discards what was typed before it has set up the terminal.
            if is_typed:
                assert select.select([terminal], [], [], 60)[0]
                os.write(terminal, f"{script}; exit\n".encode())
            assert_ranks(1 if is_typed else 2)
        finally:
            srun.terminate()
    os.close(terminal)
    os.close(its_end)


def test_ranks_of_mpirun_in_a_job_are_not_the_tasks_of_its_daemons(probe, sbatch):
    script, assert_ranks = probe
    sbatch("--nodes=2", "--wrap", f"mpirun.mpich -n 4 {script}").output()
    assert_ranks(4)


def test_a_batch_script_stages_all_of_the_data(shardwave, clips, sbatch, tmp_path):
    sbatch("--nodes=3", "--wrap", f"shardwave stage {clips} {tmp_path}/local").output()
    assert shardwave.json("inspect", tmp_path / "local")["splits"]["train"]["rows"] == 13


@pytest.mark.parametrize("tasks", ["0,2,4", "1,5,6", "0,3,6,9"])
def test_a_listed_array_prepares_all_rows(shardwave, clips, sbatch, tmp_path, tasks):
    sbatch(
        f"--array={tasks}", "--wrap", f"shardwave prepare {clips} {tmp_path}/data --shard-bytes 4000"
    ).output()
    assert shardwave.json("inspect", tmp_path / "data")["splits"]["train"]["rows"] == 13
