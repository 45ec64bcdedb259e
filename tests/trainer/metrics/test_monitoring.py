"""Metrics, TensorBoard, the user's commands and profiles."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from codec_runs import CONFIGS, RATE
from live_runs import ranks_of, training

pytestmark = pytest.mark.trainer


def test_the_log_tells_throughput_time_and_memory(run):
    run.train("run.log_every=2", "--nproc", "2")
    for line in (line for line in run.lines() if "loss" in line):
        assert line["data/audio_hours"] * 3600 == pytest.approx(line["step"] * 5 * 0.04)
        assert line["time/clips_per_s"] * line["time/step_s"] == pytest.approx(5)
        assert line["time/tokens_per_s"] / line["time/clips_per_s"] == pytest.approx(320 / 6)
        shares = [line[f"time/{part}_share"] for part in ("data", "model", "wait")]
        assert min(shares) > 0
        assert sum(shares) == pytest.approx(1)
        assert line["memory/peak_bytes"] >= line["memory/resident_bytes"] > 1e7


def test_tensorboard_reads_each_step_once_with_sounds_and_pictures(run):
    from PIL import Image
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    settings = ["run.checkpoint_every=2", "run.eval_every=2"]
    run.train(*settings)
    shutil.rmtree(run.checkpoints()[-1])
    run.train(*settings, "optimizer.lr=0.01")
    events = EventAccumulator(
        str(run.folder / "tensorboard"), size_guidance={"audio": 0, "images": 0}
    ).Reload()
    lines = run.lines()
    assert set(events.Tags()["scalars"]) == {key for line in lines for key in line} - {"step"}
    for tag in events.Tags()["scalars"]:
        expected = [(line["step"], np.float32(line[tag])) for line in lines if tag in line]
        assert [(event.step, event.value) for event in events.Scalars(tag)] == expected

    sounds = events.Audio("audio/0-reconstruction")
    assert [sound.step for sound in sounds] == [0, 2, 4]
    heard, rate = soundfile.read(io.BytesIO(sounds[-1].encoded_audio_string))
    assert rate == sounds[-1].sample_rate == RATE
    assert np.array_equal(heard, soundfile.read(run.folder / "samples/0-reconstruction.wav")[0])
    picture = events.Images("spectrogram/0-original")[-1]
    levels = np.asarray(Image.open(io.BytesIO(picture.encoded_image_string)))
    assert levels.shape == (picture.height, picture.width)
    # The brightest line is at one of the clip's two tones.
    original = soundfile.read(run.folder / "samples/0-original.wav")[0]
    tones = np.abs(np.fft.rfft(original, axis=0)).argmax(axis=0) / (len(original) / 2)
    assert np.abs(tones - (1 - levels.mean(axis=1).argmax() / picture.height)).min() < 0.02


def test_commands_get_facts_as_text_and_may_add_scores(new_run, shardwave, clips, tmp_path):
    data = tmp_path / "data"
    shardwave("prepare", clips, data, "--val-fraction", "0.4")
    run = new_run("a $(touch pwned) 'run'", data)
    scorer = (
        'echo noise; echo "{\\"sounds\\": $(ls "$SHARDWAVE_SAMPLES" | grep -c wav), \\"text\\": \\"x\\"}"'
    )
    facts = "SHARDWAVE_EVENT SHARDWAVE_STEP SHARDWAVE_CHECKPOINT SHARDWAVE_METRICS RANK"
    finish = f'printenv {facts} >> "$SHARDWAVE_RUN_DIR/told"; true'
    settings = [
        f"run.on_evaluation={scorer}",
        f"run.on_finish={finish}",
        "data.test_split=val",
        "--nproc",
        "2",
    ]
    result = json.loads(run.train(*settings, "--json", cwd=tmp_path).stdout)
    assert [line for line in run.lines() if "outside/sounds" in line] == [
        {"step": step, "outside/sounds": 2} for step in (0, 4)
    ]
    rows = shardwave.json("inspect", data)["splits"]["val"]["rows"]
    assert result["test"] == {"test/outside/sounds": 2 * rows}
    listed = (run.folder / "test-samples/samples.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["row"] for line in listed) == list(range(rows))

    assert json.loads(run.train(*settings, "--json", cwd=tmp_path).stdout) == result
    event, step, checkpoint, metrics = (run.folder / "told").read_text().splitlines()
    assert (event, step, checkpoint) == ("finish", "4", result["checkpoint"])
    assert json.loads(metrics) == result["validation"] | result["test"]
    assert not (tmp_path / "pwned").exists()


def test_a_job_killed_after_its_last_checkpoint_is_finished_by_the_next(run):
    killed, told = run.folder / "killed", run.folder / "told"
    kill = f"[ $SHARDWAVE_STEP = 4 ] && [ ! -e {killed} ] && touch {killed} && kill -9 $PPID"
    settings = [f"""run.on_evaluation={kill}; echo '{{"score": 1}}'""", f"run.on_finish=echo done >> {told}"]
    assert subprocess.run([run.shardwave.path, *run.arguments, *settings], check=False).returncode == -9
    run.train(*settings)
    run.train(*settings)
    assert [line["step"] for line in run.lines() if "outside/score" in line] == [0, 4]
    assert told.read_text() == "done\n"


def test_a_run_outlives_the_reader_of_its_log(run):
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([run.shardwave.path, *run.arguments, "--nproc", "2"], stderr=writer, check=True)
    os.close(writer)
    assert run.lines()[-1]["step"] == 4


def test_a_command_that_fails_or_hangs_does_not_end_the_run(run, new_run):
    assert "run.on_evaluation exited with status 3" in run.train("run.on_evaluation=exit 3").stderr
    result = new_run("hanging").train("run.on_finish=sleep infinity | cat", "run.command_timeout_s=1")
    assert "run.on_finish was ended after run.command_timeout_s=1" in result.stderr


def test_a_failure_is_told_once_even_if_rank_0_is_killed(run, new_run, tmp_path):
    tell = f"run.on_failure=printenv SHARDWAVE_ERROR >> {tmp_path}/told"
    assert new_run("diverging").train(tell, "optimizer.lr=1e30", check=False).returncode == 1
    with training(run, tell, "--nproc", "2") as launcher:
        os.kill(min(ranks_of(launcher)), signal.SIGKILL)
        launcher.communicate(timeout=60)
    diverged, killed = (tmp_path / "told").read_text().splitlines()
    assert "training diverged" in diverged
    assert "ended by signal 9" in killed


def test_a_profile_has_ranges_tables_and_snapshots_and_changes_no_result(run, new_run):
    plain = new_run("plain")
    plain.train()
    run.train("profile.steps=1", "profile.every=3", "profile.rows=1000")
    assert run.outcome() == plain.outcome()
    assert sorted(os.listdir(run.folder / "profile")) == ["step-00000001", "step-00000003"]
    folder = run.folder / "profile/step-00000003"
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    ranges = [event for event in events if event.get("cat") == "user_annotation"]
    assert {event["name"] for event in ranges} == {"load_batch", "forward", "backward", "update"}

    rows = [
        line.split(maxsplit=5) for line in (folder / "operators-by-time.txt").read_text().splitlines()[1:]
    ]
    own = [float(row[0]) for row in rows]
    assert own == sorted(own, reverse=True)
    # The four ranges hold all operators, so the own times add up to theirs.
    assert sum(own) == pytest.approx(sum(event["dur"] for event in ranges) / 1000, rel=0.05)
    calls = {row[5]: int(row[2]) for row in rows}
    assert calls["aten::conv1d"] == sum(event.get("name") == "aten::conv1d" for event in events) > 0
    assert "aten::" in (folder / "operators-by-memory.txt").read_text().splitlines()[1]

    held, peak = {}, 0
    for event in sorted(
        (event for event in events if event.get("name") == "[memory]"), key=lambda event: event["ts"]
    ):
        held[event["args"]["Addr"]] = max(0, event["args"]["Bytes"])
        peak = max(peak, sum(held.values()))
    snapshots = json.loads((folder / "memory.json").read_text())
    assert snapshots["peak"]["bytes"] == sum(maker["bytes"] for maker in snapshots["peak"]["held"]) == peak
    assert snapshots["end"]["bytes"] == sum(held.values()) < peak


@pytest.mark.slow
def test_the_example_sends_a_run_to_weights_and_biases(run, tmp_path):
    run.train()
    offline = {"WANDB_MODE": "offline", "WANDB_DIR": str(tmp_path), "WANDB_ERROR_REPORTING": "false"}
    command = [sys.executable, CONFIGS.parent / "examples/to_wandb.py", run.folder, "--project", "test"]
    subprocess.run(command, env=os.environ | offline, check=True, timeout=120)
    (record,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    assert repr(run.lines()[-1]["val/mel_loss"]).encode() in record.read_bytes()
    assert len(list(record.parent.glob("files/media/audio/**/*.wav"))) == 2


def test_the_training_split_is_scored_as_eval_scores_it(shardwave, new_run, clips, tmp_path):
    shardwave("prepare", clips, tmp_path / "splits", "--val-fraction", 0.3)
    run = new_run("run", tmp_path / "splits")
    run.train("run.eval_on_training=true")
    last = run.lines()[-1]
    scored = shardwave.json("eval", run.folder, "--split", "train")["metrics"]
    assert {name: last[f"train/{name}"] for name in scored} == pytest.approx(scored)
    assert last["train/mel_loss"] != last["val/mel_loss"]
