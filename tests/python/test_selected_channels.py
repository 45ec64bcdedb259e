"""`select_channels` takes channels before any mixing, from every kind of source."""

import h5py
import numpy as np
import pytest
import soundfile

import shardwave as sw

SAMPLES = np.random.default_rng(0).integers(-30000, 30000, (3, 4, 40_000)) / np.float32(32768)


@pytest.fixture
def clips(tmp_path):
    (tmp_path / "clips").mkdir()
    for row, samples in enumerate(SAMPLES):
        soundfile.write(tmp_path / f"clips/{row}.wav", samples.T, 8000, "PCM_16")
    return tmp_path / "clips"


@pytest.mark.parametrize("chosen", [[2], [0, 2], [3, 1], [1, 1], [3, 2, 1, 0]])
def test_show_the_loader_prepare_stage_and_overlays_agree(shardwave, clips, tmp_path, chosen):
    flag = "--select-channels=" + ",".join(map(str, chosen))
    np.testing.assert_array_equal(shardwave.array(clips, 1, flag), SAMPLES[1, chosen])
    with sw.Loader(clips, batch_size=3, seconds=1, channels=1, select_channels=chosen) as loader:
        batch = loader.next()
    for row, start_s, audio in zip(batch["row"], batch["start_s"], batch["audio"], strict=True):
        first = round(start_s * 8000)
        np.testing.assert_allclose(
            audio[0], SAMPLES[row, chosen, first : first + 8000].mean(axis=0), atol=1e-6
        )
    shardwave("prepare", clips, tmp_path / "auto", flag)
    shardwave("prepare", clips, tmp_path / "keep", flag, "--encoding=keep")
    shardwave("stage", clips, tmp_path / "staged", flag, "--nodes=1", "--node-rank=0")
    sw.add_column(
        clips, tmp_path / "overlay", "one", lambda _, rows: [np.ones(1) for _ in rows], select_channels=chosen
    )
    for name in ("auto", "keep", "staged", "overlay"):
        np.testing.assert_array_equal(sw.Dataset(tmp_path / name)[2]["audio"], SAMPLES[2, chosen])


def test_waveforms_in_hdf5(tmp_path):
    with h5py.File(tmp_path / "waves.h5", "w") as file:
        file["data"] = SAMPLES
    with sw.Loader(tmp_path / "waves.h5", batch_size=3, frames=40_000, select_channels=[3, 0]) as loader:
        batch = loader.next()
    np.testing.assert_array_equal(batch["waveform"], SAMPLES[batch["row"]][:, [3, 0]])
    np.testing.assert_array_equal(
        sw.Dataset(tmp_path / "waves.h5", select_channels=[1])[2]["waveform"], SAMPLES[2, [1]]
    )


def test_a_state_knows_its_channels(clips):
    with sw.Loader(clips, batch_size=1, seconds=1, select_channels=[0]) as loader:
        state = loader.state_dict()
    with (
        sw.Loader(clips, batch_size=1, seconds=1, select_channels=[1]) as loader,
        pytest.raises(sw.Error, match="other data"),
    ):
        loader.load_state_dict(state)


def test_a_channel_that_is_not_there(shardwave, clips, tmp_path):
    assert "has no channel 4, but only 4" in shardwave.error(
        "show", clips, "--row=0", "--select-channels=4", status=2
    )
    assert "a whole number from 0" in shardwave.error(
        "show", clips, "--row=0", "--select-channels=-1", status=2
    )
    soundfile.write(clips / "mono.wav", np.zeros(100), 8000)
    assert "(row 3): has no channel 1" in shardwave.error(
        "prepare", clips, tmp_path / "out", "--select-channels=1"
    )
    assert shardwave.json("prepare", clips, tmp_path / "out", "--select-channels=1", "--on-bad-row=skip")[
        "rejected"
    ] == {"bad": 1}
    np.save(tmp_path / "latents.npy", np.zeros((3, 5)))
    assert "has no audio" in shardwave.error(
        "inspect", tmp_path / "latents.npy", "--select-channels=0", status=2
    )
