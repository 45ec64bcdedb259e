import numpy as np
import pytest
from recipe_inputs import responses, speech_clips, write_clips


@pytest.fixture(scope="session")
def speech(tmp_path_factory):
    def fields(row):
        return {"text": "word " * (1 + row % 4), "speaker": f"voice {row % 3}"}

    return write_clips(tmp_path_factory.mktemp("speech"), speech_clips(), fields=fields)


@pytest.fixture(scope="session")
def noise_clips():
    return [
        np.random.default_rng(row).normal(0, 0.02 * (1 + row), (1, frames)).astype(np.float32)
        for row, frames in enumerate([900, 2500, 30_000, 41_000])
    ]


@pytest.fixture(scope="session")
def noises(tmp_path_factory, noise_clips):
    return write_clips(
        tmp_path_factory.mktemp("noises"),
        noise_clips,
        fields=lambda row: {"kind": ["short", "long"][row // 2]},
    )


@pytest.fixture(scope="session")
def rooms(tmp_path_factory):
    return write_clips(tmp_path_factory.mktemp("rooms"), responses())
