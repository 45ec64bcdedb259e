import subprocess
from pathlib import Path

import pytest
from codec_runs import Run, noisy_tones, write_clips
from gpu_runs import cpu_runs
from gpus import Gpus


@pytest.fixture
def clips(tmp_path):
    return write_clips(tmp_path / "clips", [noisy_tones(seed, 500 + 40 * seed) for seed in range(13)])


@pytest.fixture
def new_run(shardwave, clips, tmp_path):
    return lambda name, source=clips: Run(shardwave, source, tmp_path / name)


@pytest.fixture
def run(new_run):
    return new_run("run")


@pytest.fixture
def set_free_space(tmp_path, monkeypatch):
    """Makes all disks report so many free bytes to the commands that follow."""
    library = tmp_path / "free-space.so"
    source = Path(__file__).with_name("free_space.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    return lambda count: monkeypatch.setenv("FREE_BYTES", str(count))


@pytest.fixture
def roomy_disk(set_free_space):
    """A dry run asks for the room of a checkpoint, which at full size a test machine may lack."""
    set_free_space(10**13)


@pytest.fixture(params=["simulated", "real"])
def gpus(request, shardwave):
    return Gpus(shardwave, request.param)


@pytest.fixture
def simulated_gpus(shardwave):
    return Gpus(shardwave, "simulated")


@pytest.fixture(scope="session")
def on_cpu(shardwave, tmp_path_factory):
    """Gives a recipe's command, and the folder in which that ran on the CPU."""
    return cpu_runs(shardwave, tmp_path_factory)
