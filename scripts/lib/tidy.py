"""Runs clang-tidy on the files, but not again on one that has passed with all the same inputs.

Usage: tidy.py BUILD_FOLDER JOBS FILE...
The passes are empty files in ~/.cache/shardwave/tidy, which may be deleted at any time.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = [
    "clang-tidy",
    "--quiet",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-fno-caret-diagnostics",
]
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shardwave/tidy"


@functools.cache
def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def inputs_of(unit: Path, entry: dict[str, str]) -> list[str] | None:
    """The options and the content of each included file, without the place of the checkout."""
    words = shlex.split(entry["command"])
    del words[words.index("-o") : words.index("-o") + 2]
    scan = subprocess.run([*words, "-M"], cwd=entry["directory"], capture_output=True, text=True, check=False)
    if scan.returncode != 0:
        return None
    included = shlex.split(scan.stdout.replace("\\\n", " "))[1:]
    configs = [folder / ".clang-tidy" for folder in unit.parents if (folder / ".clang-tidy").exists()]
    options = [word.replace(str(Path.cwd()), "") for word in words if word.startswith("-") and word[1] != "I"]
    return [
        str(unit),
        *options,
        *(digest_of(Path(entry["directory"], file)) for file in included),
        *map(digest_of, configs),
    ]


def passes(unit: Path, build: str, entry: dict[str, str] | None, version: str) -> bool:
    inputs = entry and inputs_of(unit, entry)
    record = PASSES / hashlib.sha256(repr([version, TIDY, inputs]).encode()).hexdigest()
    if inputs and record.exists():
        return True
    if subprocess.run([*TIDY, "-p", build, unit], check=False).returncode != 0:
        return False
    if inputs:
        record.touch()
    return True


def main() -> int:
    build, jobs, *units = sys.argv[1:]
    entries = {
        Path(entry["file"]).resolve(): entry
        for entry in json.loads(Path(build, "compile_commands.json").read_text())
    }
    version = subprocess.run([TIDY[0], "--version"], capture_output=True, text=True, check=True).stdout
    PASSES.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(int(jobs)) as pool:
        results = list(
            pool.map(lambda unit: passes(unit, build, entries.get(unit.resolve()), version), map(Path, units))
        )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
