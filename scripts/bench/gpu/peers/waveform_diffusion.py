"""The waveform transformer of the tests' oracle, with a loss in float32 that never waits for the GPU."""

import math
from typing import Any

import torch
from steps.draws import Draws
from steps.recipe import Batch, from_tests
from steps.waveform_diffusion import BETAS, adapted, fused_block
from torch import Tensor
from torch.nn import functional

from gpu.peers.model import Compile, Config, Inputs, Model, angles_of, cosines_and_sines


def step_tables() -> dict[str, Tensor]:
    signals = torch.cumprod(1 - BETAS, 0)
    befores = functional.pad(signals[:-1], (1, 0), value=1)
    variances = BETAS * (1 - befores) / (1 - signals)
    variances[0] = variances[1]
    return {
        "signal": signals.sqrt(),
        "deviation": (1 - signals).sqrt(),
        "log_beta": BETAS.log(),
        "log_variance": variances.log(),
        "of_clean": BETAS * befores.sqrt() / (1 - signals),
        "of_noisy": (1 - befores) * (1 - BETAS).sqrt() / (1 - signals),
    }


def diffusion_loss(output: Tensor, inputs: Inputs) -> Tensor:
    clean, noisy, (prediction, values) = inputs["clean"], inputs["noisy"], output.float().chunk(2, 1)
    estimate = (noisy - inputs["deviation"] * prediction.detach()) / inputs["signal"]
    log_variance = torch.lerp(inputs["log_variance"], inputs["log_beta"], (values + 1) / 2)
    gap, ratio = inputs["of_clean"] * (estimate - clean), inputs["log_variance"] - log_variance
    divergence = (ratio.exp() - ratio - 1 + gap.square() * (-log_variance).exp()) / 2

    def cdf(x: Tensor) -> Tensor:
        u = (x - inputs["of_clean"] * estimate - inputs["of_noisy"] * noisy) * (-log_variance / 2).exp()
        return torch.sigmoid(2 * math.sqrt(2 / math.pi) * (u + 0.044715 * u**3))

    upper, lower = cdf(clean + 1 / 255), cdf(clean - 1 / 255)
    mass = torch.where(clean < -0.999, upper, torch.where(clean > 0.999, 1 - lower, upper - lower))
    bound = torch.where(inputs["steps"].view(-1, 1, 1) == 0, -mass.clamp(min=1e-12).log(), divergence)
    return functional.mse_loss(prediction, inputs["noise"]) + bound.mean() / math.log(2)


class Peer(Model):
    def __init__(self, config: Config, compiled: Compile) -> None:
        model = config["model"]
        self.network = from_tests("waveform_reference").Network(model, learn_sigma=True)
        self.networks = {"model": self.network}
        angles = angles_of(torch.arange(model["length"] // model["patch_size"]), model["hidden_size"] // 2)
        self.positions = torch.cat([angles.sin(), angles.cos()], 1)
        self.run_block, self.diffusion_loss = compiled(fused_block), compiled(diffusion_loss)

    def inputs(self, batch: Batch, draws: Draws) -> Inputs:
        clean = batch["waveform"]
        steps, noise = (
            torch.tensor(draws.below("step", [len(BETAS)] * len(clean))),
            draws.normal("noise", clean.shape),
        )
        own = {name: table[steps].float().view(-1, 1, 1) for name, table in step_tables().items()}
        return own | {
            "clean": clean,
            "noise": noise,
            "steps": steps,
            "noisy": own["signal"] * clean + own["deviation"] * noise,
        }

    def loss(self, phase: str, inputs: Inputs) -> Any:
        network = self.network
        tokens = network.x_embedder(inputs["noisy"]).mT.contiguous() + self.positions
        condition = network.t_embedder(cosines_and_sines(angles_of(inputs["steps"], 128)))[:, None]
        for block in network.blocks:
            tokens = self.run_block(block, tokens, condition)
        patches = network.final_layer.linear(
            adapted(tokens, *network.final_layer.adaLN_modulation(condition).chunk(2, 2))
        )
        return self.diffusion_loss(patches.reshape(len(tokens), inputs["clean"].shape[2], -1).mT, inputs)
