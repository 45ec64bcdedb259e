"""Runs clang-tidy on the files, but not again on one that has passed with all the same inputs.

Usage: tidy.py BUILD_FOLDER JOBS FILE...
The passes are empty files in ~/.cache/shardwave/tidy, which may be deleted at any time.

Most of the time goes into library headers, so files with the same options are checked as one text. A file
that such a batch blames is checked again alone, and only that verdict is shown.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TIDY = [
    "clang-tidy",
    "--quiet",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-fno-caret-diagnostics",
]
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shardwave/tidy"
BATCH_FILES = 16
# A name that a line defines outside any class or function: clang-format leaves those lines unindented.
DEFINITION = re.compile(
    r"^(?:(?:class|struct|enum class|enum) (\w+)(?![\w:])"
    r"|using [\w:]*?(\w+)[ ;]"
    r"|\w[^(=\n]*?[ *&](\w+)(?:[({]| =))",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Unit:
    path: Path
    text: str
    # Equal for files that may share a batch.
    settings: tuple[str, ...]
    record: Path | None

    @functools.cached_property
    def names(self) -> set[str]:
        return {"".join(groups) for groups in DEFINITION.findall(self.text)}


@functools.cache
def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def unit_of(path: Path, entry: dict[str, str] | None, version: str) -> Unit:
    """Its record is named after the options and each included file's content, wherever the checkout is."""
    text = path.read_text()
    alone = Unit(path, text, (str(path),), None)
    if entry is None:
        return alone
    words = shlex.split(entry["command"])
    del words[words.index("-o") : words.index("-o") + 2]
    scan = subprocess.run([*words, "-M"], cwd=entry["directory"], capture_output=True, text=True, check=False)
    if scan.returncode != 0:
        return alone
    included = shlex.split(scan.stdout.replace("\\\n", " "))[1:]
    configs = [digest_of(config) for folder in path.parents if (config := folder / ".clang-tidy").exists()]
    options = [word.replace(str(Path.cwd()), "") for word in words if word.startswith("-") and word[1] != "I"]
    inputs = [
        str(path),
        *options,
        *(digest_of(Path(entry["directory"], file)) for file in included),
        *configs,
    ]
    record = PASSES / hashlib.sha256(repr([version, TIDY, inputs]).encode()).hexdigest()
    # Macros would reach into the files that follow.
    has_macros = re.search(r"^#\s*(define|undef|if)", text, re.MULTILINE)
    return Unit(path, text, alone.settings if has_macros else (*words[:-1], *configs), record)


def batches_of(units: list[Unit]) -> list[list[Unit]]:
    batches: list[list[Unit]] = []
    for unit in units:
        for batch in batches:
            clashes = any(unit.names & other.names for other in batch)
            if batch[0].settings == unit.settings and len(batch) < BATCH_FILES and not clashes:
                batch.append(unit)
                break
        else:
            batches.append([unit])
    return sorted(batches, key=len, reverse=True)


def joined_lines(batch: list[Unit]) -> list[tuple[str, Unit]]:
    lines: list[tuple[str, Unit]] = []
    for unit in batch:
        included = {line for line, _ in lines if line.startswith("#include")}
        for line in unit.text.splitlines():
            # Only once for each file, so that one which repeats an include is still told.
            lines.append(("" if line in included else line, unit))
            included.discard(line)
    return lines


def blamed_in(batch: list[Unit], build: str) -> list[Unit]:
    """Checks the batch in the place of its first file. A finding in a header blames them all."""
    first, lines = batch[0].path.resolve(), joined_lines(batch)
    with tempfile.TemporaryDirectory() as scratch:
        joined, overlay = Path(scratch, "joined.cpp"), Path(scratch, "overlay.json")
        joined.write_text("".join(f"{line}\n" for line, _ in lines))
        replacement = {"type": "file", "name": str(first), "external-contents": str(joined)}
        overlay.write_text(json.dumps({"version": 0, "use-external-names": False, "roots": [replacement]}))
        folders = [
            f"--extra-arg=-iquote{folder}" for folder in {unit.path.resolve().parent for unit in batch}
        ]
        command = [*TIDY, "-p", build, f"--vfsoverlay={overlay}", *folders, str(first)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return []
    numbers = re.findall(rf"^{re.escape(str(first))}:(\d+):\d+: error", result.stdout, re.MULTILINE)
    return list(dict.fromkeys(lines[int(number) - 1][1] for number in numbers)) or batch


def passes(batch: list[Unit], build: str) -> bool:
    if len(batch) == 1:
        if subprocess.run([*TIDY, "-p", build, batch[0].path], check=False).returncode != 0:
            return False
    elif blamed := blamed_in(batch, build):
        rest = [unit for unit in batch if unit not in blamed]
        verdicts = [passes(part, build) for part in (*([unit] for unit in blamed), rest) if part]
        return all(verdicts)
    for unit in batch:
        if unit.record:
            unit.record.touch()
    return True


def main() -> int:
    build, jobs, *files = sys.argv[1:]
    entries = {
        Path(entry["file"]).resolve(): entry
        for entry in json.loads(Path(build, "compile_commands.json").read_text())
    }
    version = subprocess.run([TIDY[0], "--version"], capture_output=True, text=True, check=True).stdout
    PASSES.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(int(jobs)) as pool:
        units = pool.map(lambda path: unit_of(path, entries.get(path.resolve()), version), map(Path, files))
        unchecked = [unit for unit in units if not (unit.record and unit.record.exists())]
        results = list(pool.map(lambda batch: passes(batch, build), batches_of(unchecked)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
