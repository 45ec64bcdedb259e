"""The flow recipe's data, checks, scores and published sizes."""

import json
import shutil

import numpy as np
import pytest
import torch
from codec_runs import CONFIGS
from flow_runs import (
    CHANNELS,
    FRAMES,
    POOLED_DIM,
    TEXT_DIM,
    TOKENS,
    FlowRun,
    learned,
    random_rows,
    runs,
    settings,
    stored,
    write_npz,
)

pytestmark = pytest.mark.trainer
SIZES = {
    "fluxaudio_s": (["flow.yaml"], 120_106_388),
    "meanaudio_s": (["flow-meanflow.yaml"], 120_422_676),
    "meanaudio_l": (["flow-meanflow.yaml", "model.heads=14"], 479_451_668),
}


@pytest.fixture
def rows():
    return random_rows([FRAMES] * 7)


@pytest.fixture
def run(shardwave, tmp_path, rows):
    return FlowRun(shardwave, tmp_path / "run", *stored(tmp_path / "data", rows), "train.steps=1")


def full_size(tmp_path, name):
    rng = np.random.default_rng(0)
    shapes = {"mean": (312, 20), "std": (312, 20), "text_features": (77, 1024), "text_features_c": (512,)}
    row = {member: rng.random(shape, np.float32) for member, shape in shapes.items()} | {"text": "rain"}
    tsv, npz = write_npz(tmp_path / "data", [row, row])
    config, *more = SIZES[name][0]
    return [
        "train",
        CONFIGS / config,
        *more,
        f"data.source={tsv}",
        f"data.npz_dir={npz}",
        f"run.dir={tmp_path}/run",
    ]


@pytest.mark.parametrize("name", SIZES)
@pytest.mark.usefixtures("roomy_disk")
def test_the_published_sizes_have_their_parameter_counts(shardwave, tmp_path, name):
    assert shardwave.json(*full_size(tmp_path, name), "--dry-run")["parameters"] == {"model": SIZES[name][1]}


@pytest.mark.slow
@pytest.mark.parametrize("name", SIZES)
def test_the_published_sizes_complete_a_step(shardwave, tmp_path, name):
    # A batch of one has r < t, and so takes MeanFlow's derivative.
    less = [
        "data.global_batch_size=1",
        "train.steps=1",
        "run.eval_batches=1",
        "run.samples=0",
        "ema.kind=none",
    ]
    try:
        shardwave(*full_size(tmp_path, name), *less, "train.precision=float32")
        (line,) = FlowRun(shardwave, tmp_path / "run").lines("loss")
    finally:
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
    assert 0 < line["raw_loss"] < 10
    assert 0 < line["model/grad_norm"] < np.inf


def test_first_weights_follow_meanaudio(run):
    weights = run.train("optimizer.lr=0", "model.head_size=16").tensors()
    for name, tensor in weights.items():
        is_conv = weights.get(name.replace(".bias", ".weight")).ndim == 3
        if (
            "adaLN" in name
            or name.startswith(("final_layer", "empty"))
            or (name.endswith("bias") and not is_conv)
        ):
            assert not tensor.any(), name
        elif "_norm" in name:
            assert (tensor == 1).all(), name
        elif name.startswith("t_embed"):
            assert tensor.std() == pytest.approx(0.02, rel=0.1), name
        elif name.endswith("weight"):
            bound = tensor[0].size ** -0.5 if is_conv else (6 / sum(tensor.shape)) ** 0.5
            assert 0.9 * bound < np.abs(tensor).max() <= bound * (1 + 1e-6), name


@pytest.mark.parametrize("origin", ["measured", "inspect", "tensors"])
def test_latent_statistics(shardwave, tmp_path, origin):
    rows = random_rows([3, 20, 8, 1, 11, 5])
    for row in rows:
        row["mean"] += 1000
        row["mean"][:, 2] = 0.1
    frames = np.concatenate([row["mean"] for row in rows], dtype=np.float64)
    mean, deviation = frames.mean(0), np.array([*frames.std(0)[:2], 1])
    keys = learned(tmp_path / "data", rows)
    if origin == "inspect":
        shardwave("inspect", tmp_path / "data", "--stats", "-o", tmp_path / "statistics.json")
        keys = [
            *learned(tmp_path / "other", random_rows([FRAMES] * 6)),
            f"data.statistics={tmp_path}/statistics.json",
        ]
    elif origin == "tensors":
        mean, deviation = [1, 2, 3], [4, 5, 6]
        torch.save(torch.tensor(mean).float(), tmp_path / "mean.pt")
        np.save(tmp_path / "std.npy", np.array([[deviation]], np.float16))
        keys += [f"data.latent_mean={tmp_path}/mean.pt", f"data.latent_std={tmp_path}/std.npy"]

    weights = FlowRun(shardwave, tmp_path / "run", *keys).train("train.steps=1").tensors()
    np.testing.assert_allclose(weights["latent_mean"], [[mean]], rtol=1e-6)
    np.testing.assert_allclose(weights["latent_std"], [[deviation]], rtol=1e-6)


@pytest.mark.parametrize("origin", ["measured", "inspect"])
def test_statistics_of_draws_give_unit_variance_where_a_channel_is_unused(shardwave, tmp_path, rows, origin):
    for row in rows:
        row["mean"][:, 1] *= 1e-3
    keys = [*learned(tmp_path / "data", rows), "data.statistics_of=draws"]
    if origin == "inspect":
        shardwave("inspect", tmp_path / "data", "--stats", "-o", tmp_path / "statistics.json")
        keys.append(f"data.statistics={tmp_path}/statistics.json")
    weights = FlowRun(shardwave, tmp_path / "run", *keys).train("train.steps=1").tensors()

    mean, std = (np.concatenate([row[name] for row in rows]) for name in ("mean", "std"))
    draws = mean + std * np.random.default_rng(0).normal(size=(5000, *mean.shape))
    np.testing.assert_allclose(weights["latent_std"].ravel(), draws.std((0, 1)), rtol=0.01)


def test_a_bad_row_stays_out_of_the_statistics(shardwave, tmp_path, rows):
    rows[2]["mean"][3, 1] = np.nan
    run = FlowRun(shardwave, tmp_path / "run", *stored(tmp_path / "data", rows), "train.steps=1")
    good = np.concatenate([row["mean"] for row in rows[:2] + rows[3:]])
    weights = run.train("data.on_bad_row=substitute").tensors()
    np.testing.assert_allclose(weights["latent_std"].ravel(), good.std(0), rtol=1e-5)


def test_the_empty_string_comes_from_its_files(run, tmp_path, rows):
    tokens, pooled = rows[0]["text_features"], rows[0]["text_features_c"]
    np.save(tmp_path / "tokens.npy", tokens[None])
    np.save(tmp_path / "pooled.npy", pooled[None])
    files = [
        f"data.empty_text_features={tmp_path}/tokens.npy",
        f"data.empty_pooled_text={tmp_path}/pooled.npy",
    ]
    weights = run.train(*files, "model.pooled_text=both").tensors()
    np.testing.assert_array_equal(weights["empty_string_feat"], tokens)
    np.testing.assert_allclose(weights["empty_string_feat_c"], [*tokens.mean(0), *pooled], atol=1e-6)


def test_without_a_std_column_the_latents_are_used_as_they_are(run, rows):
    run.train("data.std_column=")
    np.testing.assert_allclose(np.load(run.folder / "samples/1-original.npy"), rows[1]["mean"], atol=1e-5)


def test_a_run_resumes_after_its_npz_files_have_moved(run, tmp_path):
    run.train()
    moved = (tmp_path / "data").rename(tmp_path / "moved")
    run.train(f"data.source={moved}/clips.tsv", f"data.npz_dir={moved}/npz", "train.steps=2")
    assert [line["step"] for line in run.lines("loss")] == [1, 2]


def test_explain_makes_a_batch_again_from_the_npz_files(run, tmp_path, rows):
    run.train()
    (step,) = run.shardwave.json("explain", run.folder, "--steps", 0, "-o", tmp_path / "again")["steps"]
    expected = [rows[row]["mean"] for row in step["rows"]]
    np.testing.assert_array_equal(np.load(tmp_path / "again/step-0/mean.npy"), expected)


def refusal(run, *more, status=2):
    """The error, after any warnings."""
    result = run.shardwave(*run.arguments, *more, check=False)
    assert result.returncode == status
    return result.stderr.splitlines()[-1]


def test_a_resume_on_other_data_has_a_remedy_in_the_trainers_keys(run, tmp_path, rows):
    run.train()
    for more in (
        stored(tmp_path / "other", rows[:6]),
        ["data.shuffle=none"],
        ["data.shuffle=none", "--dry-run"],
    ):
        message = refusal(run, *more, "train.steps=2")
        assert "cannot resume" in message
        is_key = "data.shuffle=none" in more
        assert ('set it back to "lanes"' if is_key else "add data.new_data=true") in message


def test_rows_of_several_lengths_have_a_remedy_in_the_trainers_keys(run, tmp_path):
    rows = random_rows([4, 5, 6])
    assert "crop them with data.frames" in run.error(*stored(tmp_path / "unrated", rows), "--dry-run")
    rated = FlowRun(run.shardwave, run.folder, *learned(tmp_path / "rated", rows))
    assert "data.global_batch_seconds in place of" in rated.error("data.frames=")


def test_the_npz_files_must_be_those_of_the_rows(run, tmp_path):
    tsv, npz = tmp_path / "data/clips.tsv", tmp_path / "data/npz"
    header, _, *rest = tsv.read_text().splitlines(keepends=True)
    (tmp_path / "filtered.tsv").write_text("".join([header, *rest]))
    message = refusal(run, f"data.source={tmp_path}/filtered.tsv")
    assert f"has 6 rows, but there are more files, such as {npz}/6.npz" in message

    (npz / "3.npz").unlink()
    for more, file in [([], "3.npz"), ([f"data.npz_dir={tmp_path}"], "0.npz")]:
        message = refusal(run, *more, status=1)
        assert file in message
        assert "starts in with data.npz_dir" in message


def test_held_out_data_of_another_rate_is_refused(shardwave, tmp_path, rows):
    learned(tmp_path / "slower", rows, rate=25)
    run = FlowRun(shardwave, tmp_path / "run", *learned(tmp_path / "data", rows), "train.steps=1")
    finding = "'mean' has 25 frames a second in the split '{}', but 50 in the training data"
    assert finding.format("val") in run.error(f"data.val_source={tmp_path}/slower")
    assert not run.folder.exists()
    message = shardwave.error("eval", run.train().folder, f"data.source={tmp_path}/slower", status=2)
    assert finding.format("train") in message


def test_without_text_dropout_there_is_no_guidance(run):
    keys = ["model.objective=flow_matching", "loss.text_dropout=0", "--dry-run"]
    assert run.shardwave.json(*run.arguments, *keys)["config"]["sample"]["guidance"] == 1


def test_the_tiny_config_runs(shardwave, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        {name: rng.random((frames, 16), np.float32) for name in ("mean", "std")} | {"text": "rain"}
        for frames in [100, 140, 160] * 8
    ]
    source, *_ = learned(tmp_path / "data", rows)
    briefly = ["train.steps=2", "run.log_every=1", "run.eval_batches=1", "run.samples=1", "sample.steps=2"]
    arguments = [CONFIGS / "flow-tiny.yaml", source, "train.threads=1", "data.threads=1", *briefly]
    run = runs.GeneratorRun(shardwave, tmp_path / "run", arguments).train()
    # A new network predicts no velocity.
    assert [line["loss"] for line in run.lines("loss")] == pytest.approx([2, 2], rel=0.1)
    assert np.load(run.sample(1, "--prompt", "rain") / "0-sample.npy").shape == (50, 16)


def frechet_distance(first, second):
    a, b = np.cov(first.T), np.cov(second.T)
    cross = np.sqrt(np.linalg.eigvals(a @ b).real.clip(0)).sum()
    return np.square(first.mean(0) - second.mean(0)).sum() + np.trace(a + b) - 2 * cross


@pytest.mark.parametrize("count", [4, 20], ids=["fewer-clips-than-features", "more"])
def test_each_split_has_its_own_tsv_and_the_test_split_is_scored(run, tmp_path, count):
    splits = {"val": random_rows([FRAMES] * 3, seed=1), "test": random_rows([FRAMES] * count, seed=2)}
    keys = ["data.std_column="]
    for split, rows in splits.items():
        tsv, npz = write_npz(tmp_path / f"{{{split}}}#1", rows)
        keys += [f"data.{split}_source={tsv}", f"data.{split}_npz_dir={npz}"]
    plan = run.shardwave.json(*run.arguments, *keys, "--dry-run")
    assert (plan["train_rows"], plan["val_split"], plan["val_rows"]) == (7, "val", 3)
    weights = run.train(*keys).tensors()

    def clips(folder, name, count):
        return np.stack([np.load(run.folder / folder / f"{i}-{name}.npy") for i in range(count)])

    for folder, rows in zip(("samples", "test-samples"), splits.values(), strict=True):
        np.testing.assert_allclose(
            clips(folder, "original", len(rows)), [row["mean"] for row in rows], atol=1e-5
        )

    def moments(name):
        x = (clips("test-samples", name, count).astype(np.float64) - weights["latent_mean"]) / weights[
            "latent_std"
        ]
        return np.hstack([x.mean(1), x.std(1), np.sqrt(np.square(np.diff(x, axis=1)).mean(1))])

    scores = json.loads((run.folder / "final.json").read_text())["scores"]
    expected = frechet_distance(moments("original"), moments("sample"))
    assert scores["test/frechet_latent_moments"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (["model.latent_dim=20"], ["'mean'", f"{CHANNELS} values", "model.latent_dim is 20"]),
        (["model.text_tokens=77"], [f"({TOKENS}, {TEXT_DIM})", "model.text_tokens", f"(77, {TEXT_DIM})"]),
        (["model.text_dim=9"], [f"({TOKENS}, {TEXT_DIM})", "model.text_dim", f"({TOKENS}, 9)"]),
        (["model.pooled_text_dim=512"], [f"({POOLED_DIM})", "model.pooled_text_dim is 512"]),
        (["data.std_column=text_features", "data.text_features_column=std"], ["(5, 6)", "'mean' has (8, 3)"]),
        (["data.mean_column=means"], ["'means'", "'mean'"]),
        (["model.head_size=5"], ["model.head_size is 5", "even"]),
        (["sample.method=adaptive"], ["sample.method", "sample.steps"]),
        (["model.objective=flow_matching", "loss.guidance_k=0"], ["loss.guidance_k"]),
        (["loss.text_dropout=0", "sample.guidance=2"], ["sample.guidance", "loss.text_dropout"]),
        (["data.latent_mean=mean.pt"], ["data.latent_std"]),
        (["data.latent_mean=a", "data.latent_std=b", "data.statistics=c"], ["data.statistics", "keep one"]),
        (["data.latent_mean=a", "data.latent_std=b", "data.statistics_of=draws"], ["data.statistics_of"]),
        (["data.val_npz_dir=npz"], ["data.val_source"]),
        (["data.test_source=test.tsv"], ["data.test_npz_dir"]),
    ],
)
def test_what_does_not_fit_is_refused_before_step_0(run, keys, words):
    message = run.error(*keys)
    assert [word for word in words if word not in message] == [], message
    assert not run.folder.exists()


@pytest.mark.parametrize(
    ("values", "status", "words"),
    [
        ([1, 1], 2, "(2), but the model takes (3)"),
        ([1, np.inf, 1], 1, "not finite"),
        ([1, -1, 1], 1, "negative"),
    ],
)
def test_a_wrong_tensor_file_is_named(run, tmp_path, values, status, words):
    np.save(tmp_path / "mean.npy", np.zeros(CHANNELS))
    np.save(tmp_path / "std.npy", values)
    files = [f"data.latent_mean={tmp_path}/mean.npy", f"data.latent_std={tmp_path}/std.npy"]
    result = run.shardwave(*run.arguments, *files, check=False)
    assert result.returncode == status
    assert "std.npy" in result.stderr
    assert words in result.stderr


def test_stored_features_take_no_prompt(run, shardwave):
    assert "prompt" in shardwave.error("sample", run.train().folder, "--prompt", "rain", status=2)


def test_a_prompt_needs_a_length_where_training_had_none(shardwave, tmp_path):
    keys = [
        *learned(tmp_path / "data", random_rows([4, 5, 6, 7] * 3)),
        "data.frames=",
        "data.global_batch_size=",
    ]
    run = FlowRun(shardwave, tmp_path / "run", *keys).train("data.global_batch_seconds=0.5")
    assert "sample.frames" in shardwave.error("sample", run.folder, "--prompt", "rain", status=2)
    assert run.latents(1, "--prompt", "rain", "sample.frames=9")[0].shape == (9, CHANNELS)


def test_the_manual_lists_every_key(run, new_run, shardwave, tmp_path):
    def keys_of(*arguments):
        config = shardwave.json(*arguments, "--dry-run")["config"]
        return {f"{name}.{key}" for name in ("data", "model", "loss", "sample") for key in config[name]}

    keys = keys_of(*run.arguments) | keys_of("train", *settings(tmp_path, shardwave), f"run.dir={run.folder}")
    manual = (CONFIGS.parent / "docs/recipes/flow.md").read_text()
    assert {key for key in keys - keys_of(*new_run("codec").arguments) if f"`{key}`" not in manual} == set()
