import subprocess
import sys
from pathlib import Path

import pytest

FLOORS = Path(__file__).parents[2] / "scripts/lib/floors.py"
LISTING = """# From the bottom up.

data/core     Errors
data/formats  What reads files
data          The dataset
tools
"""
DOWNWARD = {
    "data/core/error.h": "#include <string>\n#include <fmt/core.h>\n",
    "data/core/text.h": '#include "error.h"\n// #include "shardwave/data/dataset.h"\n',
    "data/formats/tar.h": '#include "shardwave/data/core/text.h"\n',
    "data/dataset.h": '#include "formats/tar.h"\n#include <shardwave/data/core/error.h>\n',
    "tools/main.cpp": '#include "shardwave/data/dataset.h"\n',
    "tests/any_test.cpp": '#include "shardwave/tools/main.h"\n',
}


@pytest.fixture
def faults_with(tmp_path):
    def run(changes):
        files = DOWNWARD | changes
        for name, text in ({"floors.txt": LISTING} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        command = [sys.executable, FLOORS, "floors.txt", *(files.keys() - {"floors.txt"})]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == (1 if result.stderr else 0)
        return result.stderr.splitlines()

    return run


def test_includes_that_run_downward_pass(faults_with):
    assert faults_with({}) == []


@pytest.mark.parametrize(
    "line",
    [
        '#include "shardwave/data/formats/tar.h"',
        "#include <shardwave/data/formats/tar.h>",
        '  #  include "shardwave/data/formats/tar.h"  // Why.',
        '#include "../formats/tar.h"',
    ],
)
def test_an_include_that_runs_upward_is_told_at_its_line(faults_with, line):
    (fault,) = faults_with({"data/core/text.h": f"#pragma once\n\n{line}\n"})
    assert fault.startswith("data/core/text.h:3: ")
    assert "formats/tar.h lies above data/core" in fault


def test_a_folder_lies_above_its_subfolders_if_the_list_says_so(faults_with):
    (fault,) = faults_with({"data/formats/tar.h": '#include "../dataset.h"\n'})
    assert fault.startswith("data/formats/tar.h:1: ../dataset.h lies above data/formats")


def test_a_folder_that_is_not_listed_fails(faults_with):
    (fault,) = faults_with({"data/formats/zip/zip.h": ""})
    assert fault.startswith("data/formats/zip/zip.h: ")
    assert "add data/formats/zip to the list" in fault


def test_a_listed_folder_that_is_gone_fails(faults_with):
    assert faults_with({"floors.txt": LISTING + "tools/old\n"}) == [
        "floors.txt: there is no folder tools/old"
    ]
