"""The diffusion transformer of stable-audio-tools, conditioned as in configs/latent-diffusion.yaml."""

import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from steps.draws import Draws
from steps.recipe import Batch, Recipe, Updater, from_tests

reference = from_tests("latent_reference")

ITEMS, FRAMES, CHANNELS = 4, 160, 64
ROWS, ROW_FRAMES, RATE = 64, 640, 20
VOCABULARY, COND_DIM = 1024, 256
DROPOUT = 0.1
NETWORK = {
    "io_channels": CHANNELS,
    "embed_dim": 512,
    "depth": 3,
    "num_heads": 8,
    "project_cond_tokens": False,
}
TIMING = ["seconds_start", "seconds_total"]
ROUTES = {"input_concat_ids": ["semantic"], "cross_attention_cond_ids": TIMING, "global_cond_ids": TIMING}


def published_config() -> dict[str, Any]:
    conditioners = [
        {"id": "semantic", "type": "semantic", "config": {"vocab_size": VOCABULARY, "n_codebooks": 1}},
        *({"id": name, "type": "number", "config": {"min_val": 0, "max_val": 512}} for name in TIMING),
    ]
    widths = {"cond_token_dim": COND_DIM, "global_cond_dim": 2 * COND_DIM, "input_concat_dim": COND_DIM}
    network = NETWORK | widths | {"transformer_type": "continuous_transformer"}
    model = {
        "io_channels": CHANNELS,
        "pretransform": None,
        "conditioning": {"cond_dim": COND_DIM, "configs": conditioners},
        "diffusion": {"type": "dit", "config": network, **ROUTES},
    }
    return {"model_type": "diffusion_cond", "sample_rate": RATE, "model": model}


class Training(Recipe):
    size = f"{NETWORK['depth']} blocks of width {NETWORK['embed_dim']}, {ITEMS} crops of {FRAMES} frames"
    peer = "stable-audio-tools, without its recomputing of blocks, and with fused attention"
    ema_decay = 0.9999

    def __init__(self) -> None:
        self.model = reference.disturbed(published_config())
        self.networks = {"model": self.model}
        transformer: Any = sys.modules["stable_audio_tools.models.transformer"]
        transformer.checkpoint = lambda block, *arguments, **options: block(*arguments, **options)
        for module in self.model.modules():
            if isinstance(module, transformer.Attention):
                module.use_pt_flash = True

    def write_data(self, folder: Path, rng: np.random.Generator) -> dict[str, Any]:
        rows = {
            "vae": rng.standard_normal((ROWS, ROW_FRAMES, CHANNELS), np.float32),
            "semantic": rng.integers(VOCABULARY, size=(ROWS, ROW_FRAMES, 1), dtype=np.uint16),
            "metas": [{"number": row} for row in range(ROWS)],
        }
        source = from_tests("latent_runs").memmaps(folder / "latents", rows)
        conditioners: dict[str, object] = {name: {"type": "number", "max_val": 512} for name in TIMING}
        conditioners["semantic"] = {"type": "tokens", "vocabulary": VOCABULARY}
        return {
            "data": {"source": str(source), "frames": FRAMES, "global_batch_size": ITEMS},
            "model": NETWORK
            | ROUTES
            | {"frame_rate": RATE, "cond_dim": COND_DIM, "conditioners": conditioners},
            "loss": {"cfg_dropout_prob": DROPOUT},
        }

    def step(self, batch: Batch, draws: Draws, updaters: dict[str, Updater]) -> dict[str, float]:
        latents = batch["vae"]
        times = (draws.places("stratum", ITEMS) + draws.uniform("time", [ITEMS])) / ITEMS
        angles = times.view(-1, 1, 1) * math.pi / 2
        noise = draws.normal("noise", latents.shape)
        dropped = draws.uniform("drop context", [ITEMS, 1, 1]) < DROPOUT
        tokens = batch["semantic"].long().view(ITEMS, FRAMES, 1).masked_fill(dropped, VOCABULARY)
        metas = [
            {"semantic": own, "seconds_start": start // RATE, "seconds_total": ROW_FRAMES // RATE}
            for own, start in zip(tokens, batch["start_frame"].tolist(), strict=True)
        ]
        conditions = self.model.conditioner(metas, "cpu")
        conditions["semantic"] = (conditions["semantic"][0].mT, None)
        inputs = self.model.get_conditioning_inputs(conditions)
        inputs["cross_attn_cond"] = inputs["cross_attn_cond"].masked_fill(dropped, 0)
        prediction = self.model.model((angles.cos() * latents + angles.sin() * noise).mT, times, **inputs).mT
        target = angles.cos() * noise - angles.sin() * latents
        return updaters["model"](torch.nn.functional.mse_loss(prediction, target))
