"""From a model's name to the class that runs it. Only classes of this package are ever chosen."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import feature_models, hub_codecs, oobleck, own_models, text_encoders
from .kinds import Model
from .location import Location
from .refusal import Refusal

# By role, and by the type that a config.json gives.
OPENERS: dict[str, dict[str, Callable[[Location], Model]]] = {
    "codec": {
        "mimi": hub_codecs.Mimi,
        "encodec": hub_codecs.Encodec,
        "dac": hub_codecs.Dac,
        "AutoencoderOobleck": oobleck.from_diffusers,
    },
    "text encoder": {
        "t5": text_encoders.T5,
        "clap": text_encoders.clap_from_transformers,
        "clap_text_model": text_encoders.clap_from_transformers,
    },
    "feature model": {
        "wav2vec2": feature_models.Wav2Vec2,
        "hubert": lambda location: feature_models.Wav2Vec2(location, "HubertModel"),
        "whisper": feature_models.Whisper,
    },
}
OWN: dict[str, Callable[[str], Model]] = {
    "codec": own_models.OwnCodec,
    "text encoder": own_models.OwnTextEncoder,
    "feature model": own_models.OwnFeatureModel,
}
WEIGHTS_SUFFIXES = (".ckpt", ".safetensors", ".pt", ".pth")


def open_file(location: Location, role: str, config: str) -> Model:
    file = location.fetch(location.path)
    folder = location.at(location.path.parent)
    if file is None:
        raise Refusal("does not exist, or offline is not in the cache", "check the name")
    if role == "text encoder":
        return text_encoders.clap_from_laion(file, folder)
    if role != "codec":
        raise Refusal("is a file", "name the folder that save_pretrained wrote, or hf://OWNER/NAME")
    beside = folder.file(f"{location.path.stem}.json") or folder.file("model_config.json")
    return oobleck.from_stable_audio_tools(file, str(beside or config))


def open_folder(location: Location, role: str) -> tuple[Model, Location]:
    config: dict[str, Any] | None = location.json("config.json")
    if config is None and role == "codec":
        if location.file("vae/config.json"):  # A pipeline of diffusers.
            return open_folder(location.at(location.path / "vae"), role)
        for name in ("model.safetensors", "model.ckpt") if location.file("model_config.json") else ():
            if location.file(name):
                return open_file(location.at(location.path / name), role, ""), location
    if config is None:
        if not location.repo and not Path(location.path).exists():
            raise Refusal("does not exist", "check the path, or write hf://OWNER/NAME for a model on the hub")
        if location.repo:
            raise Refusal(
                "has no config.json on the hub, or offline in the cache", "check the name and HF_HUB_OFFLINE"
            )
        raise Refusal("has no config.json", "name a folder that save_pretrained wrote, or hf://OWNER/NAME")
    kind = str(config.get("model_type") or config.get("_class_name"))
    if kind not in OPENERS[role]:
        raise Refusal(
            f"is a model of the type '{kind}', which is no {role} that is known here",
            f"use one of {', '.join(OPENERS[role])}, or run it as python:MODULE:FUNCTION",
        )
    return OPENERS[role][kind](location), location


def open_model(name: str, role: str, config: str) -> tuple[Model, str]:
    """With the name by which just these weights can be found again."""
    if name.startswith("python:"):
        return OWN[role](name), name
    location = Location.of(name)
    if location.path.suffix in WEIGHTS_SUFFIXES if location.repo else Path(location.path).is_file():
        return open_file(location, role, config), str(location)
    model, location = open_folder(location, role)
    return model, str(location)
