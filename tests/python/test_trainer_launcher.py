"""The script with which the trainer's wheel starts, in made-up environments."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "python" / "shardwave_train"


def install_torch(site, version):
    (site / "torch").mkdir(parents=True)
    (site / "torch/__init__.py").write_text("raise ImportError('importing it would take seconds')")
    (site / "torch/version.py").write_text(f"__version__ = {version!r}")


@pytest.fixture
def start(tmp_path):
    """In place of the trainer, a script prints its search path and arguments. torch goes into `other`."""
    site = tmp_path / "site"
    shutil.copytree(PACKAGE, site / "shardwave_train")
    information = site / "shardwave_train-0.1.0+torch2.11.0.dist-info"
    information.mkdir()
    (information / "METADATA").write_text("Name: shardwave_train\nVersion: 0.1.0+torch2.11.0\n")
    program = site / "shardwave_train/bin/shardwave-train"
    program.parent.mkdir()
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$LD_LIBRARY_PATH" "$SHARDWAVE_USERS_LIBRARY_PATH" "$@"\n')
    program.chmod(0o755)
    command = [sys.executable, "-S", "-c", "import shardwave_train; shardwave_train.main()", "train", "a b"]
    variables = {"PYTHONPATH": f"{site}:{tmp_path / 'other'}", "LD_LIBRARY_PATH": "/mine"}
    return lambda: subprocess.run(
        command, env=variables, cwd=tmp_path, capture_output=True, text=True, check=False
    )


def test_it_starts_on_torchs_libraries_wherever_they_are(start, tmp_path):
    install_torch(tmp_path / "other", "2.11.0+cu130")
    (tmp_path / "other/nvidia/cu13/lib").mkdir(parents=True)
    search = f"{tmp_path}/other/torch/lib:{tmp_path}/other/nvidia/cu13/lib:/mine"
    assert start().stdout.splitlines() == [search, "/mine", "train", "a b"]


@pytest.mark.parametrize(
    ("version", "finding"), [(None, "has none"), ("2.11.1", "has 2.11.1"), ("2.16.0+cpu", "has 2.16.0;")]
)
def test_another_torch_gets_one_message(start, tmp_path, version, finding):
    if version:
        install_torch(tmp_path / "other", version)
    result = start()
    (message,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert finding in message
    assert "pip install torch==2.11.0" in message
