"""The user's own models, and what becomes of a job when Python fails."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import small_models as models

HERE = Path(__file__).parent
LENGTHS = [40 + 3 * row for row in range(9)]


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    return models.write_speech(tmp_path_factory.mktemp("speech") / "clips", LENGTHS)


def job(speech, out, codec="python:own:Framing"):
    return ["encode", speech[0], out, "--codec", codec, "--shard-rows", 2, "--dtype", "float32"]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture(scope="module")
def whole(shardwave, speech, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole") / "out"
    shardwave(*job(speech, out), cwd=HERE)
    return contents(out)


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    try:
        return stat.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_all_three_kinds_run_in_one_job_and_what_they_print_leaves_the_result_alone(
    shardwave, speech, tmp_path
):
    more = [
        "--text-encoder",
        "python:own:Lengths",
        "--text-tokens",
        3,
        "--feature-model",
        "python:own:Levels",
    ]
    result = shardwave.json(*job(speech, tmp_path / "out"), *more, cwd=HERE)
    assert {name: form["rate"] for name, form in result["columns"].items()} == {
        "vae": 200,
        "features": 80,
        "text_features": None,
        "text_features_c": None,
    }
    row = {name: shardwave.array(tmp_path / "out", 2, "--column", name) for name in result["columns"]}
    samples = speech[1][2].numpy().ravel()
    np.testing.assert_array_equal(row["vae"].ravel(), np.pad(2 * samples, (0, 2)))
    np.testing.assert_allclose(row["features"][:, 0], np.abs(samples[:40]).reshape(4, 10).mean(1), rtol=1e-6)
    np.testing.assert_array_equal(row["text_features"], np.full((3, 6), len(models.TEXTS[2])))
    np.testing.assert_array_equal(row["text_features_c"], np.full(4, -len(models.TEXTS[2])))


def test_ranks_start_a_model_once_each_and_write_the_bytes_of_one_process(shardwave, speech, whole, tmp_path):
    variables = {"OWN_LOG": str(tmp_path / "log"), "SHARDWAVE_TRAINER": "/nowhere"}
    shardwave(*job(speech, tmp_path / "out"), "--nproc", 2, cwd=HERE, env=variables)
    assert contents(tmp_path / "out") == whole
    assert len((tmp_path / "log").read_text().split()) == 2


@pytest.mark.parametrize(
    ("fault", "words"),
    [("raises", "failed in Python with ValueError: no more of this"), ("dies", "was ended by signal 9")],
)
def test_a_fault_is_told_and_the_job_resumes_only_with_the_same_weights(
    shardwave, speech, whole, tmp_path, fault, words
):
    out = tmp_path / "out"
    failed = shardwave(*job(speech, out), cwd=HERE, env={"OWN_FAULT": fault}, check=False)
    assert failed.returncode == 1
    assert failed.stderr.splitlines()[-1].startswith("shardwave: python:own:Framing: ")
    assert words in failed.stderr
    first = (out / "train-00000.vae.shard").stat().st_mtime_ns
    assert "made_by" in shardwave(*job(speech, out, "python:own:heavier"), cwd=HERE, check=False).stderr
    shardwave(*job(speech, out, "python:own:with_a_helper"), cwd=HERE)
    assert contents(out) == whole
    assert (out / "train-00000.vae.shard").stat().st_mtime_ns == first


def test_python_ends_with_a_job_that_is_killed_amid_a_call(shardwave, speech, tmp_path):
    log = tmp_path / "log"
    log.touch()
    command = [shardwave.path, *map(str, job(speech, tmp_path / "out"))]
    with subprocess.Popen(
        command, cwd=HERE, env=os.environ | {"OWN_FAULT": "hangs", "OWN_LOG": str(log)}
    ) as process:
        try:
            wait_until(lambda: "hanging" in log.read_text())
            python = int(log.read_text().split()[0])
            # A scheduler's warning reaches every process of a job.
            os.kill(python, signal.SIGTERM)
            time.sleep(0.3)
            assert is_running(python)
        finally:
            process.kill()
    wait_until(lambda: not is_running(python))


@pytest.mark.parametrize(
    ("codec", "words"),
    [
        ("python:own", "write it like python:MODULE:FUNCTION"),
        ("python:own.py:Framing", "without .py"),
        ("python:own:Lengths", "`sample_rate` is no whole number"),
        ("python:own:Vocoder", "has no method `encode`"),
        ("python:own:wrong_hop", "gave 10 frames for 40 samples, but its `hop` is 8"),
    ],
)
def test_a_model_that_does_not_keep_to_the_contract_is_refused(shardwave, speech, tmp_path, codec, words):
    result = shardwave(*job(speech, tmp_path / "out", codec), cwd=HERE, check=False)
    assert result.returncode == 2
    assert words in result.stderr


def test_a_name_without_its_prefix_gets_a_hint(shardwave, speech, tmp_path):
    assert "or write hf://OWNER/NAME" in shardwave.error(*job(speech, tmp_path / "out", "kyutai/mimi"))


def test_a_missing_python_or_package_is_named(shardwave, speech, tmp_path):
    def error(**variables):
        return shardwave.error(*job(speech, tmp_path / "out"), status=2, env=variables)

    assert "needs Python, and /nowhere/python cannot be started" in error(SHARDWAVE_PYTHON="/nowhere/python")
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    assert "run `pip install torch`" in error(PYTHONPATH=str(tmp_path))
