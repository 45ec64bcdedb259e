import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

TIDY = Path(__file__).parents[2] / "scripts/lib/tidy.py"
CONFIG = """Checks: modernize-use-nullptr,readability-duplicate-include
WarningsAsErrors: "*"
HeaderFilterRegex: .*
"""
CLEAN = {f"{name}.cpp": f'#include "shared.h"\nint* {name}() {{ return nullptr; }}\n' for name in "abc"}


@pytest.fixture
def tidy(tmp_path):
    def run(changes):
        files = {".clang-tidy": CONFIG, "shared.h": "#pragma once\n"} | CLEAN | changes
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        entries = [
            {"directory": str(tmp_path), "file": str(path), "command": f"c++ -o {path}.o -c {path}"}
            for path in map(tmp_path.joinpath, CLEAN)
        ]
        (tmp_path / "compile_commands.json").write_text(json.dumps(entries))
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PATH": path}
        command = [sys.executable, TIDY, ".", "1", *CLEAN]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("a.cpp", "int* a() { return 0; }\n", "a.cpp:1:"),
        ("c.cpp", '#include "shared.h"\n\nint* c() { return 0; }\n', "c.cpp:3:"),
        ("b.cpp", '#include "shared.h"\n#include "shared.h"\n', "b.cpp:2:"),
        ("shared.h", "#pragma once\ninline int* shared() { return 0; }\n", "shared.h:2:"),
    ],
)
def test_a_finding_in_a_batch_is_told_at_its_place_every_time(tidy, name, text, place):
    for _ in range(2):
        result = tidy({name: text})
        assert result.returncode == 1
        assert place in result.stdout
    assert tidy({}).returncode == 0
    assert tidy({name: text}).returncode == 1


def test_files_that_clash_only_in_a_batch_pass(tidy):
    result = tidy(dict.fromkeys(CLEAN, "namespace {\n  int same = 0;\n}\n"))
    assert (result.returncode, result.stdout) == (0, "")
