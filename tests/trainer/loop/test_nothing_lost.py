"""A run's steps outlast signals and errors, and its commands leave the user's files alone."""

import json
import shutil
import signal
import subprocess

import numpy as np
import pytest
import soundfile
from codec_runs import RATE, Run, noisy_tones, write_clips
from live_runs import last_step, wait_until

pytestmark = pytest.mark.trainer


def all_files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def own_run(shardwave, tmp_path):
    """On clips that the test may change."""
    clips = write_clips(tmp_path / "own-clips", [noisy_tones(seed, 500) for seed in range(40)])
    return Run(shardwave, clips, tmp_path / "own-run"), clips


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(
    "more", [[], ["--nproc=2", "parallel.strategy=full_shard"]], ids=["alone", "sharded"]
)
def test_the_steps_before_an_evaluation_are_saved_first(run, new_run, stop, more):
    settings = ["train.steps=5", "run.eval_every=2", "ema.kind=fixed", *more]
    run.train(*settings, "train.steps=1", "run.eval_batches=0", "run.samples=0")
    # This evaluation would take hours.
    command = [run.shardwave.path, *run.arguments, *settings, "run.eval_batches=1000000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: last_step(run) == 2)
            process.send_signal(stop)
            process.communicate(timeout=100)
        finally:
            process.kill()
    assert process.returncode == (143 if stop == signal.SIGTERM else -9)
    assert "resuming from step 2" in run.train(*settings).stderr
    (steady := new_run("steady")).train(*settings)
    resumed, expected = run.outcome(), steady.outcome()
    assert [line for line in resumed.pop("metrics") if line["step"] > 0] == expected.pop("metrics")[1:]
    assert resumed == expected


def test_a_kill_during_the_evaluation_command_repeats_neither_steps_nor_lines(run, new_run, tmp_path):
    settings = ["train.steps=3", "run.eval_every=2", "run.best_metric="]
    kill = f"run.on_evaluation=test $SHARDWAVE_STEP = 2 && mkdir {tmp_path}/once && kill -9 $PPID"
    assert subprocess.run([run.shardwave.path, *run.arguments, *settings, kill], check=False).returncode == -9
    assert "resuming from step 2" in run.train(*settings, kill).stderr
    (steady := new_run("steady")).train(*settings)
    assert run.outcome() == steady.outcome()
    assert [folder.name for folder in steady.checkpoints()] == ["step-00000003"]


@pytest.mark.parametrize("more", [[], ["--nproc=2"], ["--nproc=2", "parallel.strategy=full_shard"]])
@pytest.mark.parametrize("row", [30, 34])
def test_a_bad_row_on_any_rank_saves_the_steps_before_it(shardwave, own_run, tmp_path, more, row):
    run, clips = own_run
    settings = [
        "train.steps=8",
        "data.shuffle=none",
        "run.eval_batches=0",
        "run.samples=0",
        "run.log_every=4",
        *more,
    ]
    soundfile.write(clips / f"{row}.wav", np.full((500, 2), np.nan), RATE, "FLOAT")
    result = run.train(*settings, check=False)
    assert result.returncode == 1
    assert f"{row}.wav" in result.stderr.splitlines()[-1]
    assert last_step(run) == 6
    assert "resuming from step 6" in run.train(*settings, f"data.exclude_rows={row}").stderr
    (steady := Run(shardwave, clips, tmp_path / "steady")).train(*settings, f"data.exclude_rows={row}")
    assert run.outcome() == steady.outcome()


def test_files_in_an_expired_checkpoint_stay(run):
    settings = ["run.checkpoint_every=1", "run.keep_checkpoints=1", "run.best_metric="]
    run.train(*settings, "train.steps=1")
    (first,) = run.checkpoints()
    (first / "notes.txt").write_text("the good one")
    shutil.copy(first / "model.safetensors", first / "mine.safetensors")
    run.train(*settings, "train.steps=3")
    assert {file.name for file in first.glob("[!.]*")} == {"notes.txt", "mine.safetensors"}
    assert "damaged" not in run.train(*settings, "train.steps=4").stderr
    assert [folder.name for folder in run.checkpoints()] == ["step-00000001", "step-00000004"]


def test_sample_and_export_write_over_nothing_of_the_users(shardwave, own_run, tmp_path):
    first, clips = own_run
    first.train("train.steps=1")
    shardwave("export", first.folder, "-o", weights := tmp_path / "first.safetensors")
    shardwave("export", first.folder, "-o", weights)
    (manifest := tmp_path / "rows.jsonl").write_text(
        "".join(json.dumps({"path": str(file)}) + "\n" for file in clips.iterdir())
    )
    (run := Run(shardwave, manifest, tmp_path / "second")).train(
        "train.steps=1", f"train.init_from={weights}"
    )
    shardwave("sample", run.folder, "-o", heard := tmp_path / "heard")
    shardwave("sample", run.folder, "-o", heard)
    soundfile.write(mine := next(heard.glob("0-*.wav")), np.zeros(9), RATE)
    shutil.copy(run.checkpoints()[-1] / "model.safetensors", other := tmp_path / "other.safetensors")
    before = all_files(tmp_path)
    decoding = ["sample", run.folder, "--input", clips / "00.wav", "-o"]
    for command in [
        [*decoding, clips / "07.wav"],
        [*decoding, clips / "00.wav"],
        ["sample", first.folder, "-o", clips],
        ["sample", first.folder, "--input", mine, "-o", clips / "deeper/new.wav"],
        ["export", run.folder, "-o", weights],
        ["export", weights, "-o", weights],
    ]:
        assert "source" in shardwave.error(*command, "--force", status=2)
    replacing = [["sample", run.folder, "-o", heard], ["export", run.folder, "-o", other], [*decoding, mine]]
    for command in replacing:
        assert "--force" in shardwave.error(*command, status=2)
    assert all_files(tmp_path) == before
    for command in replacing:
        shardwave(*command, "--force")
    assert other.read_bytes() != before[other]
    assert mine.read_bytes() != before[mine]


def test_a_folder_trains_on_train_and_validates_on_its_usual_split(shardwave, tmp_path):
    for split, count in (("train", 6), ("valid", 5), ("test", 7)):
        write_clips(tmp_path / "corpus" / split, [noisy_tones(seed, 500) for seed in range(count)])
    (run := Run(shardwave, tmp_path / "corpus", tmp_path / "new")).train(
        "train.steps=1", "data.select_channels=1"
    )
    state = json.loads((run.checkpoints()[-1] / "checkpoint.json").read_text())["state"]
    assert (state["loader"]["sources"][0]["rows"], state["crops"]["channels"]) == (6, 1)
    assert (shardwave.json("eval", run.folder)["split"]) == "valid"
    (old := Run(shardwave, tmp_path / "corpus", tmp_path / "old")).train(
        "train.steps=1", "data.old_reading=true"
    )
    assert "18 rows then, 6 now" in old.train("train.steps=2", check=False).stderr
    assert "resuming from step 1" in old.train("train.steps=2", "data.split=all").stderr
