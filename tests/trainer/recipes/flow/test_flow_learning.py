"""Objective and sampler together: a model that has learned a few clips by heart samples them back."""

import numpy as np
import pytest
from flow_runs import CHANNELS, FRAMES, FlowRun, learned, random_rows

pytestmark = pytest.mark.trainer
CLIPS = 4
KEYS = [
    "model.head_size=16",
    "model.ffn_width=32",
    "model.joint_blocks=1",
    "model.audio_blocks=1",
    "model.text_dim=16",
    "data.global_batch_size=16",
    "loss.text_dropout=0.1",
    "optimizer.lr=5e-3",
    "optimizer.eps=1e-8",
    "schedule.kind=cosine",
    "schedule.warmup_steps=20",
    "ema.kind=none",
    "run.log_every=100",
    "run.eval_batches=4",
]
# One step spans all times, which the default draws seldom come near.
WIDE_SPANS = ["loss.time_mean=0.4", "loss.time_scale=2", "loss.equal_times=0.5", "loss.adaptive_gamma=0.5"]


def few_clips():
    rng = np.random.default_rng(0)
    rows = random_rows([FRAMES] * CLIPS)
    for row in rows:
        row["mean"] = rng.normal([5, -3, 0], [1, 4, 0.2], (FRAMES, CHANNELS)).astype(np.float32)
        row["std"] *= 0.01
    return [row | {"text": text} for row, text in zip(rows, ["rain", "wind", "dog", "god"], strict=True)]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return learned(tmp_path_factory.mktemp("flow") / "data", few_clips() * 8)


@pytest.fixture(scope="module")
def flow_matching(shardwave, tmp_path_factory, data):
    run = FlowRun(shardwave, tmp_path_factory.mktemp("flow") / "run", *data, *KEYS)
    return run.train("model.objective=flow_matching", "train.steps=400")


@pytest.fixture(scope="module")
def meanflow(shardwave, tmp_path_factory, data, flow_matching):
    run = FlowRun(shardwave, tmp_path_factory.mktemp("flow") / "run", *data, *KEYS)
    start = [f"train.init_from={flow_matching.folder}", "optimizer.lr=2e-3", *WIDE_SPANS]
    return run.train(*start, "train.steps=200", "loss.guidance_w=1", "loss.guidance_k=0")


def worst_error(samples, clips=slice(None)):
    """In units of each channel's variance. Another clip would give 2."""
    means = np.stack([row["mean"] for row in few_clips()])
    return (np.square(np.stack(samples) - means[clips]) / means.var((0, 1))).mean((1, 2)).max()


def test_flow_matching_samples_its_clips_back(flow_matching):
    assert worst_error(flow_matching.latents(CLIPS, "sample.steps=25", "sample.guidance=1")) < 0.1


def test_meanflow_samples_its_clips_back_in_one_step(meanflow):
    assert worst_error(meanflow.latents(CLIPS, "sample.steps=1")) < 0.1
    # The last clip, whose text has the letters of the one before.
    assert worst_error(meanflow.latents(2, "sample.steps=1", "--prompt", "god"), clips=-1) < 0.1


@pytest.mark.slow
def test_guided_meanflow_does_so_too(shardwave, tmp_path, data, flow_matching):
    run = FlowRun(shardwave, tmp_path / "run", *data, *KEYS)
    run.train(f"train.init_from={flow_matching.folder}", "optimizer.lr=2e-3", *WIDE_SPANS, "train.steps=1200")
    assert worst_error(run.latents(CLIPS, "sample.steps=1")) < 0.2


@pytest.mark.parametrize("objective", ["flow_matching", "meanflow"])
def test_the_text_is_used(shardwave, tmp_path, request, objective):
    run = request.getfixturevalue(objective)
    line = run.lines("val/loss")[-1]
    assert line["val/velocity_loss"] < 0.2 * line["val/baseline_loss"]

    rows = few_clips()
    shuffled = [row | {"text": rows[i - 1]["text"]} for i, row in enumerate(rows)]
    source = learned(tmp_path / "shuffled", shuffled * 8)[0]
    worse = shardwave.json("eval", run.folder, source)["metrics"]
    assert worse["velocity_loss"] > 5 * line["val/velocity_loss"]
    assert worse["raw_loss"] > 2 * line["val/raw_loss"]
