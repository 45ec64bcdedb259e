"""Notices loaders that give the same classes different numbers, as those of different sources do."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from ._arguments import list_of
from ._errors import usage_error
from ._jobs import logger

if TYPE_CHECKING:
    from ._loader import Loader

# In the order in which they were made.
_open_loaders: weakref.WeakValueDictionary[int, Loader] = weakref.WeakValueDictionary()
_serials = itertools.count()


def enrol(loader: Loader) -> None:
    if fields_of(loader):
        _open_loaders[next(_serials)] = loader


def fields_of(loader: Loader) -> list[str]:
    return list_of(loader._options["class_fields"])


def check_held_out(train: Loader, held_out: Loader) -> None:
    for field, example in _differences(train, held_out):
        if not (_is_given(train, field) and _is_given(held_out, field)):
            raise usage_error(
                f"the training loader and a held-out one number the classes of {field!r} differently: "
                f"{example}",
                f"give the held-out loader classes={{{field!r}: train.classes({field!r})}}",
            )


def warn_of_earlier(loader: Loader) -> None:
    warned: set[str] = set()
    for reference in _open_loaders.valuerefs() if fields_of(loader) else ():
        if (earlier := reference()) is loader:
            return
        for field, example in _differences(earlier, loader) if earlier else ():
            if earlier and not (field in warned or _is_given(earlier, field) or _is_given(loader, field)):
                warned.add(field)
                logger.warning(
                    "two loaders number the classes of %r differently: %s; if they serve one model, give "
                    "the held-out loader classes={%r: train.classes(%r)}",
                    *(field, example, field, field),
                )


def _is_given(loader: Loader, field: str) -> bool:
    given = loader._options["classes"]
    return field in given if isinstance(given, Mapping) else bool(given)


def _differences(one: Loader, other: Loader) -> Iterator[tuple[str, str]]:
    """Loaders that share no class, such as those of held-out speakers, have nothing to agree on."""
    if one._is_closed or other._is_closed:
        return
    for field in fields_of(one):
        if field not in fields_of(other):
            continue
        ours, theirs = one._ranked.native.classes(field), other._ranked.native.classes(field)
        if set(ours).isdisjoint(theirs):
            continue
        for number, (our, their) in enumerate(zip(ours, theirs, strict=False)):
            if our != their:
                yield field, f"{number} is {our!r} in the first and {their!r} in the second"
                break
