"""The calls that the programs make on pretrained models. Arrays run in time along their first axis, but audio
is (channels, samples)."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import torch

from .batches import by_length
from .opening import open_model
from .refusal import Refusal

Array: TypeAlias = np.ndarray[Any, Any]

CHUNKS_AT_ONCE = {"cpu": 2, "cuda": 8}
SHORT_TYPES = {"bfloat16": torch.bfloat16, "float16": torch.float16}

models: dict[int, Any] = {}
devices: dict[int, torch.device] = {}

warnings.simplefilter("ignore", FutureWarning)


def choose_device(wanted: str, local_rank: int) -> str:
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return "cpu"
    if not torch.cuda.is_available():
        raise Refusal("Python's torch finds no GPU", "check nvidia-smi and that torch, or use the device cpu")
    return f"cuda:{local_rank % torch.cuda.device_count()}"


def load(name: str, role: str, config: str) -> dict[str, Any]:
    model, origin = open_model(name, role, config)
    number = len(models)
    models[number] = model
    return model.facts() | {"number": number, "origin": origin}


def move(model: int, device: str) -> None:
    target = torch.device(device)
    if target.type == "cuda":
        choose_device("cuda", 0)
        torch.cuda.set_device(target)
    if devices.get(model) != target:
        models[model].move(target)
        devices[model] = target
        torch.cuda.empty_cache()


@contextmanager
def running(model: int, device: str, threads: int, precision: str, chunk_seconds: float) -> Iterator[Any]:
    move(model, device)
    kind = devices[model].type
    torch.set_num_threads(threads)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = (
        kind == "cuda" and precision != "float32"
    )
    chosen = models[model]
    chosen.rounding = lambda: torch.autocast(kind, SHORT_TYPES.get(precision), precision in SHORT_TYPES)
    chosen.chunk_seconds = chunk_seconds
    with torch.no_grad():
        yield chosen


def array_of(tensor: torch.Tensor) -> Array:
    return (tensor.float() if tensor.is_floating_point() else tensor.long()).cpu().numpy()


def encode_audio(*rows: Array, **how: Any) -> list[Array]:
    """For each row its codes, or its means and then its deviations."""
    device = torch.device(how["device"])
    with running(**how) as codec:
        most = CHUNKS_AT_ONCE[device.type] * codec.chunk_seconds * codec.sample_rate
        results = by_length(
            lambda audio: codec.encode(audio.to(device)), list(map(torch.from_numpy, rows)), most
        )
    return [array_of(values.T) for of_row in results for values in of_row]


def decode(values: Array, **how: Any) -> list[Array]:
    with running(**how) as codec:
        audio = codec.decode(torch.from_numpy(values).T[None].to(how["device"]))[0]
    return [array_of(torch.nn.functional.pad(audio, (0, len(values) * codec.hop - audio.shape[-1])))]


def encode_texts(texts: list[str], tokens: int, layer: int, needs_padding: bool, **how: Any) -> list[Array]:
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    with running(**how) as encoder:
        encoder.needs_padding = needs_padding
        results = encoder.encode(list(places), tokens, layer)
    order = [places[text] for text in texts]
    return [
        array_of(results[name].float())[order] if name in results else np.empty(0, np.float32)
        for name in ("tokens", "mask", "pooled")
    ]


def extract_features(*rows: Array, layer: int | None, **how: Any) -> list[Array]:
    with running(**how) as model:
        return list(
            map(array_of, model.encode([torch.from_numpy(row[0]).to(how["device"]) for row in rows], layer))
        )
