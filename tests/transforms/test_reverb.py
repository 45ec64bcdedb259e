import numpy as np
import pytest
from lhotse import Recording
from lhotse.augmentation import ReverbWithImpulseResponse
from recipe_inputs import RATE, each_once, responses, speech_clips, unpadded, voice, write_clips
from scipy.signal import fftconvolve

import shardwave
from shardwave import transforms as T


def test_it_is_lhotses(speech, rooms):
    oracles = [
        ReverbWithImpulseResponse(Recording.from_file(file)) for file in sorted(rooms.parent.glob("*.wav"))
    ]
    clips, used = speech_clips(), set()
    for row, slot in each_once(speech, transforms=[T.Reverb(rooms, probability=1)]).items():
        errors = [np.abs(unpadded(slot) - oracle(clips[row], RATE)).max() for oracle in oracles]
        assert min(errors) < 2e-6
        assert not slot["audio"][:, slot["audio_length"] :].any()
        used.add(np.argmin(errors))
    assert len(used) == 4


@pytest.mark.parametrize(("channels", "of_response", "chosen"), [(2, 1, [0, 0]), (2, 2, [0, 1]), (1, 8, [0])])
def test_channels_of_a_response_are_chosen_and_never_mixed(tmp_path, channels, of_response, chosen):
    clip, response = voice(0, 40_000, channels), responses(3, of_response)[2]
    reverb = T.Reverb(write_clips(tmp_path / "rooms", [response]), probability=1, max_seconds=0.25)
    wet = each_once(write_clips(tmp_path / "speech", [clip]), transforms=[reverb])[0]["audio"]
    for own, dry, channel in zip(wet, clip, chosen, strict=True):
        expected = fftconvolve(dry, response[channel, :4000])[200:40_200]
        np.testing.assert_allclose(own, expected * np.linalg.norm(dry) / np.linalg.norm(expected), atol=2e-6)


def test_a_silent_response_changes_nothing_and_a_source_is_needed(speech, tmp_path):
    reverb = T.Reverb(write_clips(tmp_path, [np.zeros((1, 100), np.float32)]), probability=1)
    np.testing.assert_array_equal(unpadded(each_once(speech, transforms=[reverb])[3]), speech_clips()[3])
    with pytest.raises(shardwave.UsageError, match="reverb has no source"):
        T.Reverb(None)
