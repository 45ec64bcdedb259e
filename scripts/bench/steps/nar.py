"""The NAR model with the modules of the tests' oracle, which takes single items, on padded batches."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from steps.draws import Draws
from steps.recipe import Batch, Recipe, Updater, from_tests

reference = from_tests("nar_reference")

ITEMS, ROWS = 4, 64
LEAST_FRAMES, MOST_FRAMES, LEAST_PROMPT = 200, 225, 40
HEADS, CODEBOOKS, CODES = 8, 8, 1024
DROPOUT = 0.1
MODEL = {
    "width": 512,
    "layers": 4,
    "heads": HEADS,
    "head_size": 16,
    "feedforward": 2048,
    "text_vocabulary": 256,
    "codebooks": CODEBOOKS,
    "codebook_size": CODES,
    "positions": 256,
    "dropout": DROPOUT,
}


def embedded(
    network: Any, texts: list[bytes], codes: list[Tensor], splits: list[int], levels: list[int]
) -> Any:
    """Each item's sequence, from one look-up in each table."""
    letters = network.text_embedding(torch.tensor(list(b"".join(texts)))).split(list(map(len, texts)))
    seen = [
        (torch.arange(len(own))[:, None] < split) | (torch.arange(CODEBOOKS) < level)
        for own, split, level in zip(codes, splits, levels, strict=True)
    ]
    frames = functional.embedding_bag(
        torch.cat(codes),
        network.audio_embedding.weight,
        mode="sum",
        per_sample_weights=torch.cat(seen).float(),
    )
    end = network.eos_embedding.weight
    return [
        torch.cat(
            [
                torch.cat([text, end]) + network.positional_embedding_text.weight[: len(text) + 1],
                torch.cat([audio, end]) + network.positional_embedding_audio.weight[: len(audio) + 1],
                network.codec_index_embedding.weight[level - 1 : level],
            ]
        )
        for text, audio, level in zip(
            letters, torch.split(frames, list(map(len, codes))), levels, strict=True
        )
    ]


class Training(Recipe):
    size = f"{MODEL['layers']} layers of width {MODEL['width']}, {ITEMS} rows of up to {MOST_FRAMES} frames"
    peer = "the tests' modules on padded batches, with fused attention"

    def __init__(self) -> None:
        self.network = reference.Network(MODEL)
        self.networks = {"model": self.network}

    def write_data(self, folder: Path, rng: np.random.Generator) -> dict[str, Any]:
        runs = from_tests("nar_runs")
        rows = runs.made_up(rng.integers(LEAST_FRAMES, MOST_FRAMES + 1, ROWS), CODEBOOKS, CODES)
        source = runs.write_column(folder / "codes", train=rows)
        return {
            "data": {"source": str(source), "min_prompt_frames": LEAST_PROMPT, "global_batch_size": ITEMS},
            "model": MODEL,
        }

    def step(self, batch: Batch, draws: Draws, updaters: dict[str, Updater]) -> dict[str, float]:
        network, lengths = self.network, batch["codec_length"].tolist()
        texts = [text.encode() for text in batch["text"]]
        codes = [own[:length] for own, length in zip(batch["codec"].long(), lengths, strict=True)]
        choices = [length // 2 - LEAST_PROMPT + 1 for length in lengths]
        splits = [LEAST_PROMPT + more for more in draws.below("split", choices)]
        levels = [1 + more for more in draws.below("level", [CODEBOOKS - 1] * ITEMS)]
        sequences = embedded(network, texts, codes, splits, levels)
        x = pad_sequence(sequences, batch_first=True)
        places = torch.arange(x.shape[1])
        valid = places < torch.tensor(list(map(len, sequences))).view(-1, 1, 1, 1)
        for number, layer in enumerate(network.transformer["layers"]):
            q, k, v = (
                layer.attention(layer.attention_ln(x))
                .unflatten(2, (3 * HEADS, -1))
                .transpose(1, 2)
                .chunk(3, 1)
            )
            heard = functional.scaled_dot_product_attention(q, k, v, valid)
            x = x + layer.attention_output(heard.transpose(1, 2).flatten(2))
            hidden = functional.gelu(layer.mlp_input(layer.mlp_ln(x)))
            x = x + layer.mlp_output(draws.dropout(number, hidden, DROPOUT))
        wanted = [
            item * len(places) + len(texts[item]) + 1 + places[splits[item] : lengths[item]]
            for item in range(ITEMS)
        ]
        outputs = network.transformer["output_norm"](x.flatten(0, 1).index_select(0, torch.cat(wanted)))
        targets = [own[split:, level] for own, split, level in zip(codes, splits, levels, strict=True)]
        return updaters["model"](functional.cross_entropy(network.prediction(outputs), torch.cat(targets)))
