"""Flow matching with the modules of the tests' oracle, which takes single clips, on whole batches."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from steps.draws import Draws
from steps.recipe import Batch, Recipe, Updater, from_tests

reference = from_tests("flow_reference")

ITEMS, FRAMES, ROWS = 2, 312, 32
HEADS, HEAD_SIZE, CHANNELS = 4, 64, 20
TOKENS, TEXT_DIM, POOLED_DIM = 77, 1024, 512
DROPOUT = 0.1
MODEL = {
    "objective": "flow_matching",
    "latent_dim": CHANNELS,
    "heads": HEADS,
    "head_size": HEAD_SIZE,
    "ffn_width": 768,
    "joint_blocks": 2,
    "audio_blocks": 2,
    "text_tokens": TOKENS,
    "text_dim": TEXT_DIM,
    "pooled_text_dim": POOLED_DIM,
}
TIME_RATES = 10000 ** (-torch.arange(128) / 128)
TURNS = torch.exp(
    1j * torch.outer(torch.arange(FRAMES), 10000 ** (-torch.arange(0, HEAD_SIZE, 2) / HEAD_SIZE))
)


def modulated(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, functional.layer_norm(x, x.shape[-1:]), 1 + scale)


def rotated(heads: Tensor) -> Tensor:
    pairs = torch.view_as_complex(heads.view(*heads.shape[:3], -1, 2))
    return torch.view_as_real(pairs * TURNS[: heads.shape[2]]).flatten(3)


def opened(block: Any, x: Tensor, condition: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    """Queries, keys and values, and the rest of the block's modulation."""
    shift, scale, *rest = block.adaLN_modulation(condition).split(x.shape[2], 2)
    mixed = block.attn.qkv(modulated(x, shift, scale)).unflatten(2, (HEADS, -1, 3))
    q, k, v = mixed.permute(4, 0, 2, 1, 3).contiguous()
    return [rotated(block.attn.q_norm(q)), rotated(block.attn.k_norm(k)), v], rest


def attended(heads: list[Tensor]) -> Tensor:
    return functional.scaled_dot_product_attention(heads[0], heads[1], heads[2]).transpose(1, 2).flatten(2)


def closed(block: Any, x: Tensor, modulation: list[Tensor], heard: Tensor) -> Tensor:
    first_gate, shift, scale, second_gate = modulation
    x = torch.addcmul(x, first_gate, block.linear1(heard))
    return torch.addcmul(x, second_gate, block.ffn(modulated(x, shift, scale)))


def velocity(network: Any, z: Tensor, times: Tensor, text: Tensor, pooled: Tensor) -> Any:
    angles = times[:, None] * TIME_RATES
    timing = network.t_embed.mlp(torch.cat([angles.cos(), angles.sin()], 1))
    condition = (timing + network.text_cond_proj(pooled))[:, None]
    audio, text = network.audio_input_proj(z), network.text_input_proj(text)
    for block in network.joint_blocks:
        audio_heads, audio_rest = opened(block.latent_block, audio, condition)
        text_heads, text_rest = opened(block.text_block, text, condition)
        joined = [torch.cat(pair, 2) for pair in zip(audio_heads, text_heads, strict=True)]
        heard, read = torch.split(attended(joined), [FRAMES, TOKENS], 1)
        audio = closed(block.latent_block, audio, audio_rest, heard)
        if text_rest:
            text = closed(block.text_block, text, text_rest, read)
    for block in network.fused_blocks:
        heads, rest = opened(block, audio, condition)
        audio = closed(block, audio, rest, attended(heads))
    last = network.final_layer
    return last.conv(modulated(audio, *last.adaLN_modulation(condition).chunk(2, 2)))


class Training(Recipe):
    size = f"2 joint and 2 audio blocks of width {HEADS * HEAD_SIZE}, {ITEMS} clips of {FRAMES} frames"
    peer = "the tests' modules on whole batches, with fused attention and a stored rotary table"
    ema_decay = 0.9999

    def __init__(self) -> None:
        reference.Conv.forward = lambda layer, x: torch.nn.Conv1d.forward(layer, x.mT).mT
        self.network = reference.Network(MODEL)
        self.networks = {"model": self.network}

    def write_data(self, folder: Path, rng: np.random.Generator) -> dict[str, Any]:
        rows = [
            {
                "mean": rng.standard_normal((FRAMES, CHANNELS), np.float32),
                "std": rng.random((FRAMES, CHANNELS), np.float32),
                "text_features": rng.standard_normal((TOKENS, TEXT_DIM), np.float32),
                "text_features_c": rng.standard_normal(POOLED_DIM, np.float32),
                "text": "rain",
            }
            for _ in range(ROWS)
        ]
        table, _ = from_tests("flow_runs").write_npz(folder / "clips", rows)
        columns = {
            name: {"storage": "files", "pattern": f"npz/{{row}}.npz#{name}"}
            for name in rows[0]
            if name != "text"
        }
        splits = {"train": {"metas": table.name, "columns": columns}}
        source = table.with_name("dataset.json")
        source.write_text(json.dumps({"format": "shardwave-dataset", "version": 1, "splits": splits}))
        return {
            "data": {"source": str(source), "global_batch_size": ITEMS},
            "model": MODEL,
            "loss": {"text_dropout": DROPOUT},
        }

    def step(self, batch: Batch, draws: Draws, updaters: dict[str, Updater]) -> dict[str, float]:
        network, shape = self.network, batch["mean"].shape
        latents = batch["mean"] + batch["std"] * draws.normal("posterior", shape)
        latents = (latents - network.latent_mean) / network.latent_std
        noise, times = draws.normal("noise", shape), draws.normal("time", [ITEMS]).sigmoid()
        dropped = draws.uniform("text_dropout", [ITEMS, 1]) < DROPOUT
        text = torch.where(dropped[:, None], network.empty_string_feat, batch["text_features"])
        pooled = torch.where(dropped, network.empty_string_feat_c, batch["text_features_c"])
        prediction = velocity(network, torch.lerp(latents, noise, times.view(-1, 1, 1)), times, text, pooled)
        return updaters["model"](functional.mse_loss(prediction, noise - latents))
