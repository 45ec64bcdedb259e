"""The tests' codec and discriminators, with the spectra in float32."""

from typing import Any

import torch
from steps.draws import Draws
from steps.recipe import Batch, from_tests
from torch import Tensor
from torch.nn import functional

from gpu.peers.model import Compile, Config, Inputs, Model

reference = from_tests("codec_reference")


class Peer(Model):
    def __init__(self, config: Config, compiled: Compile) -> None:
        self.weights, self.latent_dim = config["loss"], config["model"]["vae_dim"]
        self.codec = reference.Codec(config["model"], config["data"]["channels"])
        self.judges = reference.Discriminator(config["discriminator"])
        self.networks = {"discriminator": self.judges, "model": self.codec}
        self.mel = reference.MelLoss(
            config["data"]["sample_rate"], self.weights["mel_windows"], self.weights["mel_bands"]
        )
        sizes = {*self.weights["mel_windows"], *config["discriminator"]["fft_sizes"]}
        windows = {size: torch.hann_window(size) for size in sizes}
        reference.stft = lambda x, size: torch.stft(
            x, size, size // 4, window=windows[size], return_complex=True
        )
        # Nearly all that can be fused is in Snake, and whole networks take longer to compile than a part has.
        snake = compiled(lambda x, alpha: x + torch.sin(alpha * x).square() / (alpha + 1e-9))
        reference.Snake.forward = lambda layer, x: snake(x, layer.alpha)
        # There is a version for each width, with and without gradients.
        torch._dynamo.config.recompile_limit = 64

    def inputs(self, batch: Batch, draws: Draws) -> Inputs:
        items, _, samples = batch["audio"].shape
        shape = (items, self.latent_dim, -(-samples // self.codec.hop))
        return {"audio": batch["audio"], "noise": draws.normal("latent", shape)}

    def loss(self, phase: str, inputs: Inputs) -> Any:
        real = inputs["audio"]
        mean, deviation = (part.float() for part in self.codec.encode(real))
        fake: Tensor = self.codec.decode(mean + deviation * inputs["noise"])[..., : real.shape[2]].float()
        if phase == "discriminator":
            logits = [maps[-1].float().chunk(2) for maps in self.judges(torch.cat([fake, real]))]
            return sum(on_fake.square().mean() + (1 - on_real).square().mean() for on_fake, on_real in logits)
        on_fake, on_real = self.judges(fake), self.judges(real)
        with torch.autocast(real.device.type, enabled=False):
            mel = self.mel(fake, real)
        terms = {
            "mel": mel,
            "waveform": functional.l1_loss(fake, real),
            "kl": (mean.square() + deviation.square() - 2 * deviation.log() - 1).sum(1).mean(),
            "feature": reference.feature_loss(on_fake, on_real),
            "adversarial": reference.adversarial_loss(on_fake),
        }
        return sum(self.weights[name] * term for name, term in terms.items())
