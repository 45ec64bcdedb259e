"""The waveform transformer and the diffusion loss of the tests' oracle."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from steps.draws import Draws
from steps.recipe import Batch, Recipe, Updater, from_tests

reference = from_tests("waveform_reference")

ITEMS, ROWS, CHANNELS, LENGTH = 2, 64, 3, 6000
WIDTH, PATCH, STEPS = 384, 10, 1000
MODEL = {
    "in_channels": CHANNELS,
    "length": LENGTH,
    "patch_size": PATCH,
    "hidden_size": WIDTH,
    "depth": 3,
    "num_heads": 6,
    "mlp_ratio": 4,
    "condition_slot_count": 0,
}
BETAS = torch.linspace(0.1 / STEPS, 20 / STEPS, STEPS, dtype=torch.float64)


def adapted(tokens: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, functional.layer_norm(tokens, tokens.shape[-1:], eps=1e-6), 1 + scale)


def fused_block(block: Any, x: Tensor, condition: Tensor) -> Tensor:
    shift1, scale1, gate1, shift2, scale2, gate2 = block.adaLN_modulation(condition).chunk(6, -1)
    heads = block.attn.qkv(adapted(x, shift1, scale1)).unflatten(2, (3 * block.heads, -1)).transpose(1, 2)
    heard = functional.scaled_dot_product_attention(*heads.chunk(3, 1)).transpose(1, 2).flatten(2)
    x = torch.addcmul(x, gate1, block.attn.proj(heard))
    return torch.addcmul(x, gate2, block.mlp(adapted(x, shift2, scale2)))


class Training(Recipe):
    size = f"{MODEL['depth']} blocks of width {WIDTH}, {ITEMS} rows of ({CHANNELS}, {LENGTH})"
    peer = "the tests' modules, with fused attention and stored positions"
    ema_decay = 0.9999

    def __init__(self) -> None:
        waves = reference.waves
        places = waves(torch.arange(LENGTH // PATCH), WIDTH // 2)
        reference.waves = lambda values, count: places if count == WIDTH // 2 else waves(values, count)
        reference.adapted, reference.Block.forward = adapted, fused_block
        self.network = reference.Network(MODEL, learn_sigma=True)
        self.network.x_embedder.register_forward_hook(lambda _, __, patches: patches.mT.contiguous().mT)
        self.networks = {"model": self.network}

    def write_data(self, folder: Path, rng: np.random.Generator) -> dict[str, Any]:
        rows = 0.3 * rng.standard_normal((ROWS, CHANNELS, LENGTH), np.float32)
        source = from_tests("waveform_runs").write_waveforms(folder / "waveforms.h5", rows)
        return {"data": {"source": str(source), "global_batch_size": ITEMS}, "model": MODEL}

    def step(self, batch: Batch, draws: Draws, updaters: dict[str, Updater]) -> dict[str, float]:
        clean, steps = batch["waveform"], torch.tensor(draws.below("step", [STEPS] * ITEMS))
        noise = draws.normal("noise", clean.shape)
        terms = reference.loss_terms(lambda x: self.network(x, steps, None), clean, steps, noise, BETAS, {})
        return updaters["model"](terms["loss"])
