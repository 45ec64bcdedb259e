"""What each full-size config is timed on: made-up data, and a batch that PyTorch fits on one GPU too."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import wavfile
from steps.recipe import from_tests

Keys = dict[str, object]
LATENT_FRAMES = 2048


@dataclass(frozen=True)
class Workload:
    size: str
    write_data: Callable[[Path, np.random.Generator], Path]
    keys: Keys
    smaller: Keys
    """For a rehearsal on the CPU."""
    target: float = 1.0
    """Eager PyTorch's time over ours."""


def write_songs(folder: Path, rng: np.random.Generator) -> Path:
    folder.mkdir()
    for number in range(32):
        wavfile.write(folder / f"{number}.wav", 48_000, from_tests("codec_runs").noisy_tones(number, 200_000))
    return folder


def write_latents(folder: Path, rng: np.random.Generator) -> Path:
    rows, frames = 64, LATENT_FRAMES
    columns = {
        "vae": rng.standard_normal((rows, frames, 64), np.float32),
        "semantic": rng.integers(4096, size=(rows, frames, 1), dtype=np.uint16),
        "metas": [{"number": row} for row in range(rows)],
    }
    return Path(from_tests("latent_runs").memmaps(folder, columns))


def write_clips(folder: Path, rng: np.random.Generator) -> Path:
    rows = 256
    shapes = {"mean": (312, 20), "std": (312, 20), "text_features": (77, 1024), "text_features_c": (512,)}
    folder.mkdir()
    for name, shape in shapes.items():
        np.save(folder / f"{name}.npy", rng.random((rows, *shape), np.float32))
    (folder / "metas.jsonl").write_text('{"text": "rain"}\n' * rows)
    columns = {name: {"storage": "npy", "path": f"{name}.npy"} for name in shapes}
    splits = {"train": {"metas": "metas.jsonl", "columns": columns}}
    (folder / "dataset.json").write_text(
        json.dumps({"format": "shardwave-dataset", "version": 1, "splits": splits})
    )
    return folder


def write_codes(folder: Path, rng: np.random.Generator) -> Path:
    runs = from_tests("nar_runs")
    return Path(runs.write_column(folder, train=runs.made_up(rng.integers(750, 1126, 256), 8, 1024)))


def write_waveforms(folder: Path, rng: np.random.Generator) -> Path:
    rows = 0.3 * rng.standard_normal((512, 3, 6000), np.float32)
    return Path(from_tests("waveform_runs").write_waveforms(folder.with_suffix(".h5"), rows))


WORKLOADS = {
    "codec": Workload(
        "4 crops of 1 s",
        write_songs,
        {"data.global_batch_size": 4},
        {
            "data.global_batch_size": 2,
            "data.seconds": 0.08,
            "model.encoder_dim": 4,
            "model.decoder_dim": 64,
            "model.encoder_rates": [8, 5],
            "model.decoder_rates": [5, 8],
            "discriminator.periods": [3],
            "discriminator.period_widths": [4, 8],
            "discriminator.fft_sizes": [512],
            "discriminator.band_edges": [0, 0.5, 1],
            "loss.mel_windows": [512],
            "loss.mel_bands": [80],
        },
        target=1.3,
    ),
    "latent-diffusion": Workload(
        "8 crops of 1024 frames",
        write_latents,
        {"data.frames": 1024},
        {
            "data.frames": 32,
            "model.embed_dim": 256,
            "model.num_heads": 4,
            "model.cond_dim": 128,
            "model.depth": 2,
        },
    ),
    "flow": Workload(
        "64 clips of 312 frames",
        write_clips,
        {"data.global_batch_size": 64},
        {"data.global_batch_size": 2, "model.heads": 1, "model.joint_blocks": 2, "model.audio_blocks": 1},
    ),
    "nar": Workload(
        "16 rows of 750 to 1125 frames",
        write_codes,
        {"data.frame_rate": "", "tokenizer.sample_probability": 0},
        {
            "data.global_batch_size": 2,
            "model.width": 32,
            "model.layers": 2,
            "model.heads": 2,
            "model.feedforward": 64,
        },
    ),
    "waveform-diffusion": Workload(
        "64 rows of (3, 6000)",
        write_waveforms,
        {"data.global_batch_size": 64, "run.interval_unit": "steps"},
        {"data.global_batch_size": 2, "model.hidden_size": 48, "model.depth": 2},
    ),
}
