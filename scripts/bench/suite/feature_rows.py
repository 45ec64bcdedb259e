"""The row about log-mel features, alone and after reverberation and noise, with its targets."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from .data import Data, made, recordings_in
from .feature_sameness import check_features
from .race import Race
from .results import Options, Result, Target
from .roster import Contender
from .trials import Hosts
from .work import SPEECH_HZ, Batch, Kind, Work

# For each kind of work: its key, description and target.
RESULTS: dict[Kind, tuple[str, str, Target]] = {
    "features": ("features", "Utterances of 16 kHz FLAC with 80 log-mel bands", Target(3)),
    "augmented": ("features-augmented", "Utterances with reverberation, noise and 80 bands", Target(4)),
}


def write_noises(folder: Path) -> None:
    """Longer than any utterance, since the contenders lengthen a short noise in different ways."""
    rng = np.random.default_rng(0)
    for number, seconds in enumerate(np.linspace(20, 40, 16)):
        soundfile.write(folder / f"{number:02}.wav", rng.normal(0, 0.1, int(seconds * SPEECH_HZ)), SPEECH_HZ)


def write_responses(folder: Path) -> None:
    """A direct sound within 20 ms, and a tail that falls by 60 dB."""
    rng = np.random.default_rng(1)
    for number, seconds in enumerate(np.linspace(0.25, 1.5, 24)):
        frames = int(seconds * SPEECH_HZ)
        response = rng.normal(0, 0.05, frames) * np.logspace(0, -3, frames)
        direct = rng.integers(SPEECH_HZ // 50)
        response[:direct], response[direct] = 0, 0.9
        soundfile.write(folder / f"{number:02}.wav", response, SPEECH_HZ)


class FeatureRace(Race):
    def __init__(self, hosts: Hosts, options: Options, work: Work) -> None:
        super().__init__(hosts, options, work)
        # The peers make only a few batches in a second.
        self.probe_s, self.turn_s = 4 * self.probe_s, 3 * self.turn_s
        self.largest = 0.0

    def check(self, batch: Batch) -> None:
        self.largest = max(self.largest, check_features(self.work, batch))


class FeatureRows:
    NAMES = ("features",)

    def __init__(self, hosts: Hosts, options: Options) -> None:
        self._hosts = hosts
        self._options = options

    def make_data(self, _row: str) -> None:
        self._work("augmented")

    def measure(self, _row: str) -> list[Result]:
        return [self._result(self._work(kind)) for kind in RESULTS]

    def _work(self, kind: Kind) -> Work:
        return replace(
            Data(self._options).utterances(),
            kind=kind,
            noises=recordings_in(made(self._options.data / "noises", write_noises)),
            responses=recordings_in(made(self._options.data / "responses", write_responses)),
        )

    def _result(self, work: Work) -> Result:
        key, title, target = RESULTS[work.kind]
        with closing(FeatureRace(self._hosts, self._options, work)) as race:
            race.probe_all()
            limit = race.run_finals(Contender("libFLAC", "bare"))
            result = race.result(key, title, "audio s/s", [entry.figures() for entry in race.entries], target)
            return replace(result, limit=limit, check=f"all features within {race.largest:.1g} of numpy's")
