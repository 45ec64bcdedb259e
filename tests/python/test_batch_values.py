"""Types, layouts, fields and augmentations, against numpy, PyTorch, soxr and FFmpeg."""

import json
import re
import subprocess

import numpy as np
import pytest
import soundfile
import soxr

import shardwave as sw

RATE = 16_000


def folder_of(tmp_path, clips):
    for row, clip in enumerate(clips):
        soundfile.write(tmp_path / f"{row:02}.wav", clip.T, RATE, "FLOAT")
    return tmp_path


def noise(seed, frames, channels=2):
    return np.random.default_rng(seed).uniform(-0.1, 0.1, (channels, frames)).astype(np.float32)


def first_batch(source, size, **options):
    return sw.Loader(source, batch_size=size, shuffle="none", **options).next()


def only_column(path, values, **options):
    np.save(path, values)
    (name,) = sw.Dataset(path).columns
    dtypes = {name: options.pop("dtype")} if "dtype" in options else {}
    return first_batch(path, len(values), dtypes=dtypes, **options)[name]


def floats_around_every_tie():
    """Each float16, each midpoint between two, their neighbours, and the same for a spread of bfloat16."""
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(np.float64)
    halves[-1] = 65536
    exact = np.concatenate([halves, (halves[1:] + halves[:-1]) / 2]).astype(np.float32).view(np.uint32)
    bits = np.concatenate([exact, np.arange(0x8000, 0x7F800001, 0x8000, dtype=np.uint32)])
    bits = np.concatenate([bits, bits + 1, np.maximum(bits, 1) - 1])
    return np.stack([bits, bits | 0x80000000]).view(np.float32)


def test_float16_rounds_as_numpy_does(tmp_path):
    values = floats_around_every_tie()
    got = only_column(tmp_path / "a.npy", values, dtype="float16", check_finite=False)
    with np.errstate(over="ignore", invalid="ignore"):
        np.testing.assert_array_equal(got, values.astype(np.float16), strict=True)


def test_bfloat16_rounds_as_torch_does(tmp_path, torch):
    values = floats_around_every_tie()
    got = only_column(tmp_path / "a.npy", values, dtype="bfloat16", check_finite=False, framework="torch")
    torch.testing.assert_close(got, torch.from_numpy(values).bfloat16(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("stored", ["bool", "int8", "uint16", "int32", "uint64", "float16", "float64"])
def test_other_types_convert_as_in_numpy(tmp_path, stored):
    values = (np.arange(120).reshape(3, 40) * 1.03).astype(stored)
    wholes = [] if stored.startswith("float") else ["uint8", "int16", "uint32", "int64"]
    for wanted in ["float16", "float32", "float64", *wholes]:
        got = only_column(tmp_path / f"{wanted}.npy", values, dtype=wanted)
        np.testing.assert_array_equal(got, values.astype(wanted), strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_only_what_is_not_finite_is_bad(tmp_path, dtype):
    values = np.full((4, 101), np.finfo(dtype).max, dtype)
    values[:, ::2] *= -1
    values[[0, 1, 2], [0, 50, 100]] = [np.nan, np.inf, -np.inf]
    np.save(tmp_path / "a.npy", values)
    batch = first_batch(tmp_path / "a.npy", 4, evaluate=True, on_bad_row="substitute")
    assert batch["mask"].tolist() == [False, False, False, True]


def test_a_token_that_does_not_fit_names_its_row(tmp_path):
    with pytest.raises(sw.DataError, match=r"row 1\).*40000 does not fit int16"):
        only_column(tmp_path / "a.npy", np.array([[1], [40_000]], np.uint16), dtype="int16")


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((70, 5), 0), ((5, 70), 1), ((2, 70, 3), 1), ((70, 1), 0), ((70,), 0)]
)
def test_layouts_move_the_time_axis_of_padded_crops(tmp_path, shape, axis, dtype):
    values = np.random.default_rng(0).integers(1, 200, (3, *shape)).astype(dtype)
    np.save(tmp_path / "a.npy", values)
    column = {"storage": "npy", "path": "a.npy", "rate": 10, "time_axis": axis}
    description = {
        "format": "shardwave-dataset",
        "version": 1,
        "splits": {"train": {"columns": {"a": column}}},
    }
    (tmp_path / "dataset.json").write_text(json.dumps(description))
    padded = np.concatenate([values, np.zeros_like(values).take(range(10), axis + 1)], axis + 1)
    for layout, place in [("stored", axis + 1), ("time_first", 1), ("time_last", -1)]:
        batch = first_batch(tmp_path, 3, seconds=8, layout=layout)
        np.testing.assert_array_equal(batch["a"], np.moveaxis(padded, axis + 1, place))
        assert batch["a_length"].tolist() == [70] * 3


def test_audio_takes_a_layout_and_a_type_too(tmp_path):
    source = folder_of(tmp_path, [noise(0, 900), noise(1, 3000)])
    plain = first_batch(source, 2, seconds=0.1)["audio"]
    got = first_batch(source, 2, seconds=0.1, layout="time_first", dtypes={"audio": "float16"})["audio"]
    np.testing.assert_array_equal(got, plain.transpose(0, 2, 1).astype(np.float16), strict=True)


def test_fields_come_as_text_and_numbers(tmp_path):
    folder_of(tmp_path, [noise(0, 100)])
    rows = [{"id": 2**60 + 1, "snr": 1.5, "Tag": "é"}, {"id": "7", "snr": "2,5", "Tag": 3}, {"id": 8.0}]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"path": "00.wav"} | row) + "\n" for row in rows))
    batch = first_batch(
        tmp_path / "a.jsonl", 3, text_fields="tag", number_fields=["id", "snr"], dtypes={"id": "int64"}
    )
    assert batch["tag"] == ["é", "3", ""]
    assert batch["id"].tolist() == [2**60 + 1, 7, 8]
    np.testing.assert_array_equal(batch["snr"], [1.5, 2.5, np.nan])
    with pytest.raises(sw.DataError, match=r"a.jsonl:1 \(row 0\): 'snr' is '1.5', which is no int32"):
        first_batch(tmp_path / "a.jsonl", 3, number_fields="snr", dtypes={"snr": "int32"})


def test_gain_polarity_and_swap_are_drawn_independently_at_their_rates(tmp_path):
    clip = noise(0, 50)
    options = {"gain_db": (-12, 6), "polarity_probability": 0.5, "channel_swap_probability": 0.25}
    audio = first_batch(folder_of(tmp_path, [clip]), 2000, **options)["audio"]
    is_swapped = np.abs(audio[:, 0] @ clip[1]) > np.abs(audio[:, 0] @ clip[0])
    audio = np.where(is_swapped[:, None, None], audio[:, ::-1], audio)
    factors = audio[:, 0, 0] / clip[0, 0]
    np.testing.assert_allclose(audio, factors[:, None, None] * clip, rtol=1e-6)
    gains = 20 * np.log10(np.abs(factors))
    np.testing.assert_allclose(np.quantile(gains, [0, 0.5, 1]), [-12, -3, 6], atol=0.6)
    np.testing.assert_allclose([is_swapped.mean(), (factors < 0).mean()], [0.25, 0.5], atol=0.04)
    np.testing.assert_allclose(np.corrcoef([gains, is_swapped, factors < 0]), np.eye(3), atol=0.08)


def test_levels_are_those_asked_for_and_silence_stays(tmp_path):
    quiet = [np.zeros((2, RATE), np.float32), np.full((2, RATE), 1e-42, np.float32)]
    source = folder_of(tmp_path, [noise(0, 3 * RATE), 0.05 * noise(1, RATE), *quiet])
    peaks = np.abs(first_batch(source, 4, seconds=2, peak_db=-3)["audio"]).max(axis=(1, 2))
    np.testing.assert_allclose(peaks, [10 ** (-3 / 20)] * 2 + [0, 0], rtol=1e-6, atol=1e-30)

    batch = first_batch(source, 4, seconds=2, loudness_lufs=-23)
    assert np.abs(batch["audio"][2:]).max() < 1e-30
    for crop, length in zip(batch["audio"][:2], batch["audio_length"], strict=False):
        command = f"ffmpeg -f f32le -ar {RATE} -ac 2 -i - -af ebur128 -f null -"
        log = subprocess.run(
            command.split(), input=crop[:, :length].T.tobytes(), capture_output=True, check=True
        )
        assert float(re.findall(rb"I: +(\S+) LUFS", log.stderr)[-1]) == pytest.approx(-23, abs=0.2)


def test_a_crop_at_another_speed_is_that_slice_of_the_resampled_row(tmp_path):
    clip = np.sin(np.arange(2 * RATE) * np.array([[0.05], [0.31]])).astype(np.float32) * np.hanning(2 * RATE)
    batch = first_batch(folder_of(tmp_path, [clip]), 30, seconds=0.25, speeds=[0.9, 1, 1.1])
    assert set(batch["speed"]) == {0.9, 1, 1.1}
    for crop, speed, start_s in zip(batch["audio"], batch["speed"], batch["start_s"], strict=True):
        whole = soxr.resample(clip.T, RATE * speed, RATE, "VHQ").T
        first = round(start_s / speed * RATE)
        np.testing.assert_allclose(crop, whole[:, first : first + RATE // 4], atol=1e-3)


def test_buckets_hold_whole_rows_at_any_speed(tmp_path):
    frames = np.array([1000 + 137 * row for row in range(20)])
    loader = sw.Loader(
        folder_of(tmp_path, [noise(0, n, 1) for n in frames]), batch_seconds=1, speeds=[0.8, 1.25]
    )
    for _ in range(30):
        batch = loader.next_endless()
        np.testing.assert_allclose(batch["audio_length"], frames[batch["row"]] / batch["speed"], atol=1)
        assert batch["audio"].size <= RATE * 1.001


def test_silent_crops_are_drawn_again_and_others_stay(tmp_path):
    half_silent = noise(0, 2 * RATE) * (np.arange(2 * RATE) > RATE)
    source = folder_of(tmp_path, [half_silent, np.zeros((2, RATE), np.float32)])
    plain, redrawn = (first_batch(source, 200, seconds=0.1, silence_db=level) for level in (None, -60))
    was_silent = ~plain["audio"].any(axis=(1, 2))
    assert was_silent[::2].sum() > 30
    assert redrawn["audio"][::2].any(axis=(1, 2)).all()
    np.testing.assert_array_equal(redrawn["row"], plain["row"])
    np.testing.assert_array_equal(redrawn["start_s"][~was_silent], plain["start_s"][~was_silent])
    for crop, start_s in zip(redrawn["audio"][::2], redrawn["start_s"][::2], strict=True):
        np.testing.assert_array_equal(crop, half_silent[:, round(start_s * RATE) :][:, : RATE // 10])
