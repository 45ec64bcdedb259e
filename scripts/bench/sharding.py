"""Memory and step time of each parallel.strategy, for a transformer of 127 million parameters on 4 ranks."""

import json
from pathlib import Path

import h5py
import numpy as np
from common import machine, scratch_folder, shardwave

CONFIG = Path(__file__).resolve().parents[2] / "configs" / "waveform-diffusion.yaml"
RANKS = 4
SETTINGS = [
    *("model.hidden_size=640", "model.num_heads=10", "model.depth=17", "model.length=1280"),
    *(f"data.global_batch_size={RANKS}", "ema.kind=none", "train.steps=3", "train.epochs="),
    "train.threads=1",
    *("run.interval_unit=steps", "run.checkpoint_every=0", "run.eval_batches=0", "run.samples=0"),
]
WAYS = [("ddp", False), ("shard_grad_op", False), ("full_shard", False), ("full_shard", True)]


def main() -> None:
    with scratch_folder() as folder:
        with h5py.File(folder / "waves.h5", "w") as file:
            file["data"] = np.random.default_rng(0).uniform(-1, 1, (16, 3, 1280)).astype(np.float32)
        command = ["train", CONFIG, f"data.source={folder / 'waves.h5'}", *SETTINGS, "--nproc", RANKS]
        print(f"{RANKS} ranks on {machine()}; the memory is that of rank 0\n")
        print("| Strategy | Weights, gradients and optimiser | Peak resident memory | Step | Last loss |")
        print("|---|---|---|---|---|")
        first: dict[str, float] = {}
        for number, (strategy, recomputes) in enumerate(WAYS):
            run = folder / f"run-{number}"
            way = [f"parallel.strategy={strategy}", f"train.activation_checkpointing={recomputes}".lower()]
            shardwave(*command, f"run.dir={run}", *way)
            line = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
            first = first or line
            sizes = [
                f"{line[key] / 1e6:,.0f} MB ({line[key] / first[key]:.0%})"
                for key in ("memory/state_bytes", "memory/peak_bytes")
            ]
            name = f"`{strategy}`" + (" with activation checkpointing" if recomputes else "")
            print(f"| {name} | {' | '.join(sizes)} | {line['time/step_s']:.1f} s | {line['loss']:.6f} |")


if __name__ == "__main__":
    main()
