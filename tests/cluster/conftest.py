"""These tests start daemons and change the network, so they exist only inside tests/cluster/run."""

import os

import pytest
from cluster_jobs import SETTINGS, Gate, Processes
from codec_runs import Run, noisy_tones, write_clips

if not os.environ.get("SHARDWAVE_CLUSTER"):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "clips"
    return write_clips(folder, [noisy_tones(seed, 500 + 40 * seed) for seed in range(13)])


def new_run(shardwave, clips, folder):
    run = Run(shardwave, clips, folder)
    run.arguments += SETTINGS
    return run


@pytest.fixture(scope="session")
def alone(shardwave, clips, tmp_path_factory):
    """The run on one rank that nothing disturbed."""
    run = new_run(shardwave, clips, tmp_path_factory.mktemp("alone") / "run")
    run.train()
    return run


@pytest.fixture
def run(shardwave, clips, tmp_path):
    return new_run(shardwave, clips, tmp_path / "run")


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path)
    yield gate
    gate.open()


@pytest.fixture
def processes(tmp_path):
    processes = Processes(tmp_path)
    yield processes
    processes.end()
