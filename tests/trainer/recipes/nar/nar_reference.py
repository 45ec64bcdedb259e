"""The NAR model in plain PyTorch, one item at a time, and the sampling of segmentations, as oracles."""

import functools
import math

import torch
from torch import nn
from torch.nn import functional


class Norm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(width))

    def forward(self, x):
        return functional.normalize(x, dim=-1, eps=1e-5) * math.sqrt(x.shape[-1]) * self.gamma


class Block(nn.Module):
    def __init__(self, model):
        super().__init__()
        width, inner = model["width"], model["heads"] * model["head_size"]
        self.heads = model["heads"]
        self.attention_ln, self.mlp_ln = Norm(width), Norm(width)
        self.attention = nn.Linear(width, 3 * inner, bias=False)
        self.attention_output = nn.Linear(inner, width)
        self.mlp_input = nn.Linear(width, model["feedforward"])
        self.mlp_output = nn.Linear(model["feedforward"], width)

    def forward(self, x, dropout):
        q, k, v = self.attention(self.attention_ln(x)).unflatten(1, (3, self.heads, -1)).unbind(1)
        odds = (torch.einsum("qhd,khd->hqk", q, k) / math.sqrt(q.shape[-1])).softmax(-1)
        x = x + self.attention_output(torch.einsum("hqk,khd->qhd", odds, v).flatten(1))
        return x + self.mlp_output(dropout(functional.gelu(self.mlp_input(self.mlp_ln(x)))))


class Network(nn.Module):
    def __init__(self, model):
        super().__init__()
        width, size = model["width"], model["codebook_size"]
        self.offsets = torch.arange(model["codebooks"])[:, None] * (
            0 if model.get("share_code_table", True) else size
        )
        self.text_embedding = nn.Embedding(model["text_vocabulary"], width)
        self.audio_embedding = nn.Embedding(size + int(self.offsets.max()), width)
        self.positional_embedding_text = nn.Embedding(model["positions"], width)
        self.positional_embedding_audio = nn.Embedding(model["positions"], width)
        self.eos_embedding = nn.Embedding(1, width)
        self.codec_index_embedding = nn.Embedding(model["codebooks"] - 1, width)
        layers = nn.ModuleList(Block(model) for _ in range(model["layers"]))
        self.transformer = nn.ModuleDict({"layers": layers, "output_norm": Norm(width)})
        self.prediction = nn.Linear(width, size)

    def forward(self, tokens, codes, split, level, dropout=lambda layer, x: x, length=0):
        """The continuation's logits. `codes` is (codebooks, frames). Zeros pad the sequence to `length`."""
        end = self.eos_embedding.weight
        text = torch.cat([self.text_embedding(torch.tensor(tokens, dtype=torch.long)), end])
        vectors = self.audio_embedding(codes + self.offsets)
        audio = torch.cat([vectors[:, :split].sum(0), vectors[:level, split:].sum(0), end])
        x = torch.cat(
            [
                text + self.positional_embedding_text.weight[: len(text)],
                audio + self.positional_embedding_audio.weight[: len(audio)],
                self.codec_index_embedding.weight[level - 1 : level],
            ]
        )
        x = functional.pad(x, (0, 0, 0, max(0, length - len(x))))
        for number, layer in enumerate(self.transformer["layers"]):
            x = layer(x, functools.partial(dropout, number))
        return self.prediction(self.transformer["output_norm"](x))[
            len(text) + split : len(text) + codes.shape[1]
        ]


def sampled_pieces(processor, text, alpha, uniform):
    """Token number i is chosen by uniform(i), among the pieces that fit there from the shortest up."""
    scores = {
        processor.id_to_piece(i): processor.get_score(i)
        for i in range(len(processor))
        if processor.get_score(i) != 0
    }

    @functools.cache
    def choices(rest):
        heads = [rest[:end] for end in range(1, len(rest) + 1) if rest[:end] in scores]
        return [(head, math.exp(alpha * scores[head]) * total(rest[len(head) :])) for head in heads]

    def total(rest):
        return sum(odds for _, odds in choices(rest)) if rest else 1

    stretches = [""]
    for token in processor.encode(text):
        if (piece := processor.id_to_piece(token)) in scores:
            stretches[-1] += piece
        else:
            stretches += [token, ""]
    tokens = []
    for rest in stretches:
        if isinstance(rest, int):
            tokens.append(rest)
            continue
        while rest:
            left = uniform(len(tokens)) * total(rest)
            head = next(head for head, odds in choices(rest) if (left := left - odds) < 0)
            tokens.append(processor.piece_to_id(head))
            rest = rest[len(head) :]
    return tokens
