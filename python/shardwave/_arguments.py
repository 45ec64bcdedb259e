"""Arguments that several functions take in the same way."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

from . import _core
from ._errors import usage_error

Path = str | os.PathLike[str]
# One string serves for a list of one.
Names = str | Sequence[str]
_Function = TypeVar("_Function", bound=Callable[..., object])

DEFAULTS = {
    table: {name: row["default"] for name, row in rows.items()}
    for table, rows in _core.option_tables().items()
}


def shows_options(*tables: str, without: str = "") -> Callable[[_Function], _Function]:
    """Makes help() list the options of those tables in place of a function's `**options`."""

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        parameters = dict(list(signature.parameters.items())[:-1])
        for name, default in (
            item for table in tables for item in DEFAULTS[table].items() if item[0] != without
        ):
            parameters.setdefault(
                name, inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
            )
        vars(function)["__signature__"] = signature.replace(parameters=list(parameters.values()))
        return function

    return decorate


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
