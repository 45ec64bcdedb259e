"""Holds features, and the reverberation and noise under them, against plain numpy."""

from typing import Any

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.signal import oaconvolve

from .sameness import DifferentSamples
from .work import BANDS, BANDS_HZ, FFT_SIZE, HOP, LOG_FLOOR, SNR_DB, SPEECH_HZ, WINDOW, Batch, Recording, Work

Signal = NDArray[Any]

TOLERANCE = 0.02
"""Of any one natural logarithm. Rounding in float32 shows in a band that is far below its frame's loudest."""
AUDIO_TOLERANCE = 1e-4
"""As a share of the utterance's RMS level."""
LAST_FRAMES = 2
"""Left out, since on a whole batch Lhotse sees the padding there, and not a reflection."""
SHORTFALL = SPEECH_HZ // 20 + 1
"""Lhotse's noise ends so much before the speech."""


def _read(recording: Recording) -> Signal:
    return np.asarray(soundfile.read(recording.path, dtype="float32")[0])


def _mels(hz: Any) -> Any:
    return np.log1p(np.divide(hz, 700))


def log_mel(samples: Signal, is_kaldi: bool) -> Signal:
    """As (bands, frames). DALI's are centred, keep their mean, have no pre-emphasis, and slope in hertz."""
    if is_kaldi:
        padded = np.pad(samples.astype(float), ((WINDOW - HOP) // 2, WINDOW), "symmetric")
        frames = sliding_window_view(padded, WINDOW)[::HOP][: (len(samples) + HOP // 2) // HOP]
        frames = frames - frames.mean(axis=1, keepdims=True)
        frames = frames - 0.97 * np.column_stack([frames[:, 0], frames[:, :-1]])
    else:
        frames = sliding_window_view(np.pad(samples.astype(float), WINDOW // 2, "reflect"), WINDOW)[::HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW) ** 0.85, FFT_SIZE)) ** 2
    low, high = _mels(BANDS_HZ)
    bins, corners = np.fft.rfftfreq(FFT_SIZE, 1 / SPEECH_HZ), np.linspace(low, high, BANDS + 2)
    bins, corners = (_mels(bins), corners) if is_kaldi else (bins, 700 * np.expm1(corners))
    triangles = np.array([np.interp(bins, corners[band : band + 3], [0, 1, 0]) for band in range(BANDS)])
    return np.asarray(np.log(np.maximum(triangles @ power.T, LOG_FLOOR)))


def reverberated(dry: Signal, response: Signal) -> Signal:
    wet: Signal = oaconvolve(dry, response)[response.argmax() :][: len(dry)]
    return wet * float(np.linalg.norm(dry) / np.linalg.norm(wet))


class Mixtures:
    """Finds what was drawn from the audio alone, so that no contender has to be believed."""

    def __init__(self, work: Work) -> None:
        self._responses = [_read(each) for each in work.responses]
        self._noise = np.concatenate([_read(each) for each in work.noises])

    def parts_of(self, audio: Signal, dry: Signal, place: str) -> tuple[bool, bool]:
        """Whether it has reverberation, and whether it has noise."""
        choices = [dry, *(reverberated(dry, response) for response in self._responses)]
        speech = min(choices, key=lambda choice: float(np.linalg.norm(audio - choice)))
        added, level = audio - speech, np.linalg.norm(dry)
        if np.linalg.norm(added) <= AUDIO_TOLERANCE * level:
            return speech is not dry, False
        added = added[:-SHORTFALL]
        start = oaconvolve(self._noise, added[1023::-1], "valid").argmax()
        noise = np.resize(self._noise[start : start + len(added)], len(added)).astype(float)
        if not np.linalg.norm(added - noise * (added @ noise) / (noise @ noise)) <= AUDIO_TOLERANCE * level:
            raise DifferentSamples(f"{place} is not its speech with one of the responses and noises")
        snr_db = 10 * np.log10(np.mean(dry**2) / np.mean(added**2))
        if not SNR_DB[0] - 0.1 <= snr_db <= SNR_DB[1] + 0.1:
            raise DifferentSamples(f"{place} has noise at {snr_db:.1f} dB")
        return speech is not dry, True


def check_features(work: Work, batch: Batch) -> float:
    """Raises DifferentSamples, or returns the largest difference of a logarithm."""
    mixtures = Mixtures(work) if work.kind == "augmented" else None
    largest, parts = 0.0, []
    for slot, row in enumerate(map(int, batch["row"])):
        place, audio = f"row {row}", _read(work.recordings[row])
        if batch["audio_length"][slot] != len(audio):
            raise DifferentSamples(f"{place} has another length")
        if mixtures:
            dry, audio = audio, batch["audio"][slot, 0, : len(audio)]
            parts.append(mixtures.parts_of(audio, dry, place))
        expected = log_mel(audio, bool(batch.get("is_kaldi", True)))
        found = batch["mel"][slot][:, : batch["mel_length"][slot]]
        if (found.dtype, found.shape) != (np.float32, expected.shape):
            raise DifferentSamples(f"mel of {place} is {found.dtype} {found.shape}, and not {expected.shape}")
        difference = float(np.abs(found - expected)[:, :-LAST_FRAMES].max())
        if not difference <= TOLERANCE:
            raise DifferentSamples(f"mel of {place} differs by {difference:.2g}")
        largest = max(largest, difference)
    if mixtures and not np.any(parts, axis=0).all():
        raise DifferentSamples("a whole batch lacks reverberation or noise")
    return largest
