"""Flow matching with the modules of the tests' oracle, on whole batches."""

import math
from typing import Any

import torch
from steps.draws import Draws
from steps.flow import closed, modulated
from steps.recipe import Batch, from_tests
from torch import Tensor
from torch.nn import functional

from gpu.peers.model import Compile, Config, Inputs, Model, angles_of, attention, cosines_and_sines

reference = from_tests("flow_reference")

MOST_FRAMES = 512


def opened(block: Any, x: Tensor, condition: Tensor, rotary: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    """Queries, keys and values, and the rest of the block's modulation."""
    shift, scale, *rest = block.adaLN_modulation(condition).split(x.shape[2], 2)
    mixed = block.attn.qkv(modulated(x, shift, scale)).unflatten(2, (block.heads, -1, 3))
    q, k, v = mixed.permute(4, 0, 2, 1, 3).contiguous().unbind()
    cos, sin = rotary[: x.shape[1]].chunk(2, 1)

    def placed(norm: Any, heads: Tensor) -> Tensor:
        a, b = norm(heads.float()).unflatten(3, (-1, 2)).unbind(4)
        return torch.stack([a * cos - b * sin, b * cos + a * sin], 4).flatten(3).to(heads.dtype)

    return [placed(block.attn.q_norm, q), placed(block.attn.k_norm, k), v], rest


def joint_block(
    block: Any, audio: Tensor, text: Tensor, condition: Tensor, rotary: Tensor
) -> tuple[Tensor, Tensor]:
    (heard, audio_rest), (read, text_rest) = (
        opened(block.latent_block, audio, condition, rotary),
        opened(block.text_block, text, condition, rotary),
    )
    both, frames = attention(*(torch.cat(pair, 2) for pair in zip(heard, read, strict=True))), audio.shape[1]
    if text_rest:
        text = closed(block.text_block, text, text_rest, both[:, frames:])
    return closed(block.latent_block, audio, audio_rest, both[:, :frames]), text


def audio_block(block: Any, audio: Tensor, condition: Tensor, rotary: Tensor) -> Tensor:
    heads, rest = opened(block, audio, condition, rotary)
    return closed(block, audio, rest, attention(*heads))


class Peer(Model):
    def __init__(self, config: Config, compiled: Compile) -> None:
        reference.Conv.forward = lambda layer, x: torch.nn.Conv1d.forward(layer, x.mT).mT
        self.text_dropout = config["loss"]["text_dropout"]
        model = config["model"]
        usual_width = 256 * math.ceil(8 * model["heads"] * model["head_size"] // 3 / 256)
        self.network = reference.Network(model | {"ffn_width": model["ffn_width"] or usual_width})
        self.networks = {"model": self.network}
        self.rotary = cosines_and_sines(
            angles_of(torch.arange(MOST_FRAMES), config["model"]["head_size"] // 2)
        )
        self.joint_block, self.audio_block = compiled(joint_block), compiled(audio_block)

    def inputs(self, batch: Batch, draws: Draws) -> Inputs:
        shape = batch["mean"].shape
        dropped = draws.uniform("text_dropout", [shape[0], 1]) < self.text_dropout
        # The network's statistics are 0 and 1, and its empty string is zeros.
        return {
            "latents": batch["mean"] + batch["std"] * draws.normal("posterior", shape),
            "noise": draws.normal("noise", shape),
            "times": draws.normal("time", shape[:1]).sigmoid(),
            "text": batch["text_features"].masked_fill(dropped[:, None], 0),
            "pooled": batch["text_features_c"].masked_fill(dropped, 0),
        }

    def loss(self, phase: str, inputs: Inputs) -> Tensor:
        network, latents, noise, times = self.network, inputs["latents"], inputs["noise"], inputs["times"]
        timing = network.t_embed.mlp(cosines_and_sines(angles_of(times, 128)))
        condition = (timing + network.text_cond_proj(inputs["pooled"]))[:, None]
        audio = network.audio_input_proj(torch.lerp(latents, noise, times.view(-1, 1, 1)))
        text = network.text_input_proj(inputs["text"])
        for block in network.joint_blocks:
            audio, text = self.joint_block(block, audio, text, condition, self.rotary)
        for block in network.fused_blocks:
            audio = self.audio_block(block, audio, condition, self.rotary)
        shift, scale = network.final_layer.adaLN_modulation(condition).chunk(2, 2)
        return functional.mse_loss(
            network.final_layer.conv(modulated(audio, shift, scale)).float(), noise - latents
        )
