"""The NAR model with the modules of the tests' oracle, on padded batches."""

from typing import Any

import torch
from steps.draws import Draws
from steps.recipe import Batch, from_tests
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from gpu.peers.model import Compile, Config, Inputs, Model, attention


def run_layer(layer: Any, x: Tensor, valid: Tensor, dropout: float) -> Any:
    q, k, v = (
        layer.attention(layer.attention_ln(x)).unflatten(2, (3 * layer.heads, -1)).transpose(1, 2).chunk(3, 1)
    )
    x = x + layer.attention_output(attention(q, k, v, valid))
    return x + layer.mlp_output(
        functional.dropout(functional.gelu(layer.mlp_input(layer.mlp_ln(x))), dropout)
    )


class Peer(Model):
    def __init__(self, config: Config, compiled: Compile) -> None:
        self.model, self.least_prompt = config["model"], config["data"]["min_prompt_frames"]
        self.network = from_tests("nar_reference").Network(self.model)
        # It would plan each new length anew, and with a mask it has given gradients that are NaN.
        torch.backends.cuda.enable_cudnn_sdp(False)
        self.networks = {"model": self.network}
        self.run_layer = compiled(run_layer)
        names = ["text_embedding", "eos_embedding", "codec_index_embedding"]
        names += ["positional_embedding_text", "positional_embedding_audio", "audio_embedding"]
        self.tables = [getattr(self.network, name).weight for name in names]

    def rows_of(self, text: bytes, codes: Tensor, split: int, level: int) -> Tensor:
        """For each place of a sequence, the rows of the joined tables that add up to it, and -1 for none."""
        _, end, levels, text_places, audio_places, first_code = torch.tensor(
            [0, *map(len, self.tables[:-1])]
        ).cumsum(0)
        frames, codebooks = codes.shape
        rows = torch.full((len(text) + frames + 3, 1 + codebooks), -1)
        read, heard = rows[: len(text) + 1], rows[len(text) + 1 : -1]
        read[:, 0], heard[:, 0] = (
            text_places + torch.arange(len(read)),
            audio_places + torch.arange(len(heard)),
        )
        read[:-1, 1] = torch.tensor(list(text))
        heard[:-1, 1:] = first_code + codes + self.network.offsets.cpu().T
        heard[split:, 1 + level :] = -1
        read[-1, 1], heard[-1, 1], rows[-1, 1] = end, end, levels + level - 1
        return rows

    def inputs(self, batch: Batch, draws: Draws) -> Inputs:
        lengths = batch["codec_length"].tolist()
        splits = draws.below("split", [length // 2 - self.least_prompt + 1 for length in lengths])
        levels = draws.below("level", [self.model["codebooks"] - 1] * len(lengths))
        sequences, targets = [], []
        for text, codes, length, more, lower in zip(
            batch["text"], batch["codec"], lengths, splits, levels, strict=True
        ):
            own, split, level = codes[:length].long(), self.least_prompt + more, 1 + lower
            sequences.append(self.rows_of(text.encode(), own, split, level))
            targets.append(functional.pad(own[split:, level], (len(text.encode()) + 1 + split, 2), value=-1))
        rows = pad_sequence(sequences, batch_first=True, padding_value=-1)
        wanted = pad_sequence(targets, batch_first=True, padding_value=-1).flatten()
        counts = (rows >= 0).sum(2).flatten()
        return {
            "rows": rows[rows >= 0],
            "offsets": counts.cumsum(0) - counts,
            "valid": (rows[..., 1] >= 0)[:, None, None],
            "outputs": (wanted >= 0).nonzero()[:, 0],
            "targets": wanted[wanted >= 0],
        }

    def loss(self, phase: str, inputs: Inputs) -> Tensor:
        transformer, valid = self.network.transformer, inputs["valid"]
        x = functional.embedding_bag(inputs["rows"], torch.cat(self.tables), inputs["offsets"], mode="sum")
        x = x.view(len(valid), valid.shape[3], -1)
        for layer in transformer["layers"]:
            x = self.run_layer(layer, x, valid, self.model["dropout"] * self.has_dropout)
        outputs = transformer["output_norm"](x.flatten(0, 1).index_select(0, inputs["outputs"]))
        return functional.cross_entropy(self.network.prediction(outputs).float(), inputs["targets"])
