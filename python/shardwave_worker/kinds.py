"""What the three kinds of model have. Tensors come and go on the model's device."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

Tensor = torch.Tensor


class Model:
    network: Any
    checksum: str
    # The context in which an encoder computes.
    rounding: Callable[[], AbstractContextManager[Any]] = nullcontext

    def facts(self) -> dict[str, Any]:
        """The plain attributes."""
        values = {name: getattr(self, name) for name in dir(self) if not name.startswith("_")}
        return {name: value for name, value in values.items() if isinstance(value, int | str)}

    def move(self, device: torch.device) -> None:
        self.network.to(device)


class Codec(Model):
    sample_rate: int
    hop: int
    channels = 1
    # Either the first, or the other two.
    latent_dim = 0
    codebooks = 0
    codebook_size = 0
    has_encoder = True
    chunk_seconds = 10.0

    def encode(self, audio: Tensor) -> list[Tensor]:
        """From (batch, channels, samples) to codes, or to means and deviations, as (batch, width, frames)."""
        raise NotImplementedError

    def decode(self, values: Tensor) -> Tensor:
        raise NotImplementedError

    def in_whole_frames(self, audio: Tensor) -> Tensor:
        return torch.nn.functional.pad(audio, (0, -audio.shape[-1] % self.hop))


class TextEncoder(Model):
    token_width = 0
    pooled_width = 0
    # Otherwise the states of the padding may be left as zeros, which saves most of the work.
    needs_padding = True

    def encode(self, texts: list[str], tokens: int, layer: int) -> dict[str, Tensor]:
        """Gives `tokens` of (batch, tokens, width) with their `mask`, `pooled` of (batch, width), or all."""
        raise NotImplementedError


class FeatureModel(Model):
    sample_rate: int
    hop: int
    width: int
    layers = 0

    def encode(self, rows: list[Tensor], layer: int | None) -> list[Tensor]:
        """From (samples) to (frames, width)."""
        raise NotImplementedError
