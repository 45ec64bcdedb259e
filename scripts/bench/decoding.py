"""Crops per second from compressed files on one core: `shardwave bench` against soundfile with soxr, and
against torchcodec if that is installed.

All draw random 1 s stereo crops from the same 44.1 kHz files, in the page cache, and deliver float32
at 48 kHz. The peers run in a bare loop, without a DataLoader's costs.
"""

import argparse
import importlib
import importlib.util
import random
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import soundfile
import soxr
from common import machine, medians_in_turn, scratch_folder, shardwave

SOURCE_HZ = 44_100
TARGET_HZ = 48_000
ENCODINGS = {"flac": [], "mp3": ["-b:a", "192k"], "ogg": ["-c:a", "libvorbis", "-q:a", "5"]}


def by_soundfile(file: Path, start_s: float) -> None:
    samples, _ = soundfile.read(file, start=int(start_s * SOURCE_HZ), frames=SOURCE_HZ, dtype="float32")
    soxr.resample(samples, SOURCE_HZ, TARGET_HZ, quality="HQ")


def by_torchcodec(file: Path, start_s: float) -> None:
    decoder = importlib.import_module("torchcodec.decoders").AudioDecoder(file, sample_rate=TARGET_HZ)
    decoder.get_samples_played_in_range(start_s, start_s + 1)


def peer_rate(read_crop: Callable[[Path, float], None], file: Path, duration_s: float) -> float:
    last_start_s = soundfile.info(file).duration - 1.1
    read_crop(file, 0)
    count, started = 0, time.perf_counter()
    while time.perf_counter() - started < duration_s:
        read_crop(file, random.uniform(0, last_start_s))
        count += 1
    return count / (time.perf_counter() - started)


def own_rate(folder: Path, duration_s: float) -> float:
    crops = ["--seconds=1", "--channels=2", "--sample-rate", TARGET_HZ, "--threads=1"]
    return float(shardwave("bench", folder, *crops, "--duration", duration_s)["crops_per_second"])


def write_copies(song: Path, folder: Path, suffix: str) -> Path:
    folder.mkdir()
    file = folder / f"0.{suffix}"
    form = ["-vn", "-ac", "2", "-af", f"aresample={SOURCE_HZ},aformat=s16", *ENCODINGS[suffix]]
    subprocess.run(["ffmpeg", "-v", "error", "-i", str(song), *form, str(file)], check=True)
    for copy in range(1, 32):
        (folder / f"{copy}.{suffix}").hardlink_to(file)
    return file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("song", type=Path, help="any music; the cost of decoding depends on what is coded")
    parser.add_argument("--duration", type=float, default=1, help="seconds that each turn lasts")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    peers = {"soundfile + soxr": by_soundfile}
    if importlib.util.find_spec("torchcodec"):
        peers["torchcodec"] = by_torchcodec

    print(f"Medians of {options.rounds} rounds on one of {machine()}")
    with scratch_folder() as scratch:
        for suffix in ENCODINGS:
            file = write_copies(options.song, scratch / suffix, suffix)
            contenders = {
                name: partial(peer_rate, peer, file, options.duration) for name, peer in peers.items()
            }
            own = partial(own_rate, file.parent, options.duration)
            rates = medians_in_turn({**contenders, "shardwave bench": own}, options.rounds)
            best_peer = max(rates[name] for name in peers)
            for name, rate in rates.items():
                print(f"{suffix:<6}{name:<20}{rate:>8.0f} crops/s{rate / best_peer:>8.2f}x")


if __name__ == "__main__":
    main()
