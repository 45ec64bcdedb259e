"""Bad rows in a run, and `explain` on its folder."""

import json
import shutil

import numpy as np
import pytest
from codec_runs import Run, noisy_tones, write_clips

pytestmark = pytest.mark.trainer


def test_explain_gives_a_runs_draws_and_the_substitutions_that_it_logged(shardwave, tmp_path):
    clips = [noisy_tones(seed, 900) for seed in range(10)]
    clips[4][:] = np.nan
    run = Run(shardwave, write_clips(tmp_path / "clips", clips), tmp_path / "run")
    assert "(row 4)" in run.train(check=False).stderr
    run.train("data.on_bad_row=substitute", "run.samples=10", "--nproc=2")

    steps = shardwave.json("explain", run.folder, "--steps=0:4", "-o", tmp_path / "out")["steps"]
    logged = [json.loads(line) for line in (run.folder / "bad-rows.jsonl").read_text().splitlines()]
    planned = [(step["step"], step["rows"].index(4)) for step in steps if 4 in step["rows"]]
    assert sorted((line["step"], line["slot"]) for line in logged) == planned
    assert len(planned) == 2
    for number, slot in planned:
        (substitution,) = steps[number]["substitutions"]
        assert np.load(tmp_path / f"out/step-{number}/row.npy")[slot] == substitution["substitute"]

    shutil.rmtree(run.folder / "checkpoints")
    assert shardwave.json("explain", run.folder, "--steps=0:4")["steps"] == steps
    moved = (tmp_path / "clips").rename(tmp_path / "moved")
    assert "--source" in shardwave.error("explain", run.folder, "--steps=0", status=2)
    assert (
        shardwave.json("explain", run.folder, "--steps=0", "--source", moved)["steps"][0]["rows"]
        == steps[0]["rows"]
    )
