"""Weights & Biases in its offline mode, read back from the client's own records."""

import json

import pytest
from wandb.proto import wandb_internal_pb2

pytestmark = pytest.mark.trainer

OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}


def records_in(file):
    """The file is in LevelDB's log format: blocks of pieces, each with a checksum, a length and a kind."""
    data, place, whole = file.read_bytes(), 7, b""
    while place + 7 <= len(data):
        if (left := -place % 32_768) and left < 7:
            place += left
            continue
        size, kind = int.from_bytes(data[place + 4 : place + 6], "little"), data[place + 6]
        whole += data[place + 7 : place + 7 + size]
        place += 7 + size
        if kind in (1, 4):
            yield wandb_internal_pb2.Record.FromString(whole)
            whole = b""


def history_of(records):
    rows = [
        {".".join(i.nested_key) or i.key: json.loads(i.value_json) for i in r.history.item} for r in records
    ]
    return {row["_step"]: row for row in rows if row}


def test_a_requeued_job_continues_the_run_with_metrics_config_and_audio(run):
    keys = ["run.wandb_project=tones", "run.on_finish=echo a secret"]
    run.train(*keys, "train.steps=2", env=OFFLINE)
    run.train(*keys, env=OFFLINE)
    files = sorted(run.folder.glob("wandb/offline-run-*/*.wandb"))
    jobs = [list(records_in(file)) for file in files]
    identity = json.loads((run.folder / "wandb.json").read_text())["id"]
    started = [next(record.run for record in job if record.HasField("run")) for job in jobs]
    assert [(one.run_id, one.project, one.display_name) for one in started] == [
        (identity, "tones", "run")
    ] * 2

    history = history_of(jobs[1])
    for line in run.lines():
        sent = history[line.pop("step")]
        assert {name: sent[name] for name in line} == line
    assert history[4]["audio/0-reconstruction._type"] == "audio-file"
    assert len(list(files[1].parent.glob("files/media/audio/**/*.wav"))) == 2
    config = {item.key: item.value_json for record in jobs[1] for item in record.config.update}
    assert json.loads(config["optimizer"])["lr"] == 1e-3
    assert b"a secret" not in files[1].read_bytes()


def test_a_client_that_is_missing_is_refused_and_one_that_fails_costs_no_step(run, tmp_path):
    (tmp_path / "wandb.py").write_text("raise ModuleNotFoundError(name='wandb')")
    arguments = [*run.arguments, "run.wandb_project=tones", "data.val_split=train"]
    stand_in = {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    assert "pip install wandb" in run.shardwave.error(*arguments, status=2, env=stand_in)
    (tmp_path / "wandb.py").write_text("import os; os._exit(3)")
    assert run.shardwave(*arguments, env=stand_in).stderr.count("this job goes on without it") == 1
    assert run.lines()[-1]["step"] == 4
