"""`prepare`: which rows and columns it takes, and what it makes of them."""

import io
import json
import re
import subprocess

import h5py
import numpy as np
import pytest
import soundfile
from prepared import paths, read_lines, read_rows, write_clips, write_lines, write_memmaps


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def timed(tmp_path):
    """Audio at 8 kHz and codes at 25 Hz. Each value is its row's number plus its time in seconds, over 16."""
    rows = []
    for row, seconds in enumerate([2.6, 0.6, 1.0, 3.2]):
        soundfile.write(
            tmp_path / f"{row}.wav", (row + np.arange(round(seconds * 8000)) / 8000) / 16, 8000, "FLOAT"
        )
        np.save(tmp_path / f"{row}.npy", np.tile((row + np.arange(round(seconds * 25)) / 25) / 16, (2, 1)))
        rows.append({"id": row, "duration": seconds, "text": f"take {row}"})
    write_lines(tmp_path / "rows.jsonl", rows)
    columns = {
        "codes": {"storage": "files", "pattern": "{id}.npy", "rate": 25, "time_axis": 1},
        "audio": {"storage": "files", "pattern": "{id}.wav"},
    }
    splits = {"train": {"metas": "rows.jsonl", "columns": columns}}
    (tmp_path / "timed.json").write_text(
        json.dumps({"format": "shardwave-dataset", "version": 1, "splits": splits})
    )
    return tmp_path / "timed.json"


def test_all_columns_stay_aligned_through_a_shuffle(shardwave, tmp_path, out):
    config, values = write_memmaps(tmp_path / "data", 30, semantic_codebooks=2)
    shardwave("prepare", config, out, "--shuffle-seed=3", "--shard-bytes=1500")
    for split, stored in values.items():
        order = [stored["metas"].index(row["metas"]) for row in read_rows(out, split)]
        assert sorted(order) == list(range(len(stored["metas"])))
        for source_row, row in zip(order, read_rows(out, split), strict=True):
            assert row["text"] == stored["metas"][source_row]["text"]
            for name in ("vae", "semantic", "codec"):
                np.testing.assert_array_equal(row[name], stored[name][source_row], strict=True)
    order = [values["train"]["metas"].index(row["metas"]) for row in read_rows(out)]
    assert order != sorted(order)
    np.testing.assert_array_equal(
        shardwave.array(out, 29, "--column=vae"), values["train"]["vae"][order[29]], strict=True
    )


def test_arrays_that_differ_in_type_and_shape(shardwave, tmp_path, out):
    arrays = [np.ones((2, 3), np.int8), np.arange(20.0).reshape(4, 5)]
    (tmp_path / "arrays").mkdir()
    for row, array in enumerate(arrays):
        np.save(tmp_path / f"arrays/{row}.npy", array)
    shardwave("prepare", tmp_path / "arrays", out)
    for row, values in enumerate(read_rows(out)):
        np.testing.assert_array_equal(values["array"], arrays[row], strict=True)
        np.testing.assert_array_equal(shardwave.array(out, row), arrays[row], strict=True)


@pytest.mark.parametrize(("tail", "counts"), [([], [2, 0, 1, 3]), (["--keep-tail"], [3, 1, 1, 4])])
def test_segments_cut_all_columns_at_the_same_times(shardwave, timed, out, tail, counts):
    result = shardwave.json(
        "prepare", timed, out, "--segment-seconds=1", "--whole-columns=text", "--encoding=float32", *tail
    )
    assert result["rejected"] == ({} if tail else {"short": 1})
    rows = list(read_rows(out))
    assert [(row["metas"]["id"], row["metas"]["segment_start_s"]) for row in rows] == [
        (id_, start) for id_, count in enumerate(counts) for start in range(count)
    ]
    for row in rows:
        audio, metas = row["audio"][0][0], row["metas"]
        assert audio[0] * 16 == metas["id"] + metas["segment_start_s"]
        assert len(audio) == round(8000 * metas["duration"]) <= 8000
        np.testing.assert_allclose(row["codes"][1], audio[::320], rtol=1e-6)


def test_segments_need_whole_frames_and_a_rate(shardwave, timed, tmp_path, out):
    assert "--segment-seconds 0.52" in shardwave.error(
        "prepare", timed, out, "--segment-seconds=0.51", status=2
    )
    config, _ = write_memmaps(tmp_path / "data")
    assert "'vae' has no rate" in shardwave.error("prepare", config, out, "--segment-seconds=1", status=2)


def test_segments_of_one_recording_stay_on_one_side(shardwave, tmp_path, out):
    write_clips(tmp_path / "clips", 40)
    shardwave(
        "prepare", tmp_path / "clips", out, "--segment-seconds=0.02", "--val-fraction=0.4", "--shuffle-seed=0"
    )
    assert len(paths(out, "val")) > 3 * len(set(paths(out, "val"))) > 15
    assert not set(paths(out)) & set(paths(out, "val"))


def test_a_recording_is_known_by_any_spelling_and_without_metas(shardwave, tmp_path, out):
    rows = [{"path": start + name} for name in write_clips(tmp_path, 20) for start in ("", "./")]
    shardwave("prepare", write_lines(tmp_path / "rows.jsonl", rows), out, "--val-fraction=0.5")
    assert paths(out)[1::2] == ["./" + path for path in paths(out)[::2]]

    with h5py.File(tmp_path / "traces.h5", "w") as file:
        file.create_dataset("data", data=np.arange(20).repeat(30).reshape(20, 30)).attrs["sample_rate"] = 10
    shardwave("prepare", tmp_path / "traces.h5", tmp_path / "cut", "--segment-seconds=1")
    shardwave("prepare", tmp_path / "cut", tmp_path / "split", "--val-fraction=0.5")
    train, val = (
        {row["waveform"][0, 0] for row in read_rows(tmp_path / "split", split)} for split in ("train", "val")
    )
    assert len(train) + len(val) == 20


def test_the_split_can_go_by_a_field_or_by_the_row(shardwave, tmp_path, out):
    write_lines(tmp_path / "rows.jsonl", [{"text": str(row), "speaker": row % 20} for row in range(100)])
    shardwave("prepare", tmp_path / "rows.jsonl", out, "--val-fraction=0.4", "--group-field=speaker")
    train, val = ({row["metas"]["speaker"] for row in read_rows(out, split)} for split in ("train", "val"))
    assert train | val == set(range(20))
    assert not train & val
    np.save(tmp_path / "bare.npy", np.zeros((200, 2)))
    assert (
        30
        < shardwave.json("prepare", tmp_path / "bare.npy", tmp_path / "bare", "--val-fraction=0.25")[
            "splits"
        ]["val"]["rows"]
        < 70
    )


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        (["--min-seconds=1", "--max-seconds=3"], [0, 2]),
        (["--where", "duration > 1", "--where=id!=3"], [0]),
        (["--where=text=take 1"], [1]),
        (["--where=Duration<=1.0"], [1, 2]),
    ],
)
def test_filters(shardwave, timed, out, options, kept):
    assert shardwave.json("prepare", timed, out, "--columns=codes", *options)["rejected"] == {
        "filtered": 4 - len(kept)
    }
    assert [(row["metas"]["id"], list(row)) for row in read_rows(out)] == [
        (id_, ["metas", "codes"]) for id_ in kept
    ]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--where=durtion>1"], "'duration'"),
        (["--where=text"], "not a condition"),
        (["--where=text>a"], "not a number"),
        (["--columns=code"], "'codes'"),
        (["--columns=codes", "--peak-db=-1"], "has no audio"),
        (["--encoding=keep", "--channels=1"], "keep"),
        (["--peak-db=-1", "--loudness-lufs=-23"], "leave one out"),
        (["--task=3/3"], "3 tasks"),
        (["--shard-bytes=1 gigabyte"], "--shard-bytes"),
    ],
)
def test_options_that_cannot_work_are_refused(shardwave, timed, out, options, named):
    assert named in shardwave.error("prepare", timed, out, *options, status=2)


def test_duplicates_are_found_by_their_samples_and_silence_by_its_level(shardwave, tmp_path, out):
    noise = np.random.default_rng(0).integers(-9000, 9000, 20_000, np.int16)
    nearly = np.append(noise[:-1], np.int16(1))
    click = np.append(np.zeros(99_000, np.int16), noise[:500])
    clips = {
        "a.wav": noise,
        "b.flac": noise,
        "c.wav": nearly,
        "d.wav": noise // 9000,
        "e.wav": click,
        "f.wav": noise,
    }
    (tmp_path / "clips").mkdir()
    for name, samples in clips.items():
        soundfile.write(tmp_path / "clips" / name, samples, 8000)
    shardwave("prepare", tmp_path / "clips", out, "--dedupe", "--silence-db=-60")
    assert paths(out) == ["a.wav", "c.wav", "e.wav"]
    listed = [(line["metas"]["path"], line["reason"]) for line in read_lines(out / "rejected.jsonl")]
    assert listed == [("b.flac", "duplicate"), ("f.wav", "duplicate"), ("d.wav", "silent")]


def test_peak_normalisation_leaves_silence_silent(shardwave, tmp_path, out):
    write_clips(tmp_path / "clips", 2)
    soundfile.write(tmp_path / "clips/silent.wav", np.zeros(900), 8000)
    shardwave("prepare", tmp_path / "clips", out, "--peak-db=-6", "--sample-rate=12000", "--encoding=float32")
    assert [np.abs(row["audio"][0]).max() for row in read_rows(out)] == pytest.approx([10**-0.3, 10**-0.3, 0])


def test_loudness_is_what_ffmpeg_measures(shardwave, tmp_path, out):
    (tmp_path / "clips").mkdir()
    noise = np.random.default_rng(0).normal(0, 0.01, (48000 * 4, 2))
    soundfile.write(tmp_path / "clips/noise.wav", noise * np.linspace(0, 2, len(noise))[:, None], 48000)
    soundfile.write(tmp_path / "clips/silent.wav", np.zeros(48000), 48000)
    shardwave("prepare", tmp_path / "clips", out, "--loudness-lufs=-20")
    shardwave("show", out, "--row=0", "-o", tmp_path / "row.wav")
    log = subprocess.run(
        ["ffmpeg", "-i", tmp_path / "row.wav", "-af", "ebur128", "-f", "null", "-"],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    assert float(re.findall(r"I: +(\S+) LUFS", log)[-1]) == pytest.approx(-20, abs=0.11)
    assert not shardwave.array(out, 1).any()


@pytest.mark.parametrize("encoding", ["flac", "flac24", "keep"])
def test_cells_that_are_audio_files(shardwave, tmp_path, out, encoding):
    clips = write_clips(tmp_path / "clips", 4, frames=9000)
    shardwave("prepare", tmp_path / "clips", out, "--encoding", encoding)
    for row, values in enumerate(read_rows(out)):
        name = values["metas"]["path"]
        if encoding == "keep":
            assert values["audio"] == (tmp_path / "clips" / name).read_bytes()
        else:
            assert (
                soundfile.info(io.BytesIO(values["audio"])).subtype
                == {"flac": "PCM_16", "flac24": "PCM_24"}[encoding]
            )
        np.testing.assert_array_equal(
            soundfile.read(io.BytesIO(values["audio"]), always_2d=True)[0].T, clips[name]
        )
        np.testing.assert_array_equal(shardwave.array(out, row, "--offset=0.5"), clips[name][:, 4000:])


def test_keep_refuses_a_row_that_is_part_of_a_file(shardwave, tmp_path, out):
    write_clips(tmp_path, 1, first=1)
    manifest = write_lines(tmp_path / "rows.jsonl", [{"path": "clip 001.wav", "offset": 0.05}])
    assert "only a part" in shardwave.error("prepare", manifest, out, "--encoding=keep", status=2)


def test_a_row_too_long_for_memory(shardwave, tmp_path, out):
    samples = np.tile(np.random.default_rng(0).integers(-9000, 9000, 999_983, np.int16), 18)
    soundfile.write(tmp_path / "long.wav", samples, 8000)
    shardwave("prepare", tmp_path / "long.wav", out, "--encoding=float32", "--peak-db=0")
    np.testing.assert_allclose(next(read_rows(out))["audio"][0][0, ::101], samples[::101] / 9000, rtol=1e-6)


def test_hdf5_is_one_array_that_h5py_reads(shardwave, tmp_path, out):
    clips = write_clips(tmp_path / "clips", 1, first=1) | write_clips(tmp_path / "clips", 1, first=5)
    shardwave("prepare", tmp_path / "clips", out, "--encoding=hdf5")
    with h5py.File(out / "train.h5") as file:
        assert (file["data"].shape, file["data"].attrs["sample_rate"]) == ((2, 2, 935), 8000)
        for row, metas in enumerate(read_lines(out / "train.jsonl")):
            clip = clips[metas["path"]]
            assert metas["audio_frames"] == clip.shape[1]
            np.testing.assert_array_equal(
                file["data"][row], np.pad(clip, [(0, 0), (0, 935 - clip.shape[1])]), strict=True
            )
            np.testing.assert_array_equal(shardwave.array(out, row), clip)
    assert shardwave.json("bench", out, "--duration=0.01", "--sample-rate=16000")["crops"] > 0


def test_waveforms_keep_their_type_unless_they_are_resampled(shardwave, tmp_path):
    traces = (1000 * np.sin(np.arange(1200) / 20)).astype(np.int32).reshape(2, 1, 600)
    with h5py.File(tmp_path / "quakes.h5", "w") as file:
        file.create_dataset("data", data=traces).attrs["sampling_rate"] = 100
    shardwave("prepare", tmp_path / "quakes.h5", tmp_path / "same")
    np.testing.assert_array_equal(
        [row["waveform"] for row in read_rows(tmp_path / "same")], traces, strict=True
    )
    shardwave("prepare", tmp_path / "quakes.h5", tmp_path / "half", "--sample-rate=50")
    np.testing.assert_allclose(
        shardwave.array(tmp_path / "half", 1)[:, 120:180], traces[1, :, 240:360:2], atol=2
    )


def test_the_flat_layout_is_what_a_latent_diffusion_trainer_reads(shardwave, tmp_path, out):
    config, values = write_memmaps(tmp_path / "data")
    shardwave("prepare", config, tmp_path / "packed")
    shardwave("prepare", tmp_path / "packed", out, "--encoding=memmap")
    written, original = json.loads((out / "trainer.json").read_text()), json.loads(config.read_text())
    assert written == original | {"dataset_dir": "."}
    for split, stored in values.items():
        assert read_lines(out / f"{split}_metas.jsonl") == stored["metas"]
        for name in ("vae", "semantic", "codec"):
            assert (out / f"{split}_{name}.bin").read_bytes() == stored[name].tobytes()
    assert not list(out.rglob("*.shard"))


def test_segments_never_carry_the_transcript_of_their_whole_row(shardwave, tmp_path):
    def cut(field, name, *options):
        rows = write_lines(tmp_path / f"{field}.jsonl", [{"path": "a.wav", field: "one two", "speaker": 7}])
        result = shardwave("prepare", rows, tmp_path / name, *options, check=False)
        return result.stderr or list(read_rows(tmp_path / name))

    soundfile.write(tmp_path / "a.wav", np.zeros(16000), 8000)
    assert "would not match their transcript 'text'" in cut("transcript", "refused", "--segment-seconds=1")
    assert "would not match" in cut("text", "shortened", "--segment-seconds=1.5")
    assert [row["text"] for row in cut("text", "fits", "--segment-seconds=2")] == ["one two"]
    assert [row["text"] for row in cut("caption", "captions", "--segment-seconds=1")] == ["one two"] * 2
    meant = cut("text", "meant", "--segment-seconds=1", "--whole-columns=text")
    assert [(row["text"], row["metas"]["text"]) for row in meant] == [("one two", "one two")] * 2
    for row in cut("text", "audio", "--segment-seconds=1", "--columns=audio"):
        assert row["metas"].keys() == {"path", "speaker", "segment_start_s"}


def test_the_stems_of_a_song_stay_on_one_side(shardwave, tmp_path):
    for song in range(12):
        (tmp_path / f"songs/{song}").mkdir(parents=True)
        for stem in ("mixture", "bass", "drums"):
            soundfile.write(tmp_path / f"songs/{song}/{stem}.wav", np.zeros(10), 8000)
    shardwave(
        "prepare",
        tmp_path / "songs",
        tmp_path / "out",
        "--files=bass={path|folder}/bass.wav",
        "--val-fraction=0.4",
    )
    train, val = (
        {path.split("/")[0] for path in paths(tmp_path / "out", split)} for split in ("train", "val")
    )
    assert (len(train | val), train & val) == (12, set())
