"""T5 and CLAP."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .kinds import TextEncoder
from .location import Location
from .refusal import Refusal
from .weights import below, checksum_of, read_checkpoint

LAION_TOKENIZER = "hf://FacebookAI/roberta-base"


def tokenizer_at(location: Location) -> Any:
    import transformers

    # The library would make one without a vocabulary, which gives all texts the same tokens.
    if not any(map(location.file, ("tokenizer.json", "spiece.model", "vocab.json"))):
        raise Refusal("has no tokenizer", "save that beside the model, with tokenizer.save_pretrained")
    return location.load(transformers.AutoTokenizer, trust_remote_code=False)


class TokenizingEncoder(TextEncoder):
    def __init__(self, network: Any, tokenizer: Any) -> None:
        self.network = network
        self._tokenizer = tokenizer
        self.checksum = checksum_of(network.state_dict().values())
        self.token_width = network.config.hidden_size

    def run(self, texts: list[str], tokens: int, layer: int) -> tuple[Any, dict[str, Tensor]]:
        batch = self._tokenizer(
            texts,
            padding="max_length" if self.needs_padding else "longest",
            truncation=True,
            max_length=tokens,
            return_tensors="pt",
        ).to(self.network.device)
        with self.rounding():
            output = self.network(
                batch.input_ids, attention_mask=batch.attention_mask, output_hidden_states=True
            )
        states = output.hidden_states
        if not -len(states) <= layer < len(states):
            raise Refusal(f"has no layer {layer}", f"choose from {-len(states)} to {len(states) - 1}")
        chosen = output.last_hidden_state if layer == -1 else states[layer]
        pad, rest = torch.nn.functional.pad, tokens - chosen.shape[1]
        return output, {"tokens": pad(chosen, (0, 0, 0, rest)), "mask": pad(batch.attention_mask, (0, rest))}


class T5(TokenizingEncoder):
    def __init__(self, location: Location) -> None:
        super().__init__(location.load_transformer("T5EncoderModel"), tokenizer_at(location))

    def encode(self, texts: list[str], tokens: int, layer: int) -> dict[str, Tensor]:
        return self.run(texts, tokens, layer)[1]


class Clap(TokenizingEncoder):
    def __init__(self, network: Any, tokenizer: Any) -> None:
        super().__init__(network, tokenizer)
        self.pooled_width = network.config.projection_dim

    def encode(self, texts: list[str], tokens: int, layer: int) -> dict[str, Tensor]:
        most = self.network.config.max_position_embeddings - 2
        if tokens > most:
            raise Refusal(f"takes {most} tokens at most, not {tokens}", "ask for fewer")
        output, results = self.run(texts, tokens, layer)
        return results | {"pooled": torch.nn.functional.normalize(output.text_embeds.float(), dim=-1)}


def clap_from_transformers(location: Location) -> Clap:
    return Clap(location.load_transformer("ClapTextModelWithProjection"), tokenizer_at(location))


def clap_from_laion(file: Path, folder: Location) -> Clap:
    """The text side of a checkpoint of laion_clap is RoBERTa and two linear layers."""
    import transformers

    tensors, _ = read_checkpoint(file)
    weights = {f"text_model.{name}": value for name, value in below(tensors, "text_branch.").items()}
    if (
        "text_model.embeddings.word_embeddings.weight" not in weights
        or "text_projection.2.bias" not in tensors
    ):
        raise Refusal(
            "holds no text encoder of LAION's CLAP", "name such a checkpoint, a folder or hf://OWNER/NAME"
        )
    for theirs, ours in (("0", "linear1"), ("2", "linear2")):
        for name, value in below(tensors, f"text_projection.{theirs}.").items():
            weights[f"text_projection.{ours}.{name}"] = value
    vocabulary, width = weights["text_model.embeddings.word_embeddings.weight"].shape
    library: Any = transformers
    config = library.ClapTextConfig(
        vocab_size=vocabulary,
        hidden_size=width,
        num_hidden_layers=sum(name.endswith("intermediate.dense.bias") for name in weights),
        num_attention_heads=max(1, width // 64),
        intermediate_size=len(weights["text_model.encoder.layer.0.intermediate.dense.bias"]),
        max_position_embeddings=len(weights["text_model.embeddings.position_embeddings.weight"]),
        projection_dim=len(tensors["text_projection.2.bias"]),
        layer_norm_eps=1e-5,
    )
    network = library.ClapTextModelWithProjection(config).eval()
    if missing := [name for name in network.load_state_dict(weights, strict=False)[0] if "_ids" not in name]:
        raise Refusal(f"lacks the tensor '{missing[0]}'", "name a checkpoint that was saved whole")
    return Clap(
        network, tokenizer_at(folder if folder.file("tokenizer.json") else Location.of(LAION_TOKENIZER))
    )
