"""A saved state means these very samples, so the augmentations may not change by a bit."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import soundfile

import shardwave as sw

RATE = 8_000
FLIPS = {"polarity_probability": 0.5, "channel_swap_probability": 0.5}


@pytest.mark.parametrize(
    ("options", "digest"),
    [
        ({"peak_db": -3}, "0d031ff802ed"),
        ({"loudness_lufs": -23}, "f040340367bf"),
        ({"gain_db": (-6, 6)}, "9671725f6f4f"),
        (FLIPS, "5f234dd853d2"),
        ({"peak_db": -3, "gain_db": (-6, 0), "silence_db": -40, **FLIPS}, "9da3912ace4d"),
        ({"loudness_lufs": -23, "gain_db": (-6, 6), "layout": "time_first", **FLIPS}, "d248bc2dc593"),
    ],
)
def test_augmented_batches_are_frozen(tmp_path: Path, options: dict[str, Any], digest: str) -> None:
    for row in range(6):
        frames = (row + 1) * RATE // 3
        samples = np.frombuffer(hashlib.shake_128(bytes([row])).digest(4 * frames), "<i2") >> row
        samples[:frames] = 0
        soundfile.write(tmp_path / f"{row}.wav", samples.reshape(frames, 2), RATE, "PCM_16")
    loader = sw.Loader(tmp_path, batch_size=4, seconds=0.5, seed=7, endless=True, **options)
    audio = b"".join(np.asarray(loader.next()["audio"]).tobytes() for _ in range(8))
    assert hashlib.sha256(audio).hexdigest()[:12] == digest
