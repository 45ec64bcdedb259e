"""Indexes and reopens a large jsonl manifest, next to Python's json. It needs 2.5 GB under TMPDIR."""

import argparse
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
import wave
from functools import partial
from pathlib import Path

from common import SHARDWAVE, machine, medians_in_turn, scratch_folder, shardwave

RECORDINGS = 1000
WORDS = "so it was that the naïve captain of our little ship came home again after many years at sea"
TABLE_ONLY = ("--path-field", "none")


def write_recordings(folder: Path) -> None:
    folder.mkdir()
    for number in range(RECORDINGS):
        with wave.open(str(folder / f"{number:04}.wav"), "wb") as file:
            file.setparams((1, 1, 1000, 0, "NONE", ""))
            file.writeframes(bytes(20_000))


def write_manifest(file: Path, rows: int) -> None:
    """NeMo's fields and two more. Rows differ, but are cut from one pattern to save time."""
    patterns = [
        json.dumps(
            {
                "audio_filepath": f"audio/{i % RECORDINGS:04}.wav",
                "offset": i % 997 / 100,
                "duration": 1 + i % 883 / 100,
                "text": WORDS[i % 41 :],
                "speaker": i % 251,
                "id": "clip-%08d",
            }
        )
        + "\n"
        for i in range(10_007)
    ]
    with file.open("w") as out:
        out.writelines(patterns[row % len(patterns)] % row for row in range(rows))
        out.flush()
        os.fsync(out.fileno())


def parse_with_python(file: Path) -> float:
    """It keeps nothing, which is the quickest that Python can do."""
    started = time.perf_counter()
    with file.open() as lines:
        for line in lines:
            json.loads(line)
    return time.perf_counter() - started


def run_on(file: Path, rows: int, command: str, *options: str) -> float:
    started = time.perf_counter()
    split = shardwave(command, file, *options)["splits"]["train"]
    seconds = time.perf_counter() - started
    if split["rows"] != rows or any(column["unreadable_rows"] for column in split["columns"].values()):
        sys.exit(f"expected {rows} readable rows, but got {split}")
    return seconds


def index_anew(file: Path, rows: int, *options: str) -> float:
    shutil.rmtree(os.environ["SHARDWAVE_INDEX_DIR"], ignore_errors=True)
    return run_on(file, rows, "index", *options)


def peak_megabytes(*arguments: str) -> float:
    """Resident memory, with libraries and mapped files. A full pipe holds the command at its output."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    with subprocess.Popen([SHARDWAVE, *arguments], stdout=writer) as process, open(reader, "rb") as output:
        os.close(writer)
        time.sleep(1)
        status = Path(f"/proc/{process.pid}/status").read_text()
        output.read()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="Python reads a tenth of them")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    many, few = options.rows, options.rows // 10

    with scratch_folder() as scratch:
        small, large = scratch / "small.jsonl", scratch / "large.jsonl"
        write_recordings(scratch / "audio")
        write_manifest(small, few)
        write_manifest(large, many)
        megabytes = small.stat().st_size / 1e6
        seconds = medians_in_turn(
            {
                "Python's json": partial(parse_with_python, small),
                "index, the manifest alone": partial(index_anew, small, few, *TABLE_ONLY),
                "index, with every row's audio": partial(index_anew, small, few),
                "ten times the rows": partial(index_anew, large, many),
                "reopen": partial(run_on, large, many, "inspect"),
            },
            options.rounds,
        )
        peak = peak_megabytes("show", str(large), "--row", str(many - 1))

    reopening, tenfold = seconds.pop("reopen"), seconds.pop("ten times the rows")
    peer = seconds["Python's json"]
    print(f"Medians of {options.rounds} rounds on {machine()}; {few} rows, {megabytes:.0f} MB")
    for name, taken in seconds.items():
        print(f"{name:<32}{taken:>7.3f} s{megabytes / taken:>7.0f} MB/s{peer / taken:>7.1f}x")
    growth = tenfold / seconds["index, with every row's audio"]
    print(f"{many} rows: indexed in {tenfold:.2f} s, {growth:.1f} times as long")
    print(f"{many} rows: reopened in {reopening * 1000:.0f} ms, with at most {peak:.0f} MB resident")


if __name__ == "__main__":
    main()
