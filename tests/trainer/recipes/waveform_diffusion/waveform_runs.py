"""Small runs of waveform-diffusion on made-up data."""

import h5py
import numpy as np
import yaml

SEED = 7
ROWS = 13
RATE = 100
SMALL = {
    "recipe": "waveform-diffusion",
    "data": {"global_batch_size": 5, "threads": 1, "condition_fields": ["depth", "distance"]},
    "model": {
        "in_channels": 2,
        "length": 12,
        "patch_size": 3,
        "hidden_size": 12,
        "depth": 2,
        "num_heads": 3,
        "mlp_ratio": 1.5,
        "condition_slot_count": 3,
    },
    "diffusion": {"diffusion_steps": 40},
    "loss": {"condition_dropout": 0.3},
    "optimizer": {"lr": 1e-2, "eps": 1e-4},
    "ema": {"decay": 0.5},
    "train": {"steps": 4, "seed": SEED, "threads": 1},
    "sample": {"respacing": 4},
    "run": {"log_every": 1, "eval_batches": 1, "samples": 1},
    "parallel": {"timeout_s": 120},
}


def made_up():
    """Waveforms, some of whose values lie at -1 and 1, and their conditions, of which one is missing."""
    rng = np.random.default_rng(0)
    waveforms = (0.7 * rng.standard_normal((ROWS, 2, 12))).clip(-1, 1).astype(np.float32)
    conditions = rng.standard_normal((ROWS, 2)).astype(np.float32)
    conditions[1, 0] = np.nan
    return waveforms, conditions


def write_waveforms(file, waveforms, conditions=None, key="data", rate=RATE):
    with h5py.File(file, "w") as stored:
        stored.create_dataset(key, data=waveforms).attrs["sample_rate"] = rate
    if conditions is not None:
        lines = [f"{depth},{distance}".replace("nan", "") for depth, distance in conditions]
        file.with_suffix(".csv").write_text("\n".join(["depth,distance", *lines]))
    return file


def settings(tmp_path, shardwave):
    """What follows `shardwave train` for a very small run, but for run.dir."""
    config = tmp_path / "waveform-diffusion.yaml"
    config.write_text(yaml.safe_dump(SMALL))
    return [str(config), f"data.source={write_waveforms(tmp_path / 'waveforms.h5', *made_up())}"]


def samples_in(folder):
    with h5py.File(folder / "samples.h5") as stored:
        return stored["data"][:]
