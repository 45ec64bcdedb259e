import os
import subprocess
import sys
from pathlib import Path

from built import BUILD


def test_jobs_whose_processes_are_killed_again_and_again_leave_what_undisturbed_ones_do():
    result = subprocess.run(
        [sys.executable, Path(__file__).with_name("kills.py"), "--kills", "150"],
        env=os.environ | {"PYTHONPATH": str(BUILD / "python")},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
