"""Fixtures for the tests that run the built commands."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from built import BUILD, HAS_TORCH, HAS_TRAINER, LEFT_OUT

PROGRESS_LINE = re.compile(r"^(?!shardwave:|warning:)[a-z ]+: \d+(/\d+)? \w+(, .*/s.*)?\n", re.MULTILINE)
UNSPELLED_OPTION = re.compile(r"\ufdd0|\\ufdd0")

collect_ignore = LEFT_OUT

if (BUILD / "python").is_dir():
    sys.path.insert(0, str(BUILD / "python"))
    os.environ["PYTHONPATH"] = str(BUILD / "python")


class Shardwave:
    """Runs the command line."""

    path = BUILD / "bin" / "shardwave"

    def __init__(self, scratch):
        self.scratch = scratch

    def __call__(self, *arguments, check=True, env=None, cwd=None, timeout=600):
        result = subprocess.run(
            [self.path, *map(str, arguments)],
            capture_output=True,
            text=True,
            env={**os.environ, **(env or {})},
            cwd=cwd,
            timeout=timeout,
            check=False,
        )
        # Whether a command lasts long enough to log its progress depends on the machine.
        result.stderr = PROGRESS_LINE.sub("", result.stderr)
        assert result.returncode in ((0,) if check else (0, 1, 2)), result.stderr
        assert "Sanitizer" not in result.stderr, result.stderr
        assert "runtime error:" not in result.stderr, result.stderr
        assert not UNSPELLED_OPTION.search(result.stdout + result.stderr), result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def array(self, source, row, *arguments, **options):
        """One value, as `show -o` saves it."""
        file = self.scratch / "value.npy"
        self("show", source, "--row", row, *arguments, "-o", file, **options)
        return np.load(file)

    def error(self, *arguments, status=1, **options):
        """The one line with which the command fails."""
        result = self(*arguments, check=False, **options)
        assert result.returncode == status, result.stderr
        assert result.stdout == ""
        (message,) = result.stderr.splitlines()
        assert "internal error" not in message
        return message


@pytest.fixture(scope="session", autouse=True)
def _private_indexes_and_no_gpu(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHARDWAVE_INDEX_DIR", str(tmp_path_factory.mktemp("indexes")))
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setenv("SHARDWAVE_PYTHON", sys.executable)
        yield


@pytest.fixture
def tmp_path(tmp_path_factory):
    """Not named after its test: a table in a folder with a name like "csv" seeks audio in its siblings."""
    return tmp_path_factory.mktemp("case")


@pytest.fixture(scope="session")
def shardwave(tmp_path_factory):
    return Shardwave(tmp_path_factory.mktemp("scratch"))


@pytest.fixture(scope="session")
def corpus():
    """The folder of real public files that SHARDWAVE_CORPUS names."""
    if not os.environ.get("SHARDWAVE_CORPUS"):
        pytest.skip("SHARDWAVE_CORPUS is not set")
    return Path(os.environ["SHARDWAVE_CORPUS"]).resolve()


@pytest.fixture(scope="session")
def torch():
    """PyTorch, for a test in a file whose other tests run without it."""
    if not HAS_TORCH:
        pytest.skip("a set-up without the trainer has no PyTorch")
    import torch

    return torch


def pytest_runtest_setup(item):
    if item.get_closest_marker("trainer") and not HAS_TRAINER:
        pytest.skip("this build has no trainer")
    if item.get_closest_marker("slow") and not os.environ.get("SHARDWAVE_SLOW"):
        pytest.skip("SHARDWAVE_SLOW is not set")
