"""Bad rows in a run, and `explain` on its folder."""

import json
import shutil

import numpy as np
import pytest
from codec_runs import RATE, Run, noisy_tones, write_clips
from every_recipe import COMMON, RECIPES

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


@pytest.mark.parametrize(
    ("setting", "kept"),
    [
        (f"data.min_seconds={1150 / RATE}", range(4, 12)),
        (f"data.max_seconds={1550 / RATE}", range(8)),
        ("data.where=part=0", [0, 1, 2, 3, 8, 9, 10, 11]),
        ("data.exclude_rows=0,1,5,7", [2, 3, 4, 6, 8, 9, 10, 11]),
    ],
)
def test_explain_keeps_the_rows_that_a_run_kept(shardwave, tmp_path, setting, kept):
    clips = write_clips(tmp_path / "clips", [noisy_tones(row, 800 + 100 * row) for row in range(12)])
    rows = [{"path": f"{row:02}.wav", "part": row // 4 % 2} for row in range(12)]
    (clips / "list.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    run = Run(shardwave, clips / "list.jsonl", tmp_path / "run")
    run.train(setting, "data.global_batch_size=4", "train.steps=1")
    steps = shardwave.json("explain", run.folder, "--steps=0:12")["steps"]
    assert {row for step in steps for row in step["rows"]} == set(kept)


@pytest.mark.parametrize("recipe", RECIPES)
def test_explain_makes_the_batches_of_each_recipe(shardwave, tmp_path, recipe):
    run, out = tmp_path / "run", tmp_path / "out"
    briefly = ["train.steps=1", "run.eval_batches=0", "run.samples=0"]
    shardwave("train", *RECIPES[recipe](tmp_path, shardwave), *COMMON, *briefly, f"run.dir={run}")
    (step,) = shardwave.json("explain", run, "--steps=1", "-o", out)["steps"]
    assert np.load(out / "step-1/row.npy").tolist() == step["rows"] != []
