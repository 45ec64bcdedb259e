"""What the loop promises, for each recipe."""

import shutil

import numpy as np
import pytest
from every_recipe import COMMON, RECIPES, metrics
from safetensors.numpy import load_file

pytestmark = pytest.mark.trainer


def outcome(folder):
    files = [*folder.glob("last/*.safetensors"), *folder.glob("samples/*")]
    return metrics(folder), {file.name: file.read_bytes() for file in files}


@pytest.mark.parametrize("recipe", RECIPES)
def test_one_rank_equals_two_and_resuming_is_exact(shardwave, tmp_path, recipe):
    command = ["train", *RECIPES[recipe](tmp_path, shardwave), *COMMON]
    alone, pair = tmp_path / "alone", tmp_path / "pair"
    on_two = [f"run.dir={pair}", "train.micro_batch_size=2", "--nproc", "2"]
    shardwave(*command, f"run.dir={alone}")
    assert "strides" not in shardwave(*command, *on_two).stderr
    for line, expected in zip(metrics(pair), metrics(alone), strict=True):
        assert line == pytest.approx(expected, rel=1e-3, abs=1e-6)
    weights = load_file(pair / "last/model.safetensors")
    for name, expected in load_file(alone / "last/model.safetensors").items():
        np.testing.assert_allclose(weights[name], expected, rtol=0, atol=5e-5, err_msg=name)
    halfway = load_file(pair / "checkpoints/step-00000003/model.safetensors")
    assert max(np.abs(weights[name] - halfway[name]).max() for name in weights) > 5e-4

    expected = outcome(pair)
    shutil.rmtree(pair / "checkpoints/step-00000006")
    shutil.rmtree(pair / "samples")
    assert "resuming from step 3" in shardwave(*command, *on_two).stderr
    assert outcome(pair) == expected


@pytest.mark.parametrize("recipe", RECIPES)
def test_sixteen_bits_stay_near_float32(shardwave, tmp_path, recipe):
    command = ["train", *RECIPES[recipe](tmp_path, shardwave), *COMMON, "train.steps=3", "run.log_every=1"]

    def losses(precision):
        folder = tmp_path / precision
        # A scale at which float16 skips no step.
        scale = ["train.loss_scale=16"] * (precision == "float16")
        shardwave(*command, f"run.dir={folder}", f"train.precision={precision}", *scale)
        lines = metrics(folder)
        assert [name for line in lines for name, value in line.items() if value is None] == []  # Not finite.
        assert all(np.isfinite(np.load(file)).all() for file in folder.glob("samples/*.npy"))
        # MeanFlow's own loss is near 1 whatever happens.
        return [line.get("raw_loss", line["loss"]) for line in lines if "loss" in line]

    exact = losses("float32")
    assert len(exact) == 3
    for precision in ("bfloat16", "float16"):
        rounded = losses(precision)
        assert rounded != exact
        assert rounded == pytest.approx(exact, rel=0.03), precision


@pytest.mark.parametrize("recipe", ["codec", "flow matching", "waveform-diffusion"])
def test_the_ranks_share_the_samples_and_make_those_of_one(shardwave, tmp_path, recipe):
    command = ["train", *RECIPES[recipe](tmp_path, shardwave), *COMMON, "train.steps=1", "optimizer.lr=1e-30"]
    # A round of all ranks and a shorter one, whose batch is not full.
    command += ["run.samples=7", "sample.batch_size=2", "run.eval_batches=0"]
    made = {}
    for ranks in (1, 3):
        shardwave(*command, f"run.dir={tmp_path / str(ranks)}", "--nproc", ranks)
        files = {file.name: file.read_bytes() for file in (tmp_path / str(ranks)).glob("samples/*")}
        made[ranks] = files, [line for line in metrics(tmp_path / str(ranks)) if "loss" not in line]
    assert made[3] == made[1]
    assert made[1][0]["samples.jsonl"].count(b"\n") == 7
