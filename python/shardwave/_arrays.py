"""Arrays cross to and from the extension as (bytes, name of the type, shape)."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ._errors import UsageError, usage_error

Framework = Literal["numpy", "torch"]
Parts = tuple[Any, str, Sequence[int]]


def check_framework(framework: str) -> None:
    if framework not in ("numpy", "torch"):
        raise usage_error(f"framework cannot be {framework!r}", "choose from numpy, torch")
    if framework == "torch":
        try:
            import torch  # noqa: F401
        except ModuleNotFoundError as error:
            raise usage_error('framework is "torch", but PyTorch is not installed', "install it") from error


def no_bfloat16(name: str) -> UsageError:
    return usage_error(
        f"{name!r} is bfloat16, which numpy lacks",
        f'pass framework="torch", or to a Loader dtypes={{{name!r}: "float32"}}',
    )


def dtype_name(dtype: Any) -> str:
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)


def from_parts(parts: Parts, framework: Framework, name: str) -> Any:
    """Shares the memory."""
    memory, dtype, shape = parts
    if framework == "numpy":
        if dtype == "bfloat16":
            raise no_bfloat16(name)
        return np.ndarray(shape, dtype, memory)
    import torch

    if dtype == "bfloat16":
        return torch.from_numpy(np.ndarray(shape, np.int16, memory)).view(torch.bfloat16)
    return torch.from_numpy(np.ndarray(shape, dtype, memory))


def to_parts(value: Any) -> Parts:
    """For an array, a tensor on any device, or what numpy makes an array of."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        if value.dtype == torch.bfloat16:
            memory, _, shape = to_parts(value.detach().view(torch.int16))
            return memory, "bfloat16", shape
        value = value.numpy(force=True)
    array = np.asarray(value)
    if array.dtype.hasobject:
        raise usage_error(
            f"a value of the type {type(value).__name__} cannot be stored", "make arrays of numbers"
        )
    flat = np.ascontiguousarray(array, array.dtype.newbyteorder("=")).reshape(-1)
    return flat.view(np.uint8), array.dtype.name, array.shape
