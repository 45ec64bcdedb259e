"""Transforms as a key of a config."""

import numpy as np
import pytest
import yaml
from codec_runs import SMALL, noisy_tones, write_clips

import shardwave as sw

pytestmark = pytest.mark.trainer


@pytest.fixture
def noises(tmp_path):
    return write_clips(tmp_path / "noises", [noisy_tones(100 + row, 300) for row in range(3)])


def test_a_run_trains_on_what_the_python_loader_gives_and_validates_without_noise(
    shardwave, run, clips, noises, tmp_path
):
    listed = [{"reverb": str(noises)}, {"noise": {"source": str(noises), "snr_db": [0, 5], "probability": 1}}]
    config = yaml.safe_load(run.config.read_text())
    run.config.write_text(yaml.safe_dump(config | {"data": config["data"] | {"transforms": listed}}))
    run.train()
    (step,) = shardwave.json("explain", run.folder, "--steps=0", "-o", tmp_path / "out")["steps"]
    assert all(partners[-1]["file"].startswith(str(noises)) for partners in step["partners"])
    transforms = [sw.transforms.Reverb(noises), sw.transforms.Noise(noises, (0, 5), probability=1)]
    sizes = {name: SMALL["data"][name] for name in ("global_batch_size", "seconds")}
    loader = sw.Loader(clips, seed=SMALL["train"]["seed"], columns="audio", transforms=transforms, **sizes)
    np.testing.assert_array_equal(np.load(tmp_path / "out/step-0/audio.npy"), loader.next()["audio"])

    def loss(*keys):
        return shardwave.json("eval", run.folder, *keys)["metrics"]["mel_loss"]

    assert loss() == loss("data.transforms=") != loss("data.augment_evaluation=true")


def test_it_resumes_exactly_and_only_with_the_same_transforms(shardwave, new_run, noises):
    key = f"data.transforms=[{{noise: {noises}}}]"
    whole, resumed, plain = map(new_run, ("whole", "resumed", "plain"))
    whole.train(key, "run.eval_every=2")
    plain.train("run.eval_every=2")
    resumed.train(key, "run.eval_every=2", "train.steps=2")
    refused = shardwave(
        *resumed.arguments, f"data.transforms=[{{noise: {{source: {noises}, snr_db: 3}}}}]", check=False
    )
    assert "another noise, whose snr_db was [10.0,20.0] and is now [3.0,3.0]" in refused.stderr
    resumed.train(key, "run.eval_every=2")
    assert resumed.outcome() == whole.outcome() != plain.outcome()
    assert shardwave.json("train", whole.folder / "config.json", "--dry-run")["first_step"] == 4


def test_a_wrong_setting_is_named_with_its_line(shardwave, run):
    run.config.write_text("recipe: codec\ndata:\n  transforms:\n    - noise: {snr: 3}\n")
    assert ":3: noise has no setting 'snr'" in shardwave.error(*run.arguments, status=2)
