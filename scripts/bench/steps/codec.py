"""The Descript Audio Codec, from its own package and in the order of its own training step."""

from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch

from steps.draws import Draws
from steps.recipe import OPTIMIZER, Batch, Recipe, Updater, from_tests

published = from_tests("published_dac")

RATE = 44_100
ITEMS, FRAMES = 2, 8192
# With half the widths and a quarter of the discriminators, both keep their shares of the full model's work.
SHAPE = {"encoder_dim": 32, "encoder_rates": [2, 4, 8, 8], "decoder_dim": 768, "decoder_rates": [8, 8, 4, 2]}
LATENT_DIM = 512
JUDGES = {"periods": [3], "fft_sizes": [1024]}
WINDOWS = [32, 64, 128, 256, 512, 1024, 2048]
BANDS = [5, 10, 20, 40, 80, 160, 320]
WEIGHTS = {"mel": 15, "feature": 2, "adversarial": 1, "commitment": 0.25, "codebook": 1}


def channels_last(_: torch.nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
    return inputs[0].contiguous(memory_format=torch.channels_last)


class Training(Recipe):
    size = f"DAC at half its widths, one period and one band discriminator, {ITEMS} crops of {FRAMES} samples"
    peer = (
        "descript-audio-codec, with one generator pass, the discriminators frozen in the generator's phase, "
        "and the band discriminator's channels last"
    )

    def __init__(self) -> None:
        dac = published.dac
        self.model = dac.DAC(**SHAPE, latent_dim=LATENT_DIM, quantizer_dropout=0, sample_rate=RATE)
        self.judges = dac.model.Discriminator(**JUDGES, sample_rate=RATE)
        for stack in self.judges.discriminators[-1].band_convs:
            stack[0].register_forward_pre_hook(channels_last)
        self.networks = {"discriminator": self.judges, "model": self.model}
        self.gan = dac.nn.loss.GANLoss(self.judges)
        self.mel = dac.nn.loss.MelSpectrogramLoss(
            BANDS, WINDOWS, mag_weight=0, pow=1, mel_fmin=[0] * len(BANDS), mel_fmax=[None] * len(BANDS)
        )

    def write_data(self, folder: Path, rng: np.random.Generator) -> dict[str, Any]:
        (folder / "songs").mkdir()
        for number in range(8):
            song = from_tests("codec_runs").noisy_tones(number, 10 * 48_000)
            soundfile.write(folder / "songs" / f"{number}.flac", song, 48_000)
        return {
            "data": {
                "source": str(folder / "songs"),
                "sample_rate": RATE,
                "channels": 1,
                "frames": FRAMES,
                "global_batch_size": ITEMS,
            },
            "model": SHAPE | {"latent_dim": LATENT_DIM, "bottleneck": "rvq", "quantizer_dropout": 0},
            "discriminator": JUDGES,
            "loss": WEIGHTS | {"mel_windows": WINDOWS, "mel_bands": BANDS},
            "optimizer.discriminator_lr": OPTIMIZER["lr"],
            "optimizer.discriminator_grad_clip": OPTIMIZER["grad_clip"],
            # The file has both networks, and each passes over the other's tensors.
            "train.init_strict": False,
        }

    def step(self, batch: Batch, draws: Draws, updaters: dict[str, Updater]) -> dict[str, float]:
        real = published.AudioSignal(batch["audio"], RATE)
        result = self.model(real.audio_data, RATE)
        fake = published.AudioSignal(result["audio"], RATE)
        figures = updaters["discriminator"](self.gan.discriminator_loss(fake, real))
        self.judges.requires_grad_(False)
        terms = {name: result[f"vq/{name}_loss"] for name in ("commitment", "codebook")}
        terms["mel"] = self.mel(fake, real)
        terms["adversarial"], terms["feature"] = self.gan.generator_loss(fake, real)
        figures |= updaters["model"](torch.stack([WEIGHTS[name] * terms[name] for name in terms]).sum())
        self.judges.requires_grad_(True)
        return figures
