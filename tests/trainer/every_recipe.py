"""A very small run of each recipe, with all its kinds of noise and padding."""

import functools
import json

import flow_runs
import latent_runs
import nar_runs
import waveform_runs
import yaml
from codec_runs import SMALL, noisy_tones, write_clips


def codec(tmp_path, _, *more):
    (tmp_path / "codec.yaml").write_text(yaml.safe_dump(SMALL))
    clips = write_clips(tmp_path / "clips", [noisy_tones(seed, 500) for seed in range(13)])
    return [tmp_path / "codec.yaml", f"data.source={clips}", *more]


RECIPES = {
    "codec": codec,
    "codec with RVQ": lambda *fixtures: codec(*fixtures, "model.bottleneck=rvq"),
    "codec in one pass": lambda *fixtures: codec(*fixtures, "train.one_generator_pass=true"),
    "latent-diffusion": latent_runs.settings,
    "flow matching": functools.partial(flow_runs.settings, objective="flow_matching"),
    "MeanFlow": functools.partial(flow_runs.settings, objective="meanflow"),
    "nar": nar_runs.settings,
    "waveform-diffusion": waveform_runs.settings,
}
COMMON = ["train.epochs=", "train.steps=6", "train.threads=1", "run.interval_unit=steps", "run.log_every=2"]
COMMON += ["run.checkpoint_every=3", "run.eval_every=0", "run.eval_batches=1", "run.samples=2"]
# With a tiny eps, Adam turns the rounding of a gradient that should be zero into a whole step.
COMMON += ["optimizer.eps=1e-4"]


def metrics(folder):
    lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    return [
        {k: value for k, value in line.items() if not k.startswith(("time/", "memory/"))} for line in lines
    ]
