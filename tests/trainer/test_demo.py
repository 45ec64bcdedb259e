"""What `scripts/demo all` and `scripts/demo pretrained` have learned from real speech."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from codec_runs import CONFIGS

pytestmark = [pytest.mark.trainer, pytest.mark.slow]


DEMOS = Path(os.environ.get("SHARDWAVE_DEMO_DIR", CONFIGS.parent / "demo"))


@pytest.fixture(scope="module")
def demo():
    if not (DEMOS / "waveform-diffusion.html").exists():
        pytest.skip("run `scripts/demo all` first")
    return DEMOS


def test_whisper_understands_far_more_with_the_codebook_that_nar_fills_in():
    report = DEMOS / "pretrained/word-errors.json"
    if not report.exists():
        pytest.skip("run `scripts/demo pretrained` first")
    alone, filled, true = json.loads(report.read_text())["word_errors"].values()
    assert true < filled < 0.7 * alone


def validations(run):
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if any(key.startswith("val/") for key in line)]


@pytest.mark.parametrize(
    ("recipe", "figure", "trivial"),
    [
        ("latent-diffusion", "loss", "trivial_loss"),
        ("latent-diffusion", "loss", "shuffled_loss"),
        ("flow", "velocity_loss", "baseline_loss"),
        ("nar", "loss", "baseline_loss"),
        ("waveform-diffusion", "mse", "baseline_mse"),
    ],
)
def test_each_generator_clearly_beats_its_trivial_predictor(demo, recipe, figure, trivial):
    last = validations(demo / recipe)[-1]
    assert last[f"val/{figure}"] < 0.8 * last[f"val/{trivial}"]


@pytest.mark.parametrize("codec", ["codec", "codec-rvq"])
def test_each_codec_improves(demo, codec):
    first, *_, last = validations(demo / codec)
    assert last["val/mel_distance"] < 0.7 * first["val/mel_distance"]


@pytest.mark.parametrize("recipe", ["codec", "latent-diffusion", "flow", "nar", "waveform-diffusion"])
def test_each_recipe_leaves_a_report_and_sounds_at_the_level_of_speech(demo, recipe):
    assert "<audio" in (demo / f"{recipe}.html").read_text()
    made = [file for file in (demo / recipe).glob("samples/*.wav") if "original" not in file.name]
    assert made
    for file in made:
        assert 0.01 < np.std(soundfile.read(file)[0]) < 0.5, file
