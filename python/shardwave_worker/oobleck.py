"""Stable Audio's autoencoder, on the layers of diffusers."""

import json
import math
import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from .chunks import chunk_convolutions
from .kinds import Codec
from .location import Location, read_json
from .refusal import Refusal
from .weights import below, checksum_of, read_checkpoint

FIRST_LAYER = re.compile(r"(.*)decoder\.layers\.0\.bias")
# The defaults of stable-audio-tools.
USUAL = {"channels": 128, "latent_dim": 32, "c_mults": [1, 2, 4, 8], "strides": [2, 4, 8, 8]}


class Oobleck(Codec):
    def __init__(self, encoder: Any, decoder: Any, sample_rate: int, checksum: str, tanhs: int = 0) -> None:
        self.network = nn.ModuleDict({"encoder": encoder, "decoder": decoder}).eval()
        self.checksum = checksum
        self.sample_rate = sample_rate
        self.channels = encoder.conv1.in_channels
        self.latent_dim = decoder.conv1.in_channels
        self.hop = math.prod(block.conv1.stride[0] for block in encoder.block)
        self._tanhs = tanhs
        chunk_convolutions(encoder, self)
        chunk_convolutions(decoder, self)

    def encode(self, audio: Tensor) -> list[Tensor]:
        with self.rounding():
            mean, scale = self.network.encoder(self.in_whole_frames(audio)).float().chunk(2, 1)
        return [mean, nn.functional.softplus(scale) + 1e-4]

    def decode(self, values: Tensor) -> Tensor:
        audio: Tensor = self.network.decoder(values)
        for _ in range(self._tanhs):
            audio = audio.tanh()
        return audio


def from_diffusers(location: Location) -> Oobleck:
    import diffusers

    diffusers.utils.logging.set_verbosity_error()
    network = location.load_network(diffusers.AutoencoderOobleck, low_cpu_mem_usage=False)
    checksum = checksum_of(network.state_dict().values())
    return Oobleck(network.encoder, network.decoder, network.config.sampling_rate, checksum)


def autoencoder_in(document: dict[str, Any]) -> dict[str, Any]:
    """Of the config of an autoencoder, or of a model that has one."""
    model = document.get("model", {})
    config: dict[str, Any] = model if "encoder" in model else model.get("pretransform", {}).get("config", {})
    parts = [config.get(part, {}).get("type") for part in ("encoder", "decoder", "bottleneck")]
    options = config.get("encoder", {}).get("config", {}) | config.get("decoder", {}).get("config", {})
    lacking = [key for key in ("antialias_activation", "use_nearest_upsample") if options.get(key)]
    if parts != ["oobleck", "oobleck", "vae"] or lacking or "pretransform" in config:
        found = (
            lacking[0] if lacking else "a pretransform" if "pretransform" in config else f"the parts {parts}"
        )
        raise Refusal(
            f"has a config with {found}, and only the plain Oobleck VAE is built",
            "run it through stable-audio-tools, as python:MODULE:FUNCTION",
        )
    return config


def without_snakes(stack: nn.Module) -> None:
    for parent in list(stack.modules()):
        for name, _ in list(parent.named_children()):
            if name.startswith("snake"):
                setattr(parent, name, nn.ELU())


def fill(stack: nn.Module, tensors: dict[str, Tensor], part: str) -> None:
    """Both libraries have the same layers in the same order, under other names."""
    stored: dict[tuple[int, ...], dict[str, Tensor]] = {}
    for name, tensor in tensors.items():
        plain = name.replace("parametrizations.weight.original0", "weight_g")
        owner, _, kind = plain.replace("parametrizations.weight.original1", "weight_v").rpartition(".")
        stored.setdefault(tuple(map(int, re.findall(r"\d+", owner))), {})[kind] = tensor.float()
    layers = [layer for layer in stack.modules() if list(layer.parameters(recurse=False))]
    misfit = Refusal(
        f"has another {part} than its config describes", "name the config that it was trained with"
    )
    if len(layers) != len(stored):
        raise misfit
    for layer, (_, given) in zip(layers, sorted(stored.items()), strict=True):
        if hasattr(layer, "weight_g"):
            nn.utils.remove_weight_norm(layer)
        if "weight_v" in given:
            given["weight"] = torch._weight_norm(given.pop("weight_v"), given.pop("weight_g"))
        own = dict(layer.named_parameters())
        if {name: value.squeeze().shape for name, value in own.items()} != {
            name: value.squeeze().shape for name, value in given.items()
        }:
            raise misfit
        for name, value in own.items():
            value.data = given[name].reshape(value.shape)


def config_in(given: str) -> dict[str, Any]:
    if given.startswith("{"):
        return json.loads(given)  # type: ignore[no-any-return]
    return read_json(Path(given)) if Path(given).is_file() else {}


def from_stable_audio_tools(file: Path, config_given: str) -> Oobleck:
    """`config_given` is a model JSON, or its path."""
    from diffusers.models.autoencoders import autoencoder_oobleck as layers

    tensors, whole = read_checkpoint(file)
    prefixes = [
        found[1] for found in map(FIRST_LAYER.fullmatch, tensors) if found and "teacher" not in found[1]
    ]
    if not prefixes:
        raise Refusal("holds no Oobleck autoencoder", "name a checkpoint or an export of stable-audio-tools")
    # Its exports have the EMA too.
    tensors = below(tensors, max(prefixes, key=lambda prefix: "_ema." in prefix))
    document = whole.get("model_config") or config_in(config_given)
    if not document:
        raise Refusal(
            "is an Oobleck autoencoder without its config, which has the sample rate",
            f"copy its model JSON beside it, as {file.stem}.json or model_config.json",
        )
    config = autoencoder_in(document)
    down, up = (USUAL | config[part].get("config", {}) for part in ("encoder", "decoder"))
    build: Any = layers
    encoder = build.OobleckEncoder(
        down["channels"], down.get("in_channels", 2), down["strides"], down["c_mults"]
    )
    encoder.conv2 = nn.Conv1d(encoder.conv2.in_channels, down["latent_dim"], 3, padding=1)
    decoder = build.OobleckDecoder(
        up["channels"], up["latent_dim"], up.get("out_channels", 2), up["strides"][::-1], up["c_mults"]
    )
    weights: list[Tensor] = []
    for part, stack, options in (("encoder", encoder, down), ("decoder", decoder, up)):
        if not options.get("use_snake"):
            without_snakes(stack)
        fill(stack, below(tensors, f"{part}."), part)
        weights += below(tensors, f"{part}.").values()
    tanhs = up.get("final_tanh", True) + config["decoder"].get("soft_clip", False)
    return Oobleck(encoder, decoder, document["sample_rate"], checksum_of(weights, "tanh" * tanhs), tanhs)
