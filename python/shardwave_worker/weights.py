"""Files of weights, and what identifies the weights of a model."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch


def read_checkpoint(file: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """The tensors of safetensors or of a PyTorch file, and all that the latter holds. Nothing is run."""
    with file.open("rb") as stream:
        is_safetensors = stream.read(9)[8:] == b"{"
    if is_safetensors:
        import safetensors.torch

        return safetensors.torch.load_file(file), {}
    # Trainers keep numpy's scalars beside the weights, under the module name of its version 1 or 2.
    scalar = np.float64(0).__reduce__()[0]
    plain: list[Any] = [scalar, (scalar, "numpy.core.multiarray.scalar"), np.dtype]
    plain += [type(np.dtype(kind)) for kind in ("float32", "float64", "int64")]
    with torch.serialization.safe_globals(plain):
        whole = torch.load(file, map_location="cpu", weights_only=True)
    return {
        name.removeprefix("module."): value for name, value in whole.get("state_dict", whole).items()
    }, whole


def below(tensors: dict[str, torch.Tensor], prefix: str) -> dict[str, torch.Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}


def checksum_of(tensors: Iterable[torch.Tensor], label: str = "") -> str:
    """Of the values alone, since libraries rename tensors, tie them and reorder them between versions."""
    digests = {
        hashlib.sha256(tensor.detach().cpu().float().contiguous().numpy().data).digest()
        for tensor in tensors
        if isinstance(tensor, torch.Tensor) and tensor.is_floating_point() and tensor.numel() > 0
    }
    return hashlib.sha256(b"".join(sorted(digests)) + label.encode()).hexdigest()[:16]
