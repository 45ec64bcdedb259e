"""The averages of the weights, against numpy's over the checkpoint of every step."""

import numpy as np
import pytest
from safetensors.numpy import load_file

pytestmark = pytest.mark.trainer

NAME = "encoder.block.0.weight_v"
QUICK = ["discriminator.periods=[]", "discriminator.fft_sizes=[]", "run.eval_batches=1", "optimizer.lr=0.02"]
EVERY_STEP = [*QUICK, "run.checkpoint_every=1", "run.keep_checkpoints=0"]


def history(run, group):
    return [run.tensors(group, i)[NAME].astype(np.float64) for i in range(len(run.checkpoints()))]


def exponent(width):
    return np.roots([1, 7, 16 - width**-2, 12 - width**-2]).real.max()


def posthoc(width, every=1):
    power = (exponent(width) + 1) * every / 2
    return lambda n: ((1 - 1 / (n + 1)) * (1 - 1 / (n + 1 + every))) ** power if n > every else 0


def averages(weights, kept, start=0, every=1):
    average = weights[0]
    for step, values in enumerate(weights, 1):
        if step <= start:
            average = values
        elif (step - start) % every == 0:
            average = values + kept(step - start) * (average - values)
        yield average


@pytest.mark.parametrize(
    ("settings", "group", "kept", "start", "every"),
    [
        (["ema.kind=fixed", "ema.decay=0.8"], "model-ema", lambda _: 0.64, 1, 2),
        (
            ["ema.kind=ramped", "ema.decay=0.7"],
            "model-ema",
            lambda n: min(0.7, 1 - (n - 1) ** -0.75) if n > 3 else 0,
            0,
            1,
        ),
        (["ema.kind=posthoc"], "model-ema-1", posthoc(0.1, 2), 2, 2),
    ],
)
def test_each_kind_follows_its_formula(run, settings, group, kept, start, every):
    run.train(*EVERY_STEP, *settings, f"ema.start={start}", f"ema.every={every}", "train.steps=10")
    expected = list(averages(history(run, "model"), kept, start, every))
    np.testing.assert_allclose(history(run, group), expected, atol=1e-6)
    assert np.abs(expected[-1] - history(run, "model")[-1]).max() > 1e-3


def test_a_width_that_was_not_tracked_is_synthesised(shardwave, run, tmp_path):
    run.train(
        *EVERY_STEP, "ema.kind=posthoc", "ema.snapshot_every=10", "ema.output_width=0.15", "train.steps=63"
    )
    weights = history(run, "model")

    def exported(*arguments, of=run.folder):
        shardwave("export", of, "-o", tmp_path / "out.safetensors", *arguments)
        return load_file(tmp_path / "out.safetensors")[NAME]

    def tracked(width):
        return list(averages(weights, posthoc(width)))

    def overlap(a, p, b, q):
        return (p + 1) * (q + 1) * (a / b) ** (q if a < b else -p) / ((p + q + 1) * max(a, b))

    def synthesis(width, steps):
        stored = [(step, known) for step in steps for known in (0.05, 0.1)]
        profiles = [(step, exponent(known)) for step, known in stored]
        among = [[overlap(*one, *other) for other in profiles] for one in profiles]
        shares = np.linalg.solve(among, [overlap(*one, steps[-1], exponent(width)) for one in profiles])
        return sum(
            share * tracked(known)[step - 1] for share, (step, known) in zip(shares, stored, strict=True)
        )

    final = load_file(run.folder / "ema-final.safetensors")[NAME]
    np.testing.assert_allclose(final, synthesis(0.15, [10, 20, 30, 40, 50, 60, 63]), atol=1e-5)
    true = tracked(0.15)[-1]
    assert np.abs(final - true).max() < 0.3 * np.abs(tracked(0.1)[-1] - true).max()
    assert np.array_equal(exported("--ema-width", "0.1"), run.tensors("model-ema-1")[NAME])
    earlier = exported("--ema-width", "0.075", of=run.checkpoints()[29])
    np.testing.assert_allclose(earlier, synthesis(0.075, [10, 20, 30]), atol=1e-5)

    (run.folder / "ema/update-00000020-1.safetensors").write_bytes(b"torn")
    assert "update-00000020-1" in shardwave.error("export", run.folder, "-o", tmp_path / "out.safetensors")


def test_validation_scores_both_sets_of_weights_and_leaves_training_alone(shardwave, run, new_run):
    settings = ["ema.kind=fixed", "ema.decay=0.5", "optimizer.kind=schedule_free"]
    run.train(*settings, "run.eval_every=1")
    never = new_run("never")
    never.train(*settings, "run.eval_batches=0", "run.samples=0")
    for group in ("model", "model-optimizer", "model-ema", "discriminator"):
        np.testing.assert_equal(run.tensors(group), never.tensors(group))

    logged = run.metrics()[-1]
    assert logged["val/mel_loss"] != logged["val_ema/mel_loss"]
    for weights, prefix in [("live", "val/"), ("ema", "val_ema/")]:
        scores = shardwave.json("eval", run.folder, "--weights", weights)["metrics"]
        assert scores == {
            key.removeprefix(prefix): value for key, value in logged.items() if key.startswith(prefix)
        }


def test_a_run_without_an_ema_can_begin_one(shardwave, run):
    run.train(*EVERY_STEP, "train.steps=2")
    assert "kept no EMA" in shardwave.error("eval", run.folder, "--weights", "ema", status=2)
    run.train(*EVERY_STEP, "train.steps=3", "ema.kind=fixed", "ema.decay=0.75")
    _, second, third = history(run, "model")
    np.testing.assert_allclose(run.tensors("model-ema")[NAME], 0.75 * second + 0.25 * third, atol=1e-6)
    assert "ema.kind" in run.error(*EVERY_STEP, "train.steps=4", "--dry-run")
