"""The user's own models: python:MODULE:FUNCTION. docs/pretrained.md says what the function returns."""

import importlib
import operator
import os
import sys
from typing import Any

import torch
from torch import Tensor, nn

from .batches import by_length
from .kinds import Codec, FeatureModel, Model, TextEncoder
from .refusal import Refusal
from .weights import checksum_of

MANUAL = "see 'Your own model' in docs/pretrained.md"


def make(name: str) -> Any:
    module_name, _, function = name.removeprefix("python:").partition(":")
    if not module_name or not function:
        raise Refusal("names no function", "write it like python:MODULE:FUNCTION")
    sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise Refusal(
            f"names a module that {sys.executable} cannot find",
            "give its name without .py, and run the command in its folder or add that to PYTHONPATH",
        ) from error
    if not callable(getattr(module, function, None)):
        raise Refusal(f"names no function of {module.__file__}", "check the name")
    return getattr(module, function)()


class Own(Model):
    def __init__(self, name: str) -> None:
        self._own = make(name)
        parts = (
            [self._own] if isinstance(self._own, nn.Module) else getattr(self._own, "__dict__", {}).values()
        )
        self.network = nn.ModuleList(part for part in parts if isinstance(part, nn.Module)).eval()
        tensors = [*self.network.state_dict().values(), *(part for part in parts if isinstance(part, Tensor))]
        self.checksum = checksum_of(tensors, f"{'' if tensors else name}{getattr(self._own, 'version', '')}")

    def move(self, device: torch.device) -> None:
        getattr(self._own, "to", self.network.to)(device)

    def number(self, name: str, usual: int | None = None) -> int:
        try:
            value = operator.index(getattr(self._own, name, usual))  # type: ignore[arg-type]
        except TypeError:
            value = -1
        if value < 1 and value != usual:
            raise Refusal(f"gives a model whose `{name}` is no whole number above 0", MANUAL)
        return value

    def call(self, method: str, *arguments: Any) -> Any:
        if not hasattr(self._own, method):
            raise Refusal(f"gives a model without the method `{method}`", MANUAL)
        return getattr(self._own, method)(*arguments)


def shaped(value: Any, shape: tuple[int | str, ...], what: str) -> Tensor:
    """A length that is given as a word may be any."""
    tensor = torch.as_tensor(value)
    lengths = tuple(tensor.shape)
    if len(lengths) != len(shape) or any(
        n != m for n, m in zip(lengths, shape, strict=True) if isinstance(m, int)
    ):
        raise Refusal(f"gave {what} of {lengths}, not of ({', '.join(map(str, shape))})", MANUAL)
    return tensor


def check_hop(model: Codec | FeatureModel, samples: int, frames: int) -> None:
    """A wrong rate would shift every crop against the audio."""
    if abs(frames - samples / model.hop) > 4 + 0.02 * frames:
        raise Refusal(f"gave {frames} frames for {samples} samples, but its `hop` is {model.hop}", MANUAL)


class OwnCodec(Own, Codec):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.sample_rate, self.hop = self.number("sample_rate"), self.number("hop")
        self.channels = self.number("channels", 1)
        self.codebooks = self.number("codebooks", 0)
        if self.codebooks:
            self.codebook_size = self.number("codebook_size")
        else:
            self.latent_dim = self.number("latent_dim")
        self.has_encoder = hasattr(self._own, "encode")

    def encode(self, audio: Tensor) -> list[Tensor]:
        with self.rounding():
            result = self.call("encode", self.in_whole_frames(audio))
        shape = (len(audio), self.codebooks or self.latent_dim, "frames")
        parts = [
            shaped(part, shape, "values")
            for part in (result if isinstance(result, tuple | list) else [result])
        ]
        check_hop(self, audio.shape[-1], parts[0].shape[-1])
        if not self.codebooks:
            return [
                parts[0].float(),
                parts[1].float() if len(parts) > 1 else torch.zeros_like(parts[0].float()),
            ]
        if parts[0].is_floating_point() or parts[0].min() < 0 or parts[0].max() >= self.codebook_size:
            raise Refusal(f"gave codes that are not whole numbers from 0 to {self.codebook_size - 1}", MANUAL)
        return parts[:1]

    def decode(self, values: Tensor) -> Tensor:
        audio = shaped(self.call("decode", values), (len(values), self.channels, "samples"), "audio")
        check_hop(self, audio.shape[-1], values.shape[-1])
        return audio


class OwnTextEncoder(Own, TextEncoder):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.token_width, self.pooled_width = self.number("token_width", 0), self.number("pooled_width", 0)
        if not self.token_width and not self.pooled_width:
            raise Refusal("gives a model with neither `token_width` nor `pooled_width`", MANUAL)

    def encode(self, texts: list[str], tokens: int, layer: int) -> dict[str, Tensor]:
        if layer != -1:
            raise Refusal("has no layers to choose from", "choose in its own code")
        with self.rounding():
            given = self.call("encode_text", texts, tokens)
        shapes: dict[str, tuple[int, ...]] = {}
        if self.token_width:
            shapes |= {"tokens": (len(texts), tokens, self.token_width), "mask": (len(texts), tokens)}
        if self.pooled_width:
            shapes["pooled"] = (len(texts), self.pooled_width)
        given = {"mask": torch.ones(len(texts), tokens)} | (given if isinstance(given, dict) else {})
        if not given.keys() >= shapes.keys():
            raise Refusal(f"gave no dict with {sorted(shapes.keys() - given.keys())}", MANUAL)
        return {name: shaped(given[name], shape, f"`{name}`") for name, shape in shapes.items()}


class OwnFeatureModel(Own, FeatureModel):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.sample_rate, self.hop, self.width = map(self.number, ("sample_rate", "hop", "width"))

    def encode(self, rows: list[Tensor], layer: int | None) -> list[Tensor]:
        def run(audio: Tensor) -> list[Tensor]:
            with self.rounding():
                features = shaped(
                    self.call("features", audio), (len(audio), "frames", self.width), "features"
                )
            check_hop(self, audio.shape[-1], features.shape[1])
            return [features]

        return [features for (features,) in by_length(run, rows, 60 * self.sample_rate)]
