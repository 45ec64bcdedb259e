"""Each recipe's run on the CPU, and what a run on a GPU must have in common with it."""

import re

import pytest
from every_recipe import COMMON, RECIPES, metrics

STRATEGIES = ["ddp", "shard_grad_op", "full_shard"]
SCHEDULE = ["train.steps=5", "run.log_every=3", "run.checkpoint_every=3", "run.samples=1"]
# A translated config would leave float32 on a GPU.
EXACT = ["train.gpu_precision="]
WAITS = {"SHARDWAVE_GPU_WAITS": "1"}


def cpu_runs(shardwave, tmp_path_factory):
    runs = {}

    def run_of(recipe):
        if recipe not in runs:
            folder = tmp_path_factory.mktemp("cpu")
            command = ["train", *RECIPES[recipe](folder, shardwave), *COMMON, *SCHEDULE, *EXACT]
            shardwave(*command, f"run.dir={folder / 'run'}")
            runs[recipe] = command, folder / "run"
        return runs[recipe]

    return run_of


def assert_same_curve(folder, expected, tolerance):
    for line, expected_line in zip(metrics(folder), metrics(expected), strict=True):
        assert line == pytest.approx(expected_line, rel=tolerance, abs=1e-6)


def assert_waits_only_to_log(result):
    """Step 1 warms up, and steps 3 and 5 log."""
    _, *steps = re.split(r"waits in step \d+:\n", result.stderr)
    waits = [step.count("called a synchronizing") for step in steps]
    assert [count > 0 for count in waits[1:]] == [False, True, False, True], result.stderr
