"""Arguments that several functions take in the same way."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from ._errors import usage_error

Path = str | os.PathLike[str]
# One string serves for a list of one.
Names = str | Sequence[str]


def path_of(path: Path, name: str) -> str:
    if not isinstance(path, str | os.PathLike):
        raise usage_error(f"{name} cannot be of the type {type(path).__name__}", "pass a path")
    return os.fspath(path)


def list_of(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def ranks_of_group() -> tuple[int, int] | None:
    """The rank and the world size of torch.distributed, once it is initialised."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def ranks_of(rank: int | None, world_size: int | None) -> dict[str, int | None]:
    """Those given, else the process group's. What stays None is left to the launcher's environment."""
    if group := ranks_of_group():
        if world_size is None:
            world_size = group[1]
        if rank is None:
            rank = 0 if world_size == 1 else group[0]
    return {"rank": rank, "world_size": world_size}
