"""What the benchmarks share: running the built command, taking turns, and naming the machine."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("SHARDWAVE_BUILD", Path(__file__).resolve().parents[2] / "build"))
SHARDWAVE = BUILD / "bin" / "shardwave"
DEPS = Path(os.environ.get("SHARDWAVE_DEPS", Path(__file__).resolve().parents[2] / ".deps")).resolve()
CPUS = len(os.sched_getaffinity(0))


def shardwave(*arguments: object) -> Any:
    """Runs a command with --json and returns its result."""
    result = subprocess.run(
        [SHARDWAVE, *map(str, arguments), "--json"], capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        sys.exit(result.stderr)
    return json.loads(result.stdout)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder under TMPDIR that also takes the indexes, and goes afterwards."""
    with tempfile.TemporaryDirectory(prefix="shardwave-bench-") as folder:
        os.environ["SHARDWAVE_INDEX_DIR"] = f"{folder}/indexes"
        yield Path(folder)


def medians_in_turn(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each contender's median. They take turns, so that a change in the machine's load touches all."""
    figures: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            figures[name].append(measure())
            print(f"  {name}: {figures[name][-1]:.6g}", file=sys.stderr)
    return {name: statistics.median(values) for name, values in figures.items()}


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), "a CPU")
    return f"{CPUS} cores of {model}"
