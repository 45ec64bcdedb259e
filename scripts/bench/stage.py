"""`shardwave stage` against `cp` and `sync`, on VAE, semantic and codec memmaps with their metas.

Both read the source from the page cache, if it fits, and write to the same disk. It needs twice the data's
size in TMPDIR.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import time
from functools import partial
from pathlib import Path

from common import SHARDWAVE, machine, medians_in_turn, scratch_folder

ROW_BYTES = {"vae": 3000 * 128 * 2, "semantic": 750 * 2, "codec": 750 * 12 * 2}


def write_source(folder: Path, gigabytes: float) -> None:
    folder.mkdir()
    rows = round(gigabytes * 1e9 / sum(ROW_BYTES.values()))
    for kind, row_bytes in ROW_BYTES.items():
        with open(folder / f"{kind}.bin", "wb") as file:
            file.writelines([os.urandom(row_bytes)] * rows)
    (folder / "metas.jsonl").write_text("".join(f'{{"id": {row}}}\n' for row in range(rows)))
    config = {f"train_{kind}_memmap_filename": f"{kind}.bin" for kind in ROW_BYTES}
    (folder / "config.json").write_text(
        json.dumps({**config, "train_metas_filename": "metas.jsonl", "vae_use_float16": True})
    )
    os.sync()


def timed(command: list[str | Path], target: Path, peaks_mb: list[float]) -> float:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peaks_mb += [int(kilobytes) * 1024 / 1e6 for kilobytes in re.findall(r"VmHWM:\s*(\d+)", status)]
            time.sleep(0.02)
    if process.returncode != 0:
        raise SystemExit(f"{command} failed")
    os.sync()
    seconds = time.perf_counter() - started
    shutil.rmtree(target)
    os.sync()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    peaks_mb: list[float] = []
    with scratch_folder() as scratch:
        source, target = scratch / "source", scratch / "target"
        write_source(source, options.gigabytes)
        contenders = {
            "cp": partial(timed, ["cp", "-r", "--reflink=never", source, target], target, []),
            "stage": partial(timed, [SHARDWAVE, "stage", source / "config.json", target], target, peaks_mb),
        }
        seconds = medians_in_turn(contenders, options.rounds)
    print(f"{options.gigabytes} GB, medians of {options.rounds} rounds on {machine()}")
    print(f"cp and sync     {seconds['cp']:.2f} s")
    print(f"shardwave stage {seconds['stage']:.2f} s, {seconds['cp'] / seconds['stage']:.2f}x the speed")
    print(f"peak resident memory of stage: {max(peaks_mb):.0f} MB")


if __name__ == "__main__":
    main()
