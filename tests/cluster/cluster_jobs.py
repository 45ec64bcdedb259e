"""Starting the processes of a job, and holding it at a known step."""

import os
import re
import subprocess
import sys
from pathlib import Path

from live_runs import wait_until

SETTINGS = ["train.steps=6", "run.eval_every=2", "run.checkpoint_every=2", "data.threads=1"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--no-python"]


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=120).stdout


def listening(*prefix):
    """The addresses on which trainers listen."""
    rows = output_of(*prefix, "ss", "--listening", "--tcp", "--numeric", "--processes").splitlines()
    return {row.split()[3].rpartition(":")[0] for row in rows if "shardwave-train" in row}


def rank_under(launcher, rank):
    """The id of the process that torchrun has started as that rank."""
    for pid in output_of("ps", "-o", "pid=", "--ppid", str(launcher.pid)).split():
        if f"RANK={rank}".encode() in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
            return int(pid)
    raise AssertionError(f"no rank {rank}")


class Gate:
    """With `setting`, rank 0 waits after it has saved step 2. The others meanwhile wait for it in step 3."""

    def __init__(self, folder):
        self.reached, self.opened, script = folder / "reached", folder / "opened", folder / "gate.sh"
        script.write_text(
            f'test "$SHARDWAVE_STEP" = 2 || exit 0\n'
            f"touch {self.reached}\n"
            f"until test -e {self.opened}; do sleep 0.1; done\n"
        )
        self.setting = f"run.on_evaluation=sh {script}"

    def wait(self):
        wait_until(self.reached.exists)

    def open(self):
        self.opened.touch()


class Process(subprocess.Popen):
    def __init__(self, command, log, env):
        self.log = log
        with log.open("w") as file:
            super().__init__(list(map(str, command)), stdout=file, stderr=file, env=os.environ | env)

    def output(self, status=0):
        assert self.wait(timeout=120) == status, self.log.read_text()
        return self.log.read_text()

    def error(self, status=1):
        """The one message with which it fails."""
        (message,) = re.findall(r"^shardwave: .*", self.output(status), re.MULTILINE)
        return message


class Processes:
    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def start(self, *command, env=None):
        self.started.append(Process(command, self.folder / f"{len(self.started)}.log", env or {}))
        return self.started[-1]

    def end(self):
        for process in self.started:
            process.kill()
            process.wait()
            print(process.log.read_text())
