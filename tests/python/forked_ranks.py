"""Ranks on loopback that are forked from one process, so that a framework is imported only once."""

import json
import os
import signal
import socket
import subprocess
import sys
import traceback
from pathlib import Path


def start(function, world_size=2):
    """The ids of the processes, each of which calls `function()` in the environment of one rank."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    sys.stdout.flush()
    return [os.fork() or _be_rank(function, rank, world_size, port) for rank in range(world_size)]


def _be_rank(function, rank, world_size, port):
    status = 1
    try:
        names = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": world_size, "LOCAL_WORLD_SIZE": world_size}
        names |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
        if world_size > 1:
            os.environ.update({name: str(value) for name, value in names.items()})
        signal.alarm(1500)  # Ranks that wait for each other must not outlive the tests.
        function()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def kill(ranks):
    for pid in ranks:
        os.kill(pid, signal.SIGKILL)
    for pid in ranks:
        os.waitpid(pid, 0)


def wait(ranks, until_stopped=False):
    """Until all have ended well, or have stopped. Anything else ends the others and this process."""
    living, running = set(ranks), set(ranks)
    while running:
        pid, status = os.waitpid(-1, os.WUNTRACED if until_stopped else 0)
        if pid not in running:
            continue
        running.remove(pid)
        if not os.WIFSTOPPED(status):
            living.remove(pid)
            if status or until_stopped:
                kill(living)
                sys.exit(f"a rank ended with the status {status}")


def run(function, world_size=2):
    wait(start(function, world_size))


def results_of(script, folder, *arguments):
    """Runs a script that calls `note`. For each case, what each rank noted."""
    env = os.environ | {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, Path(__file__).with_name(script), folder, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=env, cwd=folder)
    assert result.returncode == 0, result.stderr
    results = {}
    for file in sorted(folder.glob("*.noted")):
        results.setdefault(file.name.rsplit(".", 2)[0], []).append(json.loads(file.read_text()))
    return results


def note(case, value):
    text = json.dumps(value, default=lambda array: array.tolist())
    Path(sys.argv[1], f"{case}.{os.environ.get('RANK', 0)}.noted").write_text(text)
