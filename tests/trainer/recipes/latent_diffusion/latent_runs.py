"""Made-up data for the latent-diffusion recipe, and very small runs on it."""

import copy
import json

import numpy as np
from generator_runs import GeneratorRun

ROWS, FRAMES, CHANNELS, TOKENS, CODEBOOKS, VOCABULARY = 7, 16, 3, 4, 2, 5
RATE = 4
LENGTHS = [16, 8, 12, 16, 4, 12, 16]
SEED, SLOTS = 42, 5
BRIEFLY = [
    f"data.global_batch_size={SLOTS}",
    "data.threads=1",
    "train.threads=1",
    "train.steps=4",
    "run.log_every=1",
    "run.eval_batches=1",
    "run.samples=2",
    "sample.steps=2",
    "parallel.timeout_s=120",
]
CONDITIONERS = {
    "semantic": {"type": "semantic", "config": {"vocab_size": VOCABULARY, "n_codebooks": CODEBOOKS}},
    "seconds_start": {"type": "number", "config": {"min_val": 0, "max_val": 4}},
    "seconds_total": {"type": "int", "config": {"max_val": 3}},
    "tempo": {"type": "number", "config": {"min_val": 60, "max_val": 100}},
}
TIMING = ["seconds_start", "seconds_total"]


def model_json(context=(), overall=(), concat=(), prepend=(), objective="v", training=None, **network):
    """A config of stable-audio-tools, with the conditioners that the four routes name."""
    width = 32
    used = {*context, *overall, *concat, *prepend}
    return {
        "model_type": "diffusion_cond",
        "sample_rate": 100 * RATE,
        "sample_size": 100 * FRAMES,
        "model": {
            "io_channels": CHANNELS,
            "pretransform": {
                "type": "autoencoder",
                "scale": 2,
                "config": {"encoder": {"type": "oobleck"}, "downsampling_ratio": 100},
            },
            "conditioning": {
                "cond_dim": width,
                "configs": [{"id": id} | copy.deepcopy(CONDITIONERS[id]) for id in sorted(used)],
            },
            "diffusion": {
                "type": "dit",
                "diffusion_objective": objective,
                "cross_attention_cond_ids": list(context),
                "global_cond_ids": list(overall),
                "input_concat_ids": list(concat),
                "prepend_cond_ids": list(prepend),
                "config": {
                    "transformer_type": "continuous_transformer",
                    "io_channels": CHANNELS,
                    "embed_dim": 64,
                    "depth": 2,
                    "num_heads": 2,
                    "cond_token_dim": width * bool(context),
                    "global_cond_dim": width * len(overall),
                    "input_concat_dim": width * len(concat),
                    "prepend_cond_dim": width * bool(prepend),
                    **network,
                },
            },
        },
        "training": {"pre_encoded": True, "learning_rate": 1e-3, "cfg_dropout_prob": 0.4, **(training or {})},
    }


def random_rows(seed=0):
    rng = np.random.default_rng(seed)
    return {
        "vae": rng.normal([1, -2, 0], [1, 2, 3], (ROWS, FRAMES, CHANNELS)).astype(np.float32),
        "semantic": rng.integers(VOCABULARY, size=(ROWS, TOKENS, CODEBOOKS)).astype(np.uint16),
        "metas": [
            {"tempo": 55 + 9 * row, "frames": frames, "tokens": frames * TOKENS // FRAMES}
            for row, frames in enumerate(LENGTHS)
        ],
    }


def write_files(folder, rows):
    folder.mkdir()
    for name in ("vae", "semantic"):
        rows[name].tofile(folder / f"{name}.bin")
    (folder / "metas.jsonl").write_text("".join(json.dumps(metas) + "\n" for metas in rows["metas"]))


def memmaps(folder, rows):
    """The dataset JSON of the reference trainer, which has neither rates nor lengths."""
    write_files(folder, rows)
    config = {
        "dataset_dir": str(folder),
        "train_vae_memmap_filename": "vae.bin",
        "train_semantic_memmap_filename": "semantic.bin",
        "train_metas_filename": "metas.jsonl",
        "vae_n_tokens_memmap": rows["vae"].shape[1],
        "vae_dim": rows["vae"].shape[2],
        "vae_use_float16": False,
        "semantic_n_tokens_memmap": rows["semantic"].shape[1],
        "semantic_n_codebooks": rows["semantic"].shape[2],
    }
    (folder / "data.json").write_text(json.dumps(config))
    return folder / "data.json"


def ragged(folder, rows):
    """The same files with rates, and rows that end where their metas say."""
    write_files(folder, rows)

    def column(name, rate, length_field):
        array = rows[name]
        stored = {"storage": "memmap", "path": f"{name}.bin", "dtype": array.dtype.name}
        return stored | {"shape": array.shape[1:], "rate": rate, "length_field": length_field}

    columns = {
        "vae": column("vae", RATE, "frames"),
        "semantic": column("semantic", RATE * TOKENS / FRAMES, "tokens"),
    }
    splits = {"train": {"metas": "metas.jsonl", "columns": columns}}
    described = {"format": "shardwave-dataset", "version": 1, "splits": splits}
    (folder / "dataset.json").write_text(json.dumps(described))
    return folder / "dataset.json"


def arguments_for(folder, config, source):
    (folder / "model.json").write_text(json.dumps(config))
    return [str(folder / "model.json"), f"data.source={source}", *BRIEFLY]


def settings(tmp_path, shardwave):
    """What follows `shardwave train`, but for run.dir: crops, padding, masks and all kinds of dropout."""
    masked = {"mask_padding": True, "mask_padding_dropout": 0.3, "log_loss_info": True}
    config = model_json(["tempo", "semantic"], TIMING, ["semantic"], ["tempo"], training=masked, patch_size=2)
    source = ragged(tmp_path / "latents", random_rows())
    return [*arguments_for(tmp_path, config, source), "data.frames=12", "optimizer.eps=1e-4"]


class LatentRun(GeneratorRun):
    def __init__(self, shardwave, folder, arguments):
        super().__init__(shardwave, folder / "run", arguments)

    def series(self, name):
        return [line[name] for line in self.lines(name) if line["step"] > 0]

    def samples(self, count, *more):
        """The lines of samples.jsonl, each with its arrays, and the paths of its sounds, by name."""
        output = self.sample(count, "--weights", "live", *more)
        lines = [json.loads(line) for line in (output / "samples.jsonl").read_text().splitlines()]
        for line in lines:
            for file in (output / name for name in line["files"]):
                name = file.name.partition("-")[2].removesuffix(".npy")
                line[name] = np.load(file) if file.suffix == ".npy" else file
        return lines
