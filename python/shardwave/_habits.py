"""Options as people write them who are used to other loaders."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Mapping
from typing import Any

from ._errors import usage_error


def check_known(given: Mapping[str, Any], known: Collection[str]) -> None:
    for name in sorted(given.keys() - known):
        hints = [f"; did you mean {near!r}?" for near in difflib.get_close_matches(name, known, 1)]
        if name == "num_workers":
            hints = ["; it works on threads of its own, so leave that out, or set threads"]
        if name == "drop_last":
            hints = ["; training batches are always full, and evaluate=True gives every row"]
        raise TypeError(f"Loader got an unexpected keyword argument {name!r}{''.join(hints)}")


def translated(given: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out those that ask for the default."""
    options = {name: value for name, value in given.items() if value is not None}
    if isinstance(options.get("shuffle"), bool):
        options["shuffle"] = "lanes" if options["shuffle"] else "none"
    if isinstance(options.get("balance"), bool) and options.pop("balance"):
        raise usage_error(
            "balance cannot be True", 'name the field that has the classes, as in balance="label"'
        )
    classes = options.get("classes")
    for names in classes.values() if isinstance(classes, Mapping) else [classes]:
        if isinstance(names, set | frozenset):
            raise usage_error(
                "classes has a set, which has no order to number them by",
                "give a list, such as sorted(names)",
            )
    return options
