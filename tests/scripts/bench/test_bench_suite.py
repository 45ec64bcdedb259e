"""The logic of scripts/bench/run that decides what its table says. Nothing here is timed."""

from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
import soundfile
import soxr
from suite import report
from suite.chart import ratios_svg
from suite.data import made, recordings_in
from suite.feature_rows import write_noises, write_responses
from suite.feature_sameness import check_features, log_mel, reverberated
from suite.race import Entry
from suite.results import Figures, Result, Target, figure
from suite.roster import DATALOADER
from suite.sameness import DifferentSamples, check_batch
from suite.trials import Turn
from suite.work import Recording, Work


@pytest.fixture
def songs(tmp_path):
    """Two songs of 3 s of chords, and each resampled as a whole."""
    rng = np.random.default_rng(0)
    seconds = np.arange(3 * 44_100)[:, None] / 44_100
    recordings, resampled = [], []
    for song in range(2):
        chords = sum(0.1 * np.sin(2 * np.pi * hz * seconds) for hz in rng.uniform(50, 400, (4, 2)))
        recordings.append(Recording(tmp_path / f"{song}.wav", len(chords)))
        soundfile.write(recordings[-1].path, chords, 44_100, "PCM_16")
        resampled.append(
            soxr.resample(soundfile.read(recordings[-1].path, dtype="float32")[0], 44_100, 48_000).T
        )
    return recordings, resampled


WRONG_CROPS = {
    "another row": lambda batch: {"row": [0, 0]},
    "one frame late": lambda batch: {"start_s": batch["start_s"] + 1 / 48_000},
    "swapped channels": lambda batch: {"audio": batch["audio"][:, ::-1]},
    "one percent louder": lambda batch: {"audio": batch["audio"] * np.float32(1.01)},
    "a tone above the pass band": lambda batch: {"audio": batch["audio"] + np.float32([0.1, -0.1] * 24_000)},
    "not a number": lambda batch: {"audio": batch["audio"] * np.float32("nan")},
    "another type": lambda batch: {"audio": batch["audio"].astype(np.float64)},
    "too short": lambda batch: {"audio": batch["audio"][:, :, :-1]},
    "a row too few": lambda batch: {name: values[:1] for name, values in batch.items()},
}


@pytest.mark.parametrize("kind", ["crops", "clips"])
def test_only_the_named_crops_pass(songs, tmp_path, kind):
    recordings, resampled = songs
    work = Work(kind, tmp_path, rows=2, batch_size=2, recordings=recordings)
    starts = np.array([7, 33_333])
    audio = np.stack([song[:, start : start + 48_000] for song, start in zip(resampled, starts, strict=True)])
    batch = {"audio": audio, "row": [0, 1], "start_s": starts / 48_000}
    assert 0 < check_batch(work, batch) < 1e-4
    for spoil in WRONG_CROPS.values():
        with pytest.raises(DifferentSamples):
            check_batch(work, batch | spoil(batch))


@pytest.mark.trainer
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_the_crops_of_the_peers_pass(songs, tmp_path, dtype):
    from suite.contenders.batching import Crops

    def open_song(song):
        return lambda start: soundfile.read(song.path, 44_100, start, dtype=dtype)[0]

    work = Work("crops", tmp_path, rows=2, batch_size=2, recordings=songs[0])
    batch = Crops(work, open_song)([1, 0])
    assert 0 < check_batch(work, batch | {"audio": batch["audio"].numpy()}) < 1e-4


@pytest.mark.parametrize(("disk_bytes", "warns"), [([4096, 4096, 10**8], False), ([0, 10**8, 10**8], True)])
def test_a_warm_figure_from_the_disk_brings_a_warning(capsys, disk_bytes, warns):
    Entry(DATALOADER, {}, None, [Turn(1, 1, 0, read) for read in disk_bytes]).warn_unless_warm()
    assert ("DataLoader read from a disk" in capsys.readouterr().err) == warns


def test_arrays_must_be_equal(tmp_path):
    traces = np.random.default_rng(0).random((3, 3, 6000), np.float32)
    with h5py.File(tmp_path / "traces.h5", "w") as file:
        file["data"] = traces
    work = Work("traces", tmp_path / "traces.h5", rows=3, batch_size=2)
    batch = {"waveform": traces[[2, 0]], "row": [2, 0]}
    assert check_batch(work, batch) == 0
    batch["waveform"][1, 2, -1] = np.nextafter(traces[0, 2, -1], np.float32(2))
    with pytest.raises(DifferentSamples, match="row 0"):
        check_batch(work, batch)


def test_utterances_must_be_whole_and_padded_with_zeros(tmp_path):
    samples = np.arange(1, 101, dtype=np.int16)
    soundfile.write(tmp_path / "0.flac", samples, 16_000)
    work = Work("utterances", tmp_path, rows=1, recordings=[Recording(tmp_path / "0.flac", 100)])
    batch = {
        "audio": np.pad(samples / np.float32(32768), (0, 20))[None, None],
        "row": [0],
        "audio_length": [100],
    }
    assert check_batch(work, batch) == 0
    for wrong in (
        {"audio_length": [120]},
        {"audio": np.pad(batch["audio"][..., :100], [(0, 0), (0, 0), (0, 1)], "edge")},
    ):
        with pytest.raises(DifferentSamples):
            check_batch(work, batch | wrong)


def test_features_must_be_of_speech_with_a_whole_response_and_a_noise(tmp_path):
    dry = np.random.default_rng(2).normal(0, 0.1, 8000).astype(np.float32)
    soundfile.write(tmp_path / "0.wav", dry, 16_000, "FLOAT")
    work = Work(
        "augmented",
        tmp_path,
        rows=1,
        recordings=[Recording(tmp_path / "0.wav", len(dry))],
        noises=recordings_in(made(tmp_path / "noises", write_noises))[:2],
        responses=recordings_in(made(tmp_path / "responses", write_responses))[:3],
    )
    response = soundfile.read(work.responses[1].path)[0]
    noise = soundfile.read(work.noises[1].path, len(dry), 777)[0]
    wet = reverberated(dry, response)

    def batch_of(audio):
        mel = log_mel(audio, is_kaldi=True).astype(np.float32)
        lengths = {"audio_length": [len(audio)], "mel_length": [mel.shape[1]]}
        return {"row": [0], "audio": audio[None, None], "mel": mel[None], **lengths}

    batch = batch_of(wet + 0.2 * noise)
    assert check_features(work, batch) < 1e-5
    for wrong, finding in [
        (batch_of(wet), "lacks"),
        (batch_of(dry + 0.2 * noise), "lacks"),
        (batch_of(wet + 0.05 * noise), "dB"),
        (batch_of(wet + 0.2 * noise[::-1]), "not its speech"),
        (batch_of(reverberated(dry, response[:2000]) + 0.2 * noise), "not its speech"),
        ({"mel": batch_of(dry)["mel"]}, "differs"),
        ({"mel": batch["mel"] * np.float32("nan")}, "differs"),
        ({"mel": batch["mel"][:, :40]}, "and not"),
        ({"audio_length": [9000]}, "another length"),
    ]:
        with pytest.raises(DifferentSamples, match=finding):
            check_features(work, batch | wrong)


def result(unit, target, **others):
    peers = [Figures("low", [1, 2, 90]), Figures("high", [30, 20, 10])]
    return Result("key", "a <row>", unit, Figures("shardwave", [100, 8, 4]), peers, target, **others)


@pytest.mark.parametrize(
    ("row", "ratio", "met"),
    [
        (result("rows/s", Target(0.4)), 0.4, True),
        (result("rows/s", Target(0.5)), 0.4, False),
        (result("rows/s", Target(4, share_of_limit=0.8), limit=Figures("copy", [10])), 0.4, True),
        (result("rows/s", Target(4, share_of_limit=0.8), limit=Figures("copy", [11])), 0.4, False),
        (result("s", Target(0.25, at_most=8)), 0.25, True),
        (result("s", Target(0.25, at_most=7)), 0.25, False),
        (result("rows/s", Target(at_least=8)), 0.4, True),
        (result("rows/s", Target(at_least=9)), 0.4, False),
        (result("rows/s", Target(share_of_limit=0.7), limit=Figures("copy", [12])), 0.4, False),
        (figure("key", "work", "look-ups", 0, at_most=0), None, True),
        (figure("key", "work", "look-ups", 0.01, at_most=0), None, False),
        (result("MB", Target(), rival_name="high"), 2.5, None),
        (result("MB", Target(1), rival_name="gone"), None, False),
    ],
)
def test_ratios_are_of_medians_against_the_best_peer(row, ratio, met):
    assert (row.ratio, row.met) == (ratio, met)


def test_saved_results_become_the_page(tmp_path):
    row = result("rows/s", Target(3), limit=Figures("a copy", [16]), absent={"other": "is not installed"})
    report.Saved("two cores", {"torch": "2"}, {"key": [row]}).save(tmp_path / "results.json")
    saved = report.Saved.load(tmp_path / "results.json")
    assert saved.results == [row]
    old = f"before\n{report.BEGIN}\nstale\n{report.END}\nafter\n"
    page = report.with_section(old, report.page_section(saved, "chart.svg"))
    assert "| a <row> (rows/s) | 8.00 | 20.0 (high) | 0.400x | 3x: **missed** |  | 50% of a copy |" in page
    assert "| other | is not installed | `key` |" in page
    assert (page[:7], page[-6:], "stale" in page) == ("before\n", "after\n", False)
    assert {"a <row>", "0.400x"} <= set(ElementTree.fromstring(ratios_svg(saved.results)).itertext())


def test_a_count_of_zero_is_shown_with_its_target():
    row = figure("files-row", "Look-ups", "calls", 0, at_most=0, least=("one", 1))
    page = report.page_section(report.Saved("two cores", {}, {"key": [row]}), "chart.svg")
    assert (
        "| Look-ups (calls) | 0 |  |  | at most 0 calls: met |"
        in page.split("### From a shared file system")[1]
    )
    assert "shardwave" in report.details(row)
