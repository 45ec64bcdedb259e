"""Runs a Map's function on the rows that come over a socket from the loader's threads.

A message is the size of its head in 8 bytes, that head in JSON, and the bytes of the arrays that it lists.
"""

from __future__ import annotations

import copy
import json
import math
import random
import re
import socket
import sys
import traceback
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ._arrays import to_parts
from ._batch import POSITION_KEYS
from ._errors import DataError, Error, usage_error

if TYPE_CHECKING:
    from .transforms import Map

# What cross_entropy and transformers leave out of a loss.
_IGNORED_LABEL = -100
# The usual names of a transcript, such as raw_text but not sentence_id. They only choose a hint.
_TRANSCRIPT = re.compile(
    r"(.*_)?(te?xt|transcript(ion)?|sentence|utterance|word|phone(me)?|lyric|translation|subtitle)s?", re.I
)


class Row(dict[str, Any]):
    """Notes which items the function sets."""

    def __init__(self, items: Mapping[str, Any]) -> None:
        super().__init__(items)
        self.assigned: set[str] = set()

    def __setitem__(self, name: str, value: Any) -> None:
        self.assigned.add(name)
        super().__setitem__(name, value)

    def update(self, *args: Any, **items: Any) -> None:
        for name, value in dict(*args, **items).items():
            self[name] = value

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy would otherwise be filled item by item, and take all of them for set."""
        return Row, (dict(self),), {"assigned": set(self.assigned)}

    def copy(self) -> Row:
        return copy.copy(self)

    def __ior__(self, items: Any) -> Row:  # type: ignore[override]
        self.update(items)
        return self

    def __or__(self, items: Any) -> Row:  # type: ignore[override]
        return self.copy().__ior__(items)

    def __missing__(self, name: str) -> NoReturn:
        finding = f"the row has no {name!r}, but {', '.join(self)}"
        if _TRANSCRIPT.fullmatch(str(name)) and "text" not in self:
            finding += ". A transcript is left out of a crop, unless whole_columns names it"
        raise KeyError(finding)


def serve(channel: socket.socket, transform: Map, owns_process: bool) -> None:
    """Returns when the loader hangs up."""
    try:
        while True:
            size = int.from_bytes(_receive(channel, 8), sys.byteorder)
            request = json.loads(_receive(channel, size))
            arrays = {
                name: np.ndarray(shape, dtype, _receive(channel, math.prod(shape) * np.dtype(dtype).itemsize))
                for name, dtype, shape in request["arrays"]
            }
            if owns_process:
                _seed_libraries(request["seed"])
            head, pieces = _reply(transform, request["values"], arrays, request["seed"])
            text = json.dumps(head, ensure_ascii=False).encode(errors="backslashreplace")
            channel.sendall(len(text).to_bytes(8, sys.byteorder) + text)
            for piece in pieces:
                channel.sendall(piece)
    except (EOFError, OSError):
        channel.close()


def _receive(channel: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        if not (count := channel.recv_into(rest)):
            raise EOFError
        rest = rest[count:]
    return data


def _seed_libraries(seed: int) -> None:
    """Many libraries draw from the global generators, which would differ with the worker."""
    random.seed(seed)
    np.random.seed(seed >> 32)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


def _reply(
    transform: Map, values: dict[str, Any], arrays: dict[str, Any], seed: int
) -> tuple[dict[str, Any], list[Any]]:
    given = values | {name: array.copy() if array.ndim else array.item() for name, array in arrays.items()}
    row = Row(given)
    try:
        result = transform.call(row, np.random.default_rng(seed))
        if result is None:
            if row.assigned:
                raise usage_error(
                    f"{transform.name} changed the row and returned None, which rejects it",
                    "return the row, or reject it before you change it",
                )
            return {"is_rejected": True}, []
        if not isinstance(result, Mapping):
            raise usage_error(
                f"{transform.name} returned a {type(result).__name__}",
                "return a dict of columns, or None to reject the row",
            )
        # Of a result that repeats the row, only what is new is meant.
        meant = row.assigned | (set() if result.keys() >= {"row", "start_s"} else result.keys())
        meant |= result.assigned if isinstance(result, Row) else set()
        meant |= transform.padding.keys() | transform.pad_to.keys()
        changed = {
            name: value
            for name, value in {**row, **result}.items()
            if name in meant
            or name not in given
            or value is not given[name]
            or _was_changed(value, arrays.get(name))
        }
        return _encoded(transform, changed)
    except BaseException as error:
        return {"fault": _fault(transform, error)}, []


def _was_changed(value: Any, received: Any) -> bool:
    return received is not None and received.ndim > 0 and not np.array_equal(value, received)


def _encoded(transform: Map, columns: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    head: dict[str, Any] = {"texts": {}, "arrays": []}
    pieces = []
    for name in (*transform.padding, *transform.pad_to):
        if isinstance(columns.get(name, ""), str):
            raise usage_error(
                f"Map is to pad {name!r}, but {transform.name} gives no such array",
                "name only its arrays in padding and pad_to",
            )
    for name, value in columns.items():
        if not isinstance(name, str) or not name or name in POSITION_KEYS:
            raise usage_error(f"{transform.name} cannot add a column called {name!r}", "choose another name")
        if isinstance(value, str):
            head["texts"][name] = value
            continue
        try:
            memory, dtype, shape = to_parts(value)
        except ValueError:
            dtype = ""
        if not dtype.startswith(("bool", "int", "uint", "float", "bfloat", "complex")) or dtype in (
            "float128",
            "complex256",
        ):
            raise usage_error(
                f"{transform.name} made {name!r} a {type(value).__name__} that no batch can hold",
                "make it a text, a number, or an array or even list of numbers",
            )
        if isinstance(value, list | tuple) and not value:
            dtype = "int64"
        if name == "labels" and name not in transform.padding and dtype.startswith("uint"):
            # Padding of 0 would count in a loss as a token.
            memory, dtype, shape = to_parts(np.asarray(value).astype(np.int64))
        padding = transform.padding.get(
            name, _IGNORED_LABEL if name == "labels" and dtype.startswith("int") else 0
        )
        head["arrays"].append(
            {
                "name": name,
                "dtype": dtype,
                "shape": list(shape),
                "time_axis": transform.time_axis % len(shape) if shape else 0,
                "room": transform.pad_to.get(name),
                "padding": padding,
            }
        )
        pieces.append(memory)
    return head, pieces


def _fault(transform: Map, error: BaseException) -> dict[str, Any]:
    if isinstance(error, Error):
        return {
            "is_bad_row": isinstance(error, DataError),
            "finding": error.finding,
            "remedy": error.remedy or "mend or exclude the row",
        }
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__][1:]
    # The function's own line, and the one that raised.
    lines = dict.fromkeys(f"{frame.filename}:{frame.lineno}" for frame in frames[:1] + frames[-1:])
    return {
        "is_bad_row": False,
        "finding": f"{transform.name} raised {type(error).__name__}: {error}"
        + (f" (at {', then '.join(lines)})" if lines else ""),
        "remedy": "mend the function, return None to reject such a row, "
        "or raise shardwave.DataError for a bad one",
    }
