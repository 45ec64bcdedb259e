"""The diffusion transformer, conditioned as in configs/latent-diffusion.yaml."""

import math
from typing import Any

import torch
from steps.draws import Draws
from steps.recipe import Batch
from torch import Tensor, nn
from torch.nn import functional

from gpu.peers.model import Compile, Config, Inputs, Model, angles_of, attention, cosines_and_sines
from gpu.workloads import LATENT_FRAMES

TIMING = ["seconds_start", "seconds_total"]


def named(**parts: nn.Module) -> Any:
    return nn.ModuleDict(parts)


def holding(**tensors: Tensor) -> Any:
    return nn.ParameterDict(tensors)


def plain(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


def mlp(inputs: int, width: int, bias: bool = False) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width, bias), nn.SiLU(), nn.Linear(width, width, bias))


def new_block(width: int, context: int) -> Any:
    return named(
        **{name: holding(gamma=torch.ones(width)) for name in ("pre_norm", "cross_attend_norm", "ff_norm")},
        self_attn=named(to_qkv=plain(width, 3 * width), to_out=plain(width, width)),
        cross_attn=named(
            to_q=plain(width, width), to_kv=plain(context, 2 * context), to_out=plain(width, width)
        ),
        ff=named(
            ff=nn.ModuleList(
                [named(proj=nn.Linear(width, 8 * width)), nn.Identity(), nn.Linear(4 * width, width)]
            )
        ),
    )


def run_block(block: Any, x: Tensor, context: Tensor, cos: Tensor, sin: Tensor, size: int) -> Any:
    def normed(norm: Any, tokens: Tensor) -> Tensor:
        return functional.layer_norm(tokens, tokens.shape[2:], norm.gamma)

    def heads(tokens: Tensor) -> Tensor:
        return torch.unflatten(tokens, 2, (-1, size)).transpose(1, 2)

    def turned(own: Tensor) -> Tensor:
        half = cos.shape[1]
        a, b, rest = own[..., :half], own[..., half : 2 * half], own[..., 2 * half :]
        return torch.cat([(a * cos - b * sin).to(own.dtype), (b * cos + a * sin).to(own.dtype), rest], 3)

    q, k, v = heads(block.self_attn.to_qkv(normed(block.pre_norm, x))).chunk(3, 1)
    x = x + block.self_attn.to_out(attention(turned(q), turned(k), v))
    q = heads(block.cross_attn.to_q(normed(block.cross_attend_norm, x)))
    k, v = (
        own.repeat_interleave(q.shape[1] // own.shape[1], 1)
        for own in heads(block.cross_attn.to_kv(context)).chunk(2, 1)
    )
    x = x + block.cross_attn.to_out(attention(q, k, v))
    values, gates = block.ff.ff[0].proj(normed(block.ff_norm, x)).chunk(2, 2)
    return x + block.ff.ff[2](values * functional.silu(gates))


class Peer(Model):
    def __init__(self, config: Config, compiled: Compile) -> None:
        self.config, model = config, config["model"]
        width, context, channels = model["embed_dim"], model["cond_dim"], model["io_channels"]
        self.vocabulary = model["conditioners"]["semantic"]["vocabulary"]
        self.embedders = named(
            semantic=named(embeddings=nn.ModuleList([nn.Embedding(self.vocabulary + 1, context)])),
            **{
                name: named(
                    embedder=named(
                        embedding=nn.ModuleList([holding(weights=torch.randn(128)), nn.Linear(257, context)])
                    )
                )
                for name in TIMING
            },
        )
        self.dit = named(
            timestep_features=holding(weight=torch.randn(128, 1)),
            to_timestep_embed=mlp(256, width, bias=True),
            to_cond_embed=mlp(context, context),
            to_global_embed=mlp(2 * context, width),
            preprocess_conv=nn.Conv1d(channels + context, channels + context, 1, bias=False),
            transformer=named(
                project_in=plain(channels + context, width),
                layers=nn.ModuleList(new_block(width, context) for _ in range(model["depth"])),
                project_out=plain(width, channels),
            ),
            postprocess_conv=nn.Conv1d(channels, channels, 1, bias=False),
        )
        self.networks = {
            "model": named(conditioner=named(conditioners=self.embedders), model=named(model=self.dit))
        }
        self.head_size = width // model["num_heads"]
        angles = angles_of(torch.arange(config["data"]["frames"] + 1), max(self.head_size // 2, 32) // 2)
        self.rotary = angles.cos(), angles.sin()
        self.run_block = compiled(run_block)

    def inputs(self, batch: Batch, draws: Draws) -> Inputs:
        latents, rate = batch["vae"], self.config["model"]["frame_rate"]
        items, frames, _ = latents.shape
        dropped = draws.uniform("drop context", [items, 1]) < self.config["loss"]["cfg_dropout_prob"]
        return {
            "latents": latents,
            "times": (draws.places("stratum", items) + draws.uniform("time", [items])) / items,
            "noise": draws.normal("noise", latents.shape),
            "dropped": dropped,
            "tokens": batch["semantic"].long().view(items, frames).masked_fill(dropped, self.vocabulary),
            "seconds_start": (batch["start_frame"].double() / rate).floor().float(),
            "seconds_total": torch.full([items], float(math.ceil(LATENT_FRAMES / rate))),
        }

    def number(self, name: str, values: Tensor) -> Any:
        frequencies, projection = self.embedders[name].embedder.embedding
        share = values.view(-1, 1, 1) / self.config["model"]["conditioners"][name]["max_val"]
        angles = 2 * math.pi * share * frequencies.weights
        return projection(torch.cat([share, angles.sin(), angles.cos()], 2))

    def loss(self, phase: str, inputs: Inputs) -> Tensor:
        dit, latents, noise, times = self.dit, inputs["latents"], inputs["noise"], inputs["times"]
        angles = times.view(-1, 1, 1) * math.pi / 2
        timing = torch.cat([self.number(name, inputs[name]) for name in TIMING], 1)
        context = dit.to_cond_embed(timing.masked_fill(inputs["dropped"][..., None], 0))
        features = cosines_and_sines(2 * math.pi * times[:, None] * dit.timestep_features.weight.T)
        overall = dit.to_timestep_embed(features) + dit.to_global_embed(timing.flatten(1))
        tokens = self.embedders.semantic.embeddings[0](inputs["tokens"])
        x = torch.cat([angles.cos() * latents + angles.sin() * noise, tokens], 2)
        x = dit.transformer.project_in(x + functional.linear(x, dit.preprocess_conv.weight[..., 0]))
        x = torch.cat([overall[:, None], x], 1)
        for block in dit.transformer.layers:
            x = self.run_block(block, x, context, *self.rotary, self.head_size)
        y = dit.transformer.project_out(x[:, 1:])
        y = y + functional.linear(y, dit.postprocess_conv.weight[..., 0])
        return functional.mse_loss(y.float(), angles.cos() * noise - angles.sin() * latents)
