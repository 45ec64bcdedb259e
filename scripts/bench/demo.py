"""Runs scripts/demo afresh, and fails unless it has learnt to reconstruct speech that it has not seen."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import numpy.typing as npt
import soundfile
from common import machine, scratch_folder

SCRIPTS = Path(__file__).resolve().parents[1]


def log_spectrogram(file: Path) -> npt.NDArray[np.float64]:
    windows = np.lib.stride_tricks.sliding_window_view(soundfile.read(file)[0], 256)[::128]
    return np.asarray(np.log10(np.abs(np.fft.rfft(windows * np.hanning(256))) + 1e-3))


def likeness(one: Path, other: Path) -> float:
    first, second = log_spectrogram(one).ravel(), log_spectrogram(other).ravel()
    size = min(first.size, second.size)
    return float(np.corrcoef(first[:size], second[:size])[0, 1])


def main() -> None:
    subprocess.run([SCRIPTS / "setup"], check=True)
    with scratch_folder() as scratch:
        started = time.perf_counter()
        subprocess.run([SCRIPTS / "demo"], env={**os.environ, "SHARDWAVE_DEMO_DIR": str(scratch)}, check=True)
        seconds = time.perf_counter() - started
        run = scratch / "speech" / "codec"
        lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
        first, *_, last = (line["val/mel_loss"] for line in lines if "val/mel_loss" in line)
        own = likeness(run / "samples/0-reconstruction.wav", run / "samples/0-original.wav")
        other = likeness(run / "samples/0-reconstruction.wav", run / "samples/1-original.wav")
    print(f"{seconds:.0f} s on {machine()}; held-out mel loss from {first:.2f} to {last:.2f}")
    print(f"correlation of log spectrograms: {own:.2f} with the original, {other:.2f} with another clip")
    if last > first / 2 or own < other + 0.3:
        sys.exit("the codec has not learnt enough")


if __name__ == "__main__":
    main()
