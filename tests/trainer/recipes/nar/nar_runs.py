"""Small runs of nar on made-up data."""

import gzip
import io
import json

import numpy as np
import sentencepiece
import torch
import yaml

SEED = 7
RATE = 10
SMALL = {
    "recipe": "nar",
    "data": {"min_prompt_frames": 3, "threads": 1},
    "model": {
        "width": 12,
        "layers": 2,
        "heads": 2,
        "head_size": 4,
        "feedforward": 10,
        "text_vocabulary": 256,
        "codebooks": 4,
        "codebook_size": 11,
        "positions": 64,
        "dropout": 0.25,
    },
    "optimizer": {"lr": 1e-2, "eps": 1e-4, "grad_clip": 0},
    "train": {"steps": 4, "seed": SEED, "threads": 1},
    "run": {"log_every": 1, "eval_batches": 1, "samples": 1},
    "parallel": {"timeout_s": 120},
}
WORDS = ["the", "then", "there", "other", "mother", "another", "note", "notes", "stone", "on", "an", "more"]


def sentences(count, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(WORDS, rng.integers(1, 5))) for _ in range(count)]


def made_up(lengths, codebooks=4, size=11):
    """Pairs of a text and its codes, (codebooks, frames)."""
    rng = np.random.default_rng(0)
    return list(
        zip(sentences(len(lengths)), (rng.integers(size, size=(codebooks, n)) for n in lengths), strict=True)
    )


def train_tokenizer(file, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences(300, seed=1)),
        model_writer=model,
        **{
            "vocab_size": 30,
            "hard_vocab_limit": False,
            "add_dummy_prefix": False,
            "user_defined_symbols": ["<sil>"],
        }
        | options,
        num_threads=1,
        minloglevel=2,
    )
    file.write_bytes(model.getvalue())
    return file


def write_column(folder, **splits):
    """A dataset with the column `codec`, time first, and the field `text`."""
    folder.mkdir()
    described = {}
    for name, rows in splits.items():
        longest = max(codes.shape[1] for _, codes in rows)
        padded = [np.pad(codes.T, ((0, longest - codes.shape[1]), (0, 0))) for _, codes in rows]
        np.save(folder / f"{name}.npy", np.array(padded, np.uint16))
        lines = [json.dumps({"text": text, "frames": codes.shape[1]}) for text, codes in rows]
        (folder / f"{name}.jsonl").write_text("\n".join(lines))
        column = {"storage": "npy", "path": f"{name}.npy", "rate": RATE, "length_field": "frames"}
        described[name] = {"metas": f"{name}.jsonl", "columns": {"codec": column}}
    (folder / "dataset.json").write_text(
        json.dumps({"format": "shardwave-dataset", "version": 1, "splits": described})
    )
    return folder


def write_cuts(file, codes_folder, rows, rate=75):
    """As libriheavy has them. Their recordings are absent, and their own texts are not those of the files."""
    with gzip.open(file, "wt") as cuts:
        for number, (text, codes) in enumerate(rows):
            name = f"{number % 3}/book/{file.name.split('.')[0]}_{number}"
            stem = codes_folder / name
            stem.parent.mkdir(parents=True, exist_ok=True)
            torch.save(torch.tensor(codes), stem.with_suffix(".pt"))
            stem.with_suffix(".txt").write_text(text, encoding="utf-8")
            span = {"start": 0, "duration": codes.shape[1] / rate, "channel": 0}
            supervision = {"id": f"small/{name}", "custom": {"texts": ["a", "A"]}} | span
            recording = {"id": name, "sources": [{"type": "file", "channels": [0], "source": "absent.flac"}]}
            print(
                json.dumps(
                    {"id": name, "supervisions": [supervision], "recording": recording, "type": "MonoCut"}
                    | span
                ),
                file=cuts,
            )
    return file


def small_config(folder):
    (folder / "nar.yaml").write_text(yaml.safe_dump(SMALL))
    return str(folder / "nar.yaml")


def settings(tmp_path, shardwave):
    """What follows `shardwave train` for a very small run, but for run.dir. It has buckets and pieces."""
    source = write_column(tmp_path / "codes", train=made_up([4 + i % 13 for i in range(40)]))
    return [
        small_config(tmp_path),
        f"data.source={source}",
        "data.global_batch_seconds=10",
        "data.batch_multiple=3",
        f"tokenizer.model={train_tokenizer(tmp_path / 'pieces.model')}",
    ]
