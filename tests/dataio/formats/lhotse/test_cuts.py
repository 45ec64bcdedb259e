"""Composed cuts and stored features, against what Lhotse itself loads."""

import json
import random

import lhotse
import lilcom
import numpy as np
import pytest
import soundfile
from lhotse.cut import PaddingCut
from lhotse.features import io as storages

RATE = 8000


@pytest.fixture(autouse=True)
def _resample_as_with_torchaudio(monkeypatch):
    """Lhotse carries that resampler itself, but falls back on scipy's where torchaudio is missing."""
    monkeypatch.setattr("lhotse.augmentation.torchaudio.is_torchaudio_available", lambda: True)


def cut_of(folder, name, frames, channels=1, rate=RATE):
    noise = np.random.default_rng(frames).integers(-9000, 9000, (frames, channels)).astype("i2")
    soundfile.write(folder / f"{name}.wav", noise, rate)
    cut = lhotse.Recording.from_file(folder / f"{name}.wav").to_cut()
    cut.supervisions = [lhotse.SupervisionSegment(name, name, 0, cut.duration, cut.channel, text=name)]
    return cut


def saved(folder, cuts):
    path = folder / "cuts.jsonl.gz"
    lhotse.CutSet.from_cuts(cut.with_id(f"cut{row}") for row, cut in enumerate(cuts)).to_file(path)
    return path


def assert_audio(shardwave, manifest, cuts):
    for row, cut in enumerate(cuts):
        np.testing.assert_allclose(
            shardwave.array(manifest, row), cut.load_audio(), atol=1e-5, err_msg=str(cut)
        )


def test_each_kind_of_cut(shardwave, tmp_path):
    a, b, stereo = cut_of(tmp_path, "a", 9001), cut_of(tmp_path, "b", 5003), cut_of(tmp_path, "s", 7000, 2)
    sources = [lhotse.AudioSource("file", [n], str(tmp_path / "a.wav")) for n in (0, 3)]
    sources.insert(1, lhotse.AudioSource("file", [1, 2], str(tmp_path / "s.wav")))
    apart = (
        lhotse.Recording("apart", sources, RATE, 7000, 7000 / RATE)
        .to_cut()
        .truncate(offset=0.1, duration=0.5)
    )
    muted = a.mix(b, snr=3)
    muted.tracks[0].mute = True
    cuts = [
        a,
        a.resample(22050),
        cut_of(tmp_path, "cd", 20_000, rate=44100).resample(16000).truncate(offset=0.1234, duration=0.2),
        a.perturb_speed(0.9),
        stereo.perturb_speed(1.1).perturb_volume(0.3),
        a.pad(2),
        a.pad(2, direction="both"),
        a.append(b),
        a.mix(b, offset_other_by=0.9, snr=10),
        a.pad(2, direction="left").mix(b, snr=-5),
        stereo.mix(b, snr=6),
        PaddingCut("p", 0.3, RATE, -23, num_samples=2400),
        apart,
        muted,
    ]
    manifest = saved(tmp_path, cuts)
    assert_audio(shardwave, manifest, cuts)
    texts = [
        shardwave.json("show", manifest, "--row", row)["columns"]["text"]["text"] for row in (0, 7, 9, 11)
    ]
    assert texts == ["a", "a b", "b a", ""]
    summary = shardwave.json("inspect", manifest)["splits"]["train"]["columns"]["audio"]
    assert summary["unreadable_rows"] == 0
    assert "--old-reading" in shardwave.error("show", manifest, "--row", 1, "--old-reading")
    shardwave("prepare", manifest, tmp_path / "prepare", "--encoding", "float32")
    shardwave("stage", manifest, tmp_path / "stage")
    expected = cuts[8].load_audio()
    (tmp_path / "b.wav").unlink()
    for copy in ["prepare", "stage"]:
        np.testing.assert_allclose(shardwave.array(tmp_path / copy, 8), expected, atol=1e-4)
    assert "b.wav does not exist" in shardwave.error("show", manifest, "--row", 8)


@pytest.mark.parametrize("seed", range(3))
def test_random_chains_whole_and_cropped(shardwave, tmp_path, seed):
    rng = random.Random(seed)
    plain = [cut_of(tmp_path, f"{n}", rng.randrange(6000, 16_000)) for n in range(3)]
    steps = [
        lambda cut: cut.perturb_speed(rng.choice([0.85, 0.9, 0.95, 1.05, 1.1, 1.25])),
        lambda cut: cut.perturb_volume(rng.uniform(0.1, 2)),
        lambda cut: cut.resample(rng.choice([11025, 16000])).resample(RATE),
        lambda cut: cut.truncate(offset=cut.duration * rng.uniform(0, 0.2), duration=cut.duration * 0.7),
        lambda cut: cut.pad(cut.duration + rng.uniform(0.01, 0.3)),
        lambda cut: cut.mix(rng.choice(plain), rng.uniform(0, cut.duration), snr=rng.choice([None, 0, 15])),
    ]
    cuts = []
    for _ in range(8):
        cut = rng.choice(plain)
        for step in rng.choices(steps, k=3):
            cut = step(cut)
        cuts.append(cut)
    manifest = saved(tmp_path, cuts)
    assert_audio(shardwave, manifest, cuts)
    for row in range(0, 8, 2):
        crop = shardwave.array(manifest, row, "--offset=0.1", "--seconds=0.1")
        np.testing.assert_array_equal(crop, shardwave.array(manifest, row)[:, 800:1600])


def test_a_reference_that_stands_apart_from_the_tracks(shardwave, tmp_path):
    row = cut_of(tmp_path, "a", 9001).perturb_volume(0.1).mix(cut_of(tmp_path, "b", 5003), snr=10).to_dict()
    row["snr_reference"] = row["tracks"].pop(0)
    (tmp_path / "cuts.jsonl").write_text(json.dumps(row))
    assert_audio(shardwave, tmp_path / "cuts.jsonl", lhotse.CutSet.from_file(tmp_path / "cuts.jsonl"))


def test_recordings_with_transforms(shardwave, tmp_path):
    recordings = [cut_of(tmp_path, "a", 9001).recording.perturb_speed(1.1).resample(16000)]
    lhotse.RecordingSet.from_recordings(recordings).to_file(tmp_path / "recordings.jsonl")
    assert_audio(shardwave, tmp_path / "recordings.jsonl", recordings)


def test_what_cannot_be_matched_is_refused_by_name(shardwave, tmp_path):
    a, short = cut_of(tmp_path, "a", 9001), cut_of(tmp_path, "short", 16_000)
    cut_of(tmp_path, "short", 4000)
    refused = {
        "'Tempo'": a.perturb_tempo(1.1).pad(3),
        "'Loudness": a.normalize_loudness(-20),
        "runs past": short.pad(3),
    }
    manifest = saved(tmp_path, [a.pad(2), *refused.values()])
    assert shardwave.json("inspect", manifest)["splits"]["train"]["columns"]["audio"]["unreadable_rows"] == 3
    for row, cause in enumerate(refused, 1):
        assert cause in shardwave.error("show", manifest, "--row", row)


WRITERS = ["NumpyFiles", "LilcomFiles", "LilcomChunky", "NumpyHdf5", "LilcomHdf5", "ChunkedLilcomHdf5"]


@pytest.mark.parametrize("writer", WRITERS)
def test_stored_features(shardwave, tmp_path, writer):
    extractor = lhotse.Fbank(lhotse.FbankConfig(sampling_rate=RATE, num_filters=7))
    with getattr(storages, f"{writer}Writer")(tmp_path / "features") as storage:
        short, long = (
            cut_of(tmp_path, f"a{n}", n).compute_and_store_features(extractor, storage)
            for n in (4000, 90_030)
        )
    cuts = [short, long, long.truncate(offset=4.5, duration=6), long.truncate(offset=10.005), short.pad(1)]
    cuts.append(cuts[-1].tracks[1].cut)
    manifest = saved(tmp_path, [*cuts, short.mix(short, snr=3)])
    for row, cut in enumerate(cuts):
        features = shardwave.array(manifest, row, "--column", "features")
        np.testing.assert_array_equal(features, cut.load_features().astype("f4"))
    crop = shardwave.array(manifest, 2, "--column", "features", "--offset=0.4", "--seconds=0.2")
    np.testing.assert_array_equal(crop, cuts[2].load_features()[40:60])
    assert "mixing the features" in shardwave.error("show", manifest, "--row", 6, "--column", "features")
    alone = saved(tmp_path, [long.drop_recording()])
    assert shardwave.json("inspect", alone)["splits"]["train"]["columns"]["features"]["shape"] == [None, 7]


def test_lilcom_bit_for_bit_at_any_step_and_with_runs_of_zeros(shardwave, tmp_path):
    rng = np.random.default_rng(0)
    rows, expected = [], []
    for row in range(13):
        values = np.cumsum(rng.normal(size=rng.integers(1, 60, 2)), axis=row % 2) * 10.0 ** rng.integers(
            -3, 6
        )
        values[: len(values) // 2] *= row % 3
        code = lilcom.compress(values.astype("f4"), int(rng.integers(-12, 4)), do_regression=row % 4 > 0)
        expected.append(lilcom.decompress(code))
        (tmp_path / f"{row}.llc").write_bytes(code[:-1] if row == 12 else code)
        times = {"start": 0, "duration": len(values) / 100}
        features = {"num_features": values.shape[1], "frame_shift": 0.01, "sampling_rate": RATE, **times}
        features |= {"storage_type": "lilcom_files", "storage_path": ".", "storage_key": f"{row}.llc"}
        rows.append(json.dumps({"id": f"{row}", "supervisions": [], "features": features, **times}))
    (tmp_path / "cuts.jsonl").write_text("\n".join(rows))
    for row in range(12):
        np.testing.assert_array_equal(shardwave.array(tmp_path / "cuts.jsonl", row), expected[row])
    assert "ends too soon" in shardwave.error("show", tmp_path / "cuts.jsonl", "--row", 12)
