"""`explain` and `bench`."""

import json

import h5py
import numpy as np
import pytest
import soundfile
from built import package
from small_datasets import memmaps

RATE = 8000


@pytest.fixture
def clips(tmp_path):
    """Each sample tells its row and its frame."""
    folder = tmp_path / "clips"
    folder.mkdir()
    for row in range(23):
        soundfile.write(folder / f"{row:02}.wav", row + np.arange(900 + 50 * row) / 4096, RATE, "FLOAT")
    return folder


def test_the_plan_is_the_batch_that_is_written(shardwave, clips, tmp_path):
    job = [clips, "--global-batch-size=5", "--seed=3", "--seconds=0.1", "--steps=3:6"]
    result = shardwave.json("explain", *job, "-o", tmp_path / "out")
    assert [(step["step"], step["epoch"]) for step in result["steps"]] == [(3, 0), (4, 1), (5, 1)]
    for step in result["steps"]:
        folder = tmp_path / f"out/step-{step['step']}"
        audio = np.load(folder / "audio.npy")
        expected = np.array(step["rows"]) + np.round(np.array(step["start_s"]) * RATE) / 4096
        np.testing.assert_array_equal(audio[:, 0, 0], expected)
        assert step["files"] == [str(clips / f"{row:02}.wav") for row in step["rows"]]
        heard, rate = soundfile.read(folder / f"audio-slot-2-row-{step['rows'][2]}.wav")
        assert rate == RATE
        np.testing.assert_array_equal(heard, audio[2, 0])
    assert "exists" in shardwave.error("explain", *job, "-o", tmp_path / "out", status=2)


def test_ranks_divide_the_global_batch_and_rows_need_no_seconds(shardwave, clips):
    job = [clips, "--global-batch-size=5", "--steps=1000000000"]
    whole = shardwave.json("explain", *job, "--seconds=0.1")["steps"][0]["rows"]
    shares = [shardwave.json("explain", *job, "--world-size=3", f"--rank={rank}") for rank in range(3)]
    assert [row for share in shares for row in share["steps"][0]["rows"]] == whole
    assert shares[2]["steps"][0]["slots"] == [3, 4]
    assert f"row {whole[0]} " in shardwave("explain", *job).stdout


def test_it_reads_no_audio(shardwave, clips, tmp_path):
    shardwave("prepare", clips, tmp_path / "packed", "--encoding=float32")
    job = ["explain", tmp_path / "packed", "--global-batch-size=4", "--seconds=0.1", "--steps=0:9"]
    before = shardwave.json(*job)
    (shard,) = (tmp_path / "packed").glob("*.audio.shard")
    with shard.open("r+b") as file:
        file.seek(64)
        file.write(bytes(100_000))
    assert shardwave.json(*job) == before


def test_a_mixture_without_weights_has_each_row_once(shardwave, clips):
    job = [clips, "--mix", clips / "00.wav", "--global-batch-size=8", "--steps=0:3"]
    steps = shardwave.json("explain", *job)["steps"]
    drawn = [pair for step in steps for pair in zip(step["sources"], step["rows"], strict=True)]
    assert sorted(drawn) == [*((0, row) for row in range(23)), (1, 0)]


def test_crops_beside_a_transcript_can_be_measured_and_made_again(shardwave, clips, tmp_path):
    (clips / "rows.csv").write_text("path,text\n00.wav,one\n01.wav,two\n")
    job = [clips / "rows.csv", "--columns=audio,text", "--seconds=0.05"]
    assert shardwave.json("bench", *job, "--duration=0.01")["columns"] == ["audio", "text"]
    shardwave("explain", *job, "--global-batch-size=2", "--steps=0", "-o", tmp_path / "out")
    assert sorted(json.loads((tmp_path / "out/step-0/texts.json").read_text())["text"]) == ["one", "two"]


def test_mixtures_buckets_and_logged_substitutions(shardwave, clips, tmp_path):
    job = ["explain", clips, "--steps=0:4"]
    mixed = shardwave.json(*job, "--global-batch-size=8", "--mix", clips, "--weights=3,1")
    assert [sum(step["sources"]) for step in mixed["steps"]] == [2] * 4
    for step in shardwave.json(*job, "--set=global_batch_seconds=1")["steps"]:
        assert len(step["rows"]) * (900 + 50 * max(step["rows"])) <= RATE

    line = {"version": 1, "row": 7, "step": 2, "slot": 3, "substitute": 9, "finding": "odd \x1b[31m"}
    (tmp_path / "bad.jsonl").write_text(2 * (json.dumps(line) + "\n"))
    job += ["--global-batch-size=4", "--bad-row-log", tmp_path / "bad.jsonl"]
    assert [len(step["substitutions"]) for step in shardwave.json(*job)["steps"]] == [0, 0, 1, 0]
    assert not shardwave.json(*job, "--world-size=2", "--rank=0")["steps"][2]["substitutions"]
    text = shardwave(*job).stdout
    assert f"row 9 took the slot: {clips}/09.wav" in text
    assert "\x1b" not in text


def test_the_cache_sizes_are_those_that_a_loader_asks_for(shardwave, tmp_path):
    np.save(tmp_path / "rows.npy", np.zeros((400, 50_000), np.uint8))
    job = ["explain", tmp_path / "rows.npy", "--global-batch-size=4", "--steps=0"]
    cache = shardwave.json(*job)["cache"]
    assert cache["whole_share_bytes"] == pytest.approx(20e6, rel=0.03)
    bench = [
        "bench",
        tmp_path / "rows.npy",
        "--batch-size=4",
        "--duration=0.01",
        "--cache-dir",
        tmp_path / "cache",
    ]
    assert "cannot hold" in shardwave.error(*bench, "--cache-limit", cache["least_bytes"] - 1, status=2)
    shardwave(*bench, "--cache-limit", cache["least_bytes"])
    assert shardwave.json(*job, "--nodes=4")["cache"]["least_bytes"] < cache["least_bytes"] / 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--steps=3"], "--global-batch-size"),
        (["--steps=5:5", "--global-batch-size=2"], "--steps cannot be"),
        (["--steps=0", "--global-batch-size=2", "--rank=1"], "--world-size"),
        (["--steps=0", "--global-batch-size=2", "--set=shufle=none"], "'shuffle'"),
        (["--steps=0", "--global-batch-size=2", "--nodes=3"], "among 3 nodes"),
        (["--steps=0", "--batch-size=4", "--nodes=2"], "--world-size"),
        (["--steps=0", "--batch-size=4", "--seed=1", "--set=seed=2"], "seed is given twice"),
        (["--steps=0", "--batch-size=4", "--set=where=a=1", "--where=b=2"], "pass --where"),
        (["--steps=0", "--batch-size=4", "--set=on_bad_row=substitue"], "'substitute'"),
        (["--steps=0", "--batch-size=4", "--set=bad_row_log=bad.jsonl"], "--bad-row-log"),
        (["--steps=0", "--batch-size=4", "--new-data"], "--state"),
    ],
)
def test_wrong_flags_are_named(shardwave, clips, arguments, message):
    assert message in shardwave.error("explain", clips, *arguments, status=2)


def test_bench_counts_audio_without_its_padding_and_names_a_bottleneck(shardwave, clips):
    result = shardwave.json(
        "bench", clips, "--seconds=1", "--batch-size=23", "--duration=0.05", "--set=peak_db=-1"
    )
    mean_s = np.mean(900 + 50 * np.arange(23)) / RATE
    assert result["audio_seconds_per_second"] / result["rows_per_second"] == pytest.approx(mean_s)
    assert sum(result["stages"].values()) == pytest.approx(1)
    assert result["stages"]["augment"] > 0
    assert result["bottleneck"].endswith(".")
    assert "Stages:" in shardwave("bench", clips, "--set=batch_seconds=2", "--duration=0.05").stdout


@pytest.mark.parametrize("size", ["--global-batch-size=7", "--batch-size=2", "--set=batch_seconds=0.6"])
def test_a_world_size_alone_gives_every_ranks_slots(shardwave, clips, size):
    job = ["explain", clips, size, "--steps=2", "--world-size=3"]
    whole = shardwave.json(*job)["steps"][0]
    shares = [shardwave.json(*job, f"--rank={rank}")["steps"][0]["rows"] for rank in range(3)]
    expected = [(rank, row) for rank, rows in enumerate(shares) for row in rows]
    assert list(zip(whole["ranks"], whole["rows"], strict=True)) == expected
    assert "rank 2" in shardwave(*job).stdout


def test_a_state_and_a_log_after_a_file_was_mended(shardwave, clips, tmp_path):
    sw = package()
    good = (clips / "07.wav").read_bytes()
    (clips / "07.wav").write_text("lost")
    log = tmp_path / "bad.jsonl"
    loader = sw.Loader(clips, batch_size=23, seconds=0.1, on_bad_row="substitute", bad_row_log=log)
    (batch,) = loader
    (tmp_path / "state.json").write_text(json.dumps(loader.state_dict()))
    job = ["explain", clips, "--state", tmp_path / "state.json", "--bad-row-log", log, "--steps=0"]
    assert "not as the job had it" not in shardwave(*job, "--batch-size=23", "-o", tmp_path / "then").stderr
    np.testing.assert_array_equal(np.load(tmp_path / "then/step-0/audio.npy"), batch["audio"])
    assert "--global-batch-size 23, not 5" in shardwave.error(*job, "--batch-size=5", status=2)
    planned = shardwave.json(*job)["steps"][0]["rows"]

    (clips / "07.wav").write_bytes(good)
    shardwave("index", clips)
    assert "--new-data" in shardwave.error(*job, status=2)
    result = shardwave(*job, "--new-data", "--json", "-o", tmp_path / "now")
    assert json.loads(result.stdout)["steps"][0]["rows"] == planned
    assert "row 7 was substituted then" in result.stderr


def test_a_state_from_before_an_append_is_told_where_its_data_is(shardwave, clips, tmp_path):
    data, state = tmp_path / "data", tmp_path / "state.json"
    shardwave("prepare", clips, data)
    loader = package().Loader(data, batch_size=5, seconds=0.1)
    rows = next(iter(loader))["row"].tolist()
    state.write_text(json.dumps(loader.state_dict()))
    soundfile.write(clips / "more.wav", np.zeros(900), RATE, "FLOAT")
    shardwave("prepare", clips, data, "--append")
    job, earlier = ["--state", state, "--steps=0"], data / "dataset.1.json"
    assert f"open as {earlier}" in shardwave.error("explain", data, *job, status=2)
    assert shardwave.json("explain", earlier, *job)["steps"][0]["rows"] == rows


def test_a_run_keeps_its_own_settings(shardwave, clips, tmp_path):
    run = tmp_path / "run"
    (run / "samples").mkdir(parents=True)
    soundfile.write(run / "samples/0-original.wav", np.ones(9) / 2, RATE)
    (run / "run.json").write_text('{"format": "shardwave-run", "version": 1}')
    data = {"source": str(clips), "global_batch_size": 4, "seconds": 0.1}
    (run / "config.json").write_text(json.dumps({"data": data, "train": {"seed": 3}}))
    flags = ["--global-batch-size=4", "--seconds=0.1", "--seed=3"]
    assert shardwave.json("explain", run, "--steps=1") == shardwave.json(
        "explain", clips, "--steps=1", *flags
    )
    assert "its own --seed" in shardwave.error("explain", run, "--steps=1", "--seed=4", status=2)
    for command in ["inspect", "verify"]:
        assert "is a run" in shardwave(command, run).stderr


def test_a_run_opens_an_hdf5_file_as_its_config_says(shardwave, tmp_path):
    source, run = tmp_path / "traces.h5", tmp_path / "run"
    with h5py.File(source, "w") as file:
        file["noise"] = np.ones((12, 50, 2), "f4")
        file["quakes"] = np.ones((20, 50, 2), "f4")
    run.mkdir()
    (run / "run.json").write_text('{"format": "shardwave-run", "version": 1}')
    data = {"source": str(source), "global_batch_size": 4, "column": "waveform"}
    data |= {"dataset_key": "quakes", "channels_last": True, "max_samples": 8}
    (run / "config.json").write_text(json.dumps({"data": data, "train": {"seed": 3}}))
    result = shardwave.json("explain", run, "--steps=0", "-o", tmp_path / "out")
    assert result["steps_per_epoch"] == 2
    assert np.load(tmp_path / "out/step-0/waveform.npy").shape == (4, 2, 50)


def test_a_staged_share_says_that_it_is_one(shardwave, tmp_path):
    (tmp_path / "all").mkdir()
    memmaps(tmp_path / "all", {"train": {"vae": np.ones((8, 5), "f2")}}, metas=[{"id": i} for i in range(8)])
    share = tmp_path / "share"
    shardwave("stage", tmp_path / "all", share, "--nodes=2", "--node-rank=1")
    assert "4 rows (the share of node 1 of 2)" in shardwave("inspect", share).stdout
    job = ["explain", share, "--global-batch-size=4", "--steps=0"]
    assert "--rank" in shardwave.error(*job, status=2)
    assert shardwave.json(*job, "--world-size=2", "--rank=1")["steps"][0]["slots"] == [2, 3]


def test_bench_takes_the_commonest_form_and_tells_how_to_pass_bad_rows(shardwave, clips):
    soundfile.write(clips / "other.wav", np.zeros((900, 2)), 2 * RATE)
    result = shardwave.json("bench", clips, "--duration=0.01")
    assert (result["sample_rate"], result["channels"]) == (RATE, 1)
    (clips / "notes.wav").write_text("text")
    advice = shardwave.error("bench", clips).split("pass ")[-1].split()
    assert shardwave.json("bench", clips, "--duration=0.01", *advice)["rows"] > 0


def test_bench_of_rows_that_differ_names_an_option_that_works(shardwave, tmp_path):
    for row in range(4):
        np.save(tmp_path / f"{row}.npy", np.ones((20 + row, 8), "f4"))
    assert "--frames" in shardwave.json("bench", tmp_path, "--duration=0.01")["bottleneck"]
    assert "stages" in shardwave.json("bench", tmp_path, "--duration=0.01", "--set=frames=8")
    assert "--cache-dir" in shardwave.error("bench", tmp_path, "--cache-limit=1GB", status=2)


def test_bench_names_a_column_of_text(shardwave, tmp_path):
    memmaps(tmp_path, {"train": {"vae": np.ones((2, 5), "f2")}}, metas=[{"text": "a"}, {"text": "b"}])
    assert shardwave.json("bench", tmp_path, "--columns=text", "--duration=0.01")["columns"] == ["text"]
