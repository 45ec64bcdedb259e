"""Small training runs for the tests, and readers for what they leave behind."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file
from scipy.io import wavfile

CONFIGS = Path(__file__).parents[2] / "configs"
RATE = 8000

# Stereo, an odd stride and crops that are no multiple of the hop: the cases that are easy to get wrong.
SMALL = {
    "recipe": "codec",
    "data": {"seconds": 0.04, "global_batch_size": 5},
    "model": {
        "encoder_dim": 2,
        "encoder_rates": [2, 3],
        "latent_dim": 6,
        "vae_dim": 3,
        "decoder_dim": 12,
        "decoder_rates": [3, 2],
    },
    "discriminator": {
        "periods": [2, 3],
        "period_widths": [2, 4],
        "fft_sizes": [48],
        "band_edges": [0, 0.3, 1],
        "band_width": 2,
    },
    "loss": {"mel_windows": [32, 128], "mel_bands": [5, 20], "waveform": 3, "kl": 0.01},
    "optimizer": {"lr": 1e-3, "discriminator_lr": 2e-3, "eps": 1e-4},
    "schedule": {"kind": "exponential", "exponential_decay": 0.99, "warmup": 0.5},
    "train": {"steps": 4, "seed": 7, "threads": 1},
    "run": {"log_every": 1, "eval_batches": 2, "samples": 1},
    "parallel": {"timeout_s": 120},
}


def noisy_tones(seed, frames):
    """Stereo, as (frames, 2)."""
    rng = np.random.default_rng(seed)
    phases = np.arange(frames)[:, None] * rng.uniform(0.1, 1, size=2)
    return (0.3 * np.sin(phases) + 0.05 * rng.standard_normal((frames, 2))).astype(np.float32)


def write_clips(folder, clips):
    folder.mkdir(parents=True)
    for number, clip in enumerate(clips):
        wavfile.write(folder / f"{number:02}.wav", RATE, np.asarray(clip, np.float32))
    return folder


class Run:
    """A run folder, with the command that trains SMALL into it."""

    def __init__(self, shardwave, source, folder):
        self.shardwave = shardwave
        self.folder = folder
        self.config = folder.with_suffix(".yaml")
        self.config.write_text(yaml.safe_dump(SMALL))
        self.arguments = ["train", str(self.config), f"data.source={source}", f"run.dir={folder}"]

    def train(self, *more, **options):
        return self.shardwave(*self.arguments, *more, **options)

    def error(self, *more, status=2, **options):
        return self.shardwave.error(*self.arguments, *more, status=status, **options)

    def checkpoints(self):
        return sorted(self.folder.glob("checkpoints/step-*"))

    def tensors(self, group, index=-1):
        return load_file(self.checkpoints()[index] / f"{group}.safetensors")

    def lines(self):
        return [json.loads(line) for line in (self.folder / "metrics.jsonl").read_text().splitlines()]

    def metrics(self, without=("time/", "memory/", "data/")):
        """The lines of metrics.jsonl, with only what the model gives."""
        return [{k: value for k, value in line.items() if not k.startswith(without)} for line in self.lines()]

    def outcome(self):
        """All that must not depend on interruptions."""
        files = [*self.checkpoints()[-1].glob("*.safetensors"), *self.folder.glob("samples/*.wav")]
        return {"metrics": self.metrics(without=("time/", "memory/"))} | {
            file.name: file.read_bytes() for file in files
        }


def assert_same_up_to_rounding(run, expected):
    for line, expected_line in zip(run.metrics(), expected.metrics(), strict=True):
        assert line == pytest.approx(expected_line, rel=2e-4)
    for group in ("model", "discriminator"):
        weights = run.tensors(group)
        for name, values in expected.tensors(group).items():
            np.testing.assert_allclose(weights[name], values, rtol=0, atol=2e-5, err_msg=name)
