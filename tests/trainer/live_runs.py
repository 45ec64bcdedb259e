"""Runs that are watched and disturbed while they train."""

import collections
import contextlib
import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ENDLESS = "train.steps=1000000"
# Checkpoints fall between the lines of the log, and epochs are 2 steps long.
INTERVALS = ["run.checkpoint_every=3", "run.log_every=2", "run.eval_every=4"]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def last_step(run):
    return max((int(folder.name.removeprefix("step-")) for folder in run.checkpoints()), default=0)


@contextlib.contextmanager
def training(run, *more):
    """Trains without end, gives the process once it has saved anew, and sends it SIGKILL afterwards."""
    saved = last_step(run)
    command = [run.shardwave.path, *run.arguments, ENDLESS, *INTERVALS, *more]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: last_step(run) > saved or process.poll() is not None)
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.kill()
            # The pipe ends only when the ranks, which share it, are gone too.
            if not process.stderr.closed:
                process.communicate(timeout=60)


def ranks_of(launcher):
    def parent(stat):
        with contextlib.suppress(OSError):
            return int(stat.read_text().rpartition(")")[2].split()[1])

    return [
        int(stat.parent.name) for stat in Path("/proc").glob("[0-9]*/stat") if parent(stat) == launcher.pid
    ]


def wait_until_blocked(ranks):
    """Until the main thread of each has ended or stays asleep. One that waits for a CPU is not asleep."""

    def state(rank):
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{rank}/task/{rank}/status").read_text()
            return " ".join(re.findall(r"^(?:State|voluntary_ctxt_switches):\s*(\w+)", status, re.M))
        return "X"

    looks = collections.deque(maxlen=50)

    def is_blocked():
        looks.append([state(rank) for rank in ranks])
        return looks.count(looks[0]) == looks.maxlen and all(each[0] in "SZX" for each in looks[0])

    wait_until(is_blocked)


def variables_of_srun(tasks):
    """Those that it gives each task of a job on one node."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        job = {"MASTER_PORT": str(unused.getsockname()[1]), "SLURM_STEP_NODELIST": "localhost"}
    job |= dict.fromkeys(["SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"], str(tasks))
    return [job | dict.fromkeys(["SLURM_PROCID", "SLURM_LOCALID"], str(task)) for task in range(tasks)]


def as_tasks_of_srun(*commands):
    """Calls each with the variables of its task as `env`."""
    with ThreadPoolExecutor(len(commands)) as pool:
        variables = variables_of_srun(len(commands))
        tasks = [pool.submit(run, env=env) for run, env in zip(commands, variables, strict=True)]
    return [task.result() for task in tasks]
