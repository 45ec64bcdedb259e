"""The check of includes, on a small tree of its own."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/lib/floors.py"
FLOORS = ["lib/base", "lib/formats/old", "lib/formats/*", "lib/formats"]


@pytest.mark.parametrize(
    ("folder", "included", "fault"),
    [
        ("lib/formats/new", "lib/formats/new", ""),
        ("lib/formats/new", "lib/formats/old", ""),
        ("lib/formats", "lib/formats/new", ""),
        ("lib/formats/new", "lib/formats", "lies above"),
        ("lib/formats/new", "lib/formats/other", "lies above"),
        ("lib/formats/old", "lib/formats/new", "lies above"),
        ("lib/stray", "lib/base", "is no floor"),
    ],
)
def test_a_star_stands_for_unlisted_folders(tmp_path: Path, folder: str, included: str, fault: str) -> None:
    for name in ("lib/base", "lib/formats/old", folder):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
    (tmp_path / "floors.txt").write_text("\n".join(FLOORS))
    (tmp_path / folder / "a.cpp").write_text(f'#include "shardwave/{included}/b.h"\n')
    command = [sys.executable, str(SCRIPT), "floors.txt", f"{folder}/a.cpp"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == (1 if fault else 0)
    assert fault in result.stderr
