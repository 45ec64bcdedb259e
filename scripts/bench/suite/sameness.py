"""Holds what a contender delivered against the source files, at the rows and starts that it names."""

import math
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from .work import (
    CLIP_SECONDS,
    COMMON_GRID_HZ,
    HUB_CLIP_FRAMES,
    LATENT_COLUMNS,
    SOURCE_HZ,
    SPEECH_CLIP_FRAMES,
    SPEECH_HZ,
    TARGET_HZ,
    Batch,
    Work,
)

TOLERANCE = 1e-3
"""Of the RMS difference of resampled audio in the pass band, as a share of the crop's RMS level."""
PASS_BAND_HZ = 19_000
TOLERANCE_ABOVE = 0.1
"""Above the pass band, where each resampler rolls off in its own way."""
QUIET_LEVEL = 0.02
"""A quieter crop counts as this loud, which leaves room for rounding to 16 bits."""
EDGE_FRAMES = 256
"""Left out at each end of a resampled crop, since the peers do not read its neighbours."""


class DifferentSamples(Exception):
    pass


def resampled_second(path: Path, start_s: float) -> NDArray[np.float32]:
    """Decoded and resampled with a wide margin, from a time at which both rates have a frame."""
    first_tick = max(0, math.floor((start_s - 0.25) * COMMON_GRID_HZ))
    first_frame = first_tick * SOURCE_HZ // COMMON_GRID_HZ
    samples, _ = soundfile.read(path, start=first_frame, frames=SOURCE_HZ * 3 // 2, dtype="float32")
    skipped = round((start_s - first_tick / COMMON_GRID_HZ) * TARGET_HZ)
    resampled: NDArray[np.float32] = soxr.resample(samples, SOURCE_HZ, TARGET_HZ, "VHQ")
    return resampled[skipped : skipped + TARGET_HZ].T


def _audio(path: Path, start: int, frames: int) -> dict[str, NDArray[Any]]:
    return {"audio": soundfile.read(path, frames, start, dtype="float32", always_2d=True)[0].T}


def expected_sample(work: Work, row: int, start_s: float) -> dict[str, NDArray[Any]]:
    match work.kind:
        case "crops":
            return {"audio": resampled_second(work.recordings[row].path, start_s)}
        case "clips":
            firsts = np.cumsum([0, *(song.clips for song in work.recordings)])
            song = int(np.searchsorted(firsts, row, side="right")) - 1
            start_s += CLIP_SECONDS * int(row - firsts[song])
            return {"audio": resampled_second(work.recordings[song].path, start_s).clip(-1, 1)}
        case "utterances" | "features" | "augmented":
            return {"audio": soundfile.read(work.recordings[row].path, dtype="float32")[0][None]}
        case "speech_clips":
            return _audio(work.recordings[0].path, work.speech_clip_start(row), SPEECH_CLIP_FRAMES)
        case "hub_clips":
            return _audio(work.recordings[0].path, work.hub_clip_start(row), HUB_CLIP_FRAMES)
        case "songs" | "speech_crops":
            rate_hz = SOURCE_HZ if work.kind == "songs" else SPEECH_HZ
            return _audio(work.recordings[row].path, round(start_s * rate_hz), rate_hz)
        case "manifest":
            recording, second = work.manifest_line(row)
            return _audio(recording.path, second * SOURCE_HZ, SOURCE_HZ)
        case "latents":
            return {
                name: np.memmap(work.source / f"{name}.bin", dtype, "r", shape=(work.rows, *shape))[row]
                for name, (dtype, shape) in LATENT_COLUMNS.items()
            }
        case "traces":
            with h5py.File(work.source) as file:
                return {"waveform": file["data"][row]}


def differences(found: NDArray[Any], expected: NDArray[Any]) -> tuple[float, float]:
    """In the pass band and above it, as shares of the level."""
    inner = np.s_[:, EDGE_FRAMES:-EDGE_FRAMES]
    gap = found[inner].astype(np.float64) - expected[inner]
    power = np.abs(np.fft.fft(gap, norm="ortho")) ** 2 / gap.size
    is_passed = np.abs(np.fft.fftfreq(gap.shape[1], 1 / TARGET_HZ)) <= PASS_BAND_HZ
    level = max(math.sqrt(np.mean(expected[inner] ** 2)), QUIET_LEVEL)
    return math.sqrt(power[:, is_passed].sum()) / level, math.sqrt(power[:, ~is_passed].sum()) / level


def is_resampled(work: Work) -> bool:
    return work.kind in ("crops", "clips")


def check_batch(work: Work, batch: Batch) -> float:
    """Raises DifferentSamples, or returns the largest difference as a share of the level."""
    if len(batch["row"]) == 0 or (work.kind != "utterances" and len(batch["row"]) != work.batch_size):
        raise DifferentSamples(f"a batch has {len(batch['row'])} rows")
    largest = 0.0
    for slot, row in enumerate(map(int, batch["row"])):
        start_s = float(batch["start_s"][slot]) if "start_s" in batch else 0
        for name, expected in expected_sample(work, row, start_s).items():
            place, found = f"{name} of row {row} at {start_s:g} s", batch[name][slot]
            if work.kind == "utterances":
                found, padding = np.split(found, [batch["audio_length"][slot]], axis=-1)
                if padding.any():
                    raise DifferentSamples(f"{place} is not padded with zeros")
            if (found.dtype, found.shape) != (expected.dtype, expected.shape):
                raise DifferentSamples(
                    f"{place} is {found.dtype} {found.shape}, and not {expected.dtype} {expected.shape}"
                )
            if is_resampled(work):
                difference, above = differences(found, expected)
                if not (difference <= TOLERANCE and above <= TOLERANCE_ABOVE):
                    raise DifferentSamples(
                        f"{place} differs by {math.hypot(difference, above):.2g} of its level"
                    )
                largest = max(largest, difference)
            elif not np.array_equal(found, expected):
                raise DifferentSamples(f"{place} has other values")
    return largest
