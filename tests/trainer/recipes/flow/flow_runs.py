"""Made-up data for the flow recipe, and very small runs on it."""

import csv
import json

import generator_runs as runs
import numpy as np
import yaml

CHANNELS, FRAMES, TOKENS, TEXT_DIM, POOLED_DIM = 3, 8, 5, 6, 4
SEED = 7
SMALL = {
    "recipe": "flow",
    "data": {"global_batch_size": 6, "threads": 1},
    "model": {
        "latent_dim": CHANNELS,
        "heads": 2,
        "head_size": 4,
        "ffn_width": 10,
        "joint_blocks": 2,
        "audio_blocks": 1,
        "text_tokens": TOKENS,
        "text_dim": TEXT_DIM,
    },
    "loss": {"text_dropout": 0.4},
    "optimizer": {"lr": 1e-2, "eps": 1e-4},
    "schedule": {"kind": "constant", "warmup_steps": 0},
    "train": {"steps": 4, "seed": SEED, "threads": 1},
    "run": {"log_every": 1, "eval_batches": 2, "samples": 3},
    "sample": {"steps": 2},
    "parallel": {"timeout_s": 120},
}
# Of no bytes, of too many, and of bytes beyond ASCII.
TEXTS = ["rain", "", "a dog barks", "öl", "wind", "niar", "bell"]


def random_rows(lengths, seed=0):
    rng = np.random.default_rng(seed)
    rows = [
        {
            "mean": rng.normal([1, -2, 0], [0.5, 2, 1], (frames, CHANNELS)),
            "std": rng.uniform(0.1, 0.5, (frames, CHANNELS)),
            "text_features": rng.normal(size=(TOKENS, TEXT_DIM)),
            "text_features_c": rng.normal(size=POOLED_DIM),
        }
        for frames in lengths
    ]
    return [
        {name: array.astype(np.float32) for name, array in row.items()} | {"text": TEXTS[i % len(TEXTS)]}
        for i, row in enumerate(rows)
    ]


def write_npz(folder, rows):
    """MeanAudio's layout, with the latents in Fortran order. Returns the TSV and the folder of its arrays."""
    (folder / "npz").mkdir(parents=True)
    with open(folder / "clips.tsv", "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, delimiter="\t")
        table.writerows(
            [("id", "caption"), *((f"clip{len(rows) - i}", row["text"]) for i, row in enumerate(rows))]
        )
    for i, row in enumerate(rows):
        arrays = {name: array for name, array in row.items() if name != "text"}
        arrays |= {name: np.asfortranarray(arrays[name]) for name in ("mean", "std")}
        np.savez(folder / "npz" / f"{i}.npz", **arrays)
    return folder / "clips.tsv", folder / "npz"


def stored(folder, rows):
    """The keys for `rows` with their stored text features."""
    tsv, npz = write_npz(folder, rows)
    return [f"data.source={tsv}", f"data.npz_dir={npz}", f"model.pooled_text_dim={POOLED_DIM}"]


def learned(folder, rows, rate=50):
    """The keys for `rows` of any lengths up to FRAMES, with only their text."""
    write_npz(folder, rows)
    columns = {
        name: {"storage": "files", "pattern": f"npz/{{row}}.npz#{name}", "rate": rate}
        for name in ("mean", "std")
    }
    splits = {"train": {"metas": "clips.tsv", "columns": columns}}
    (folder / "dataset.json").write_text(
        json.dumps({"format": "shardwave-dataset", "version": 1, "splits": splits})
    )
    return [f"data.source={folder}", f"data.frames={FRAMES}", "model.text=learned"]


def small_config(folder):
    (folder / "flow.yaml").write_text(yaml.safe_dump(SMALL))
    return str(folder / "flow.yaml")


def settings(tmp_path, shardwave, objective="meanflow"):
    """What follows `shardwave train` for a very small run, but for run.dir. Its rows differ in length."""
    rows = random_rows([3 + i % 7 for i in range(13)])
    data = learned(tmp_path / f"{objective}-data", rows)
    return [small_config(tmp_path), *data, f"model.objective={objective}"]


class FlowRun(runs.GeneratorRun):
    """Trains SMALL with `keys`."""

    def __init__(self, shardwave, folder, *keys):
        super().__init__(shardwave, folder, [small_config(folder.parent), *keys])

    def latents(self, count, *more):
        """Samples of the live weights."""
        folder = self.sample(count, "--weights", "live", *more)
        return [np.load(folder / f"{i}-sample.npy") for i in range(count)]
