"""Which array of an HDF5 file is taken for the waveforms, and which way round."""

import io

import h5py
import numpy as np
import pytest
import soundfile

LABELS = np.eye(3, 40, dtype="u1")
SAMPLES = np.random.default_rng(0).uniform(-0.5, 0.5, (3, 8000)).astype("f4")


def encoded(kind):
    file = io.BytesIO()
    soundfile.write(file, SAMPLES[0], 8000, format=kind)
    return file.getvalue()


def store_rows(file, key, rows, dtype):
    ragged = file.create_dataset(key, (len(rows),), h5py.vlen_dtype(dtype))
    for number, row in enumerate(rows):
        ragged[number] = row


STORES = {
    "sequences": lambda file, clip: store_rows(file, "clips", [np.frombuffer(clip, "u1")] * 3, "u1"),
    "strings": lambda file, clip: file.create_dataset("clips", data=np.array([clip] * 3)),
    "scalars": lambda file, clip: [file.create_dataset(f"clips/{i}", data=np.void(clip)) for i in range(3)],
    "one run": lambda file, clip: file.create_dataset("clips", data=np.frombuffer(clip * 3, "u1")),
    "matrix": lambda file, clip: file.create_dataset("data", data=[np.frombuffer(clip, "u1")] * 3),
}


@pytest.mark.parametrize(
    ("store", "kind"), list(zip(STORES, ["MP3", "FLAC", "OGG", "WAV", "FLAC"], strict=True))
)
def test_encoded_clips_are_audio_and_their_labels_are_no_waveforms(shardwave, tmp_path, store, kind):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        STORES[store](file, encoded(kind))
        file["target"] = LABELS
    if store == "one run":
        assert "nothing tells where each ends" in shardwave.error("inspect", tmp_path / "a.h5")
    else:
        expected = soundfile.read(io.BytesIO(encoded(kind)), dtype="f4")[0]
        np.testing.assert_allclose(
            shardwave.array(tmp_path / "a.h5", 1, "--column", "audio")[0], expected, atol=1e-4
        )
    np.testing.assert_array_equal(
        shardwave.array(tmp_path / "a.h5", 1, "--dataset-key", "target"), LABELS[1:2]
    )


@pytest.mark.parametrize("form", ["sequences", "one run", "group"])
def test_labels_beside_samples_in_another_form_are_no_waveforms(shardwave, tmp_path, form):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["target"] = LABELS
        if form == "sequences":
            store_rows(file, "audio", SAMPLES, "f4")
        elif form == "one run":
            file["audio"] = SAMPLES.ravel()
        else:
            file.update({f"audio/{number}": row for number, row in enumerate(SAMPLES)})
    assert "such as 'audio" in shardwave.error("show", tmp_path / "a.h5", "--row", 0, status=2)
    np.testing.assert_array_equal(shardwave.array(tmp_path / "a.h5", 1, "--old-reading"), LABELS[1:2])


def test_waveforms_beside_small_arrays_open(shardwave, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"waves": SAMPLES, "time": np.arange(8000.0), "names": ["a", "b", "c"], "rate": 8000})
        store_rows(file, "tokens", [np.arange(60, dtype="u1")] * 3, "u1")
    np.testing.assert_array_equal(shardwave.array(tmp_path / "a.h5", 2), SAMPLES[2:])


def test_many_frames_before_few_channels_are_channels_last(shardwave, tmp_path):
    values = SAMPLES.reshape(3, 4000, 2)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = values
    np.testing.assert_array_equal(shardwave.array(tmp_path / "a.h5", 1), values[1].T)
    np.testing.assert_array_equal(shardwave.array(tmp_path / "a.h5", 1, "--old-reading"), values[1])
    shardwave("stage", tmp_path / "a.h5", tmp_path / "staged")
    np.testing.assert_array_equal(shardwave.array(tmp_path / "staged", 1), values[1].T)


@pytest.mark.parametrize(("key", "dtype"), [("target", "f4"), ("Labels", "u1"), ("matrix", bool)])
def test_a_file_of_labels_alone_has_no_waveforms(shardwave, tmp_path, key, dtype):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"audio_name": [b"a", b"b", b"c"], key: LABELS.astype(dtype)})
    assert "looks like labels" in shardwave.error("show", tmp_path / "a.h5", "--row", 0, status=2)
    np.testing.assert_array_equal(shardwave.array(tmp_path / "a.h5", 1, "--dataset-key", key), LABELS[1:2])
