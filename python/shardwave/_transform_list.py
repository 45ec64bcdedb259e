"""The `transforms` that a Loader is given, as the extension takes them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._errors import usage_error
from ._map_pool import MapPool
from .transforms import Map, Transform


def native_transforms(given: Any) -> list[Any]:
    """Each Map becomes its pool of workers."""
    if given is None:
        return []
    return [_native_transform(one) for one in (given if isinstance(given, list | tuple) else [given])]


def _native_transform(given: Any) -> Any:
    """Built-in ones may also be written as in a config."""
    if isinstance(given, Map):
        return MapPool(given)
    if isinstance(given, Transform):
        return given.spec()
    if isinstance(given, Mapping | str):
        return given
    is_class = isinstance(given, type) and issubclass(given, Transform)
    raise usage_error(
        f"{getattr(given, '__name__', type(given).__name__)} is no transform",
        "call it to make one" if is_class else "pass a function of your own as transforms.Map(function)",
    )
