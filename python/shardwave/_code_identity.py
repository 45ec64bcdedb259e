"""Tells one function from another, so that a state notices a changed Map."""

from __future__ import annotations

import ast
import functools
import hashlib
import inspect
import textwrap
from collections.abc import Callable
from types import CodeType
from typing import Any


def name_of(function: Callable[..., Any]) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def version_of(function: Callable[..., Any]) -> str:
    """A hash of its own code and the plain values that are bound to it, but not of what it calls."""
    return hashlib.sha256(_described(function).encode()).hexdigest()[:16]


def _described(function: Any) -> str:
    if isinstance(function, functools.partial):
        return _described(function.func) + _plain([*function.args, *sorted(function.keywords.items())])
    function = inspect.unwrap(function if inspect.isroutine(function) else type(function).__call__)
    code = getattr(function, "__code__", None)
    if code is None:
        return name_of(function)
    defaults = [*(function.__defaults__ or ()), *sorted((function.__kwdefaults__ or {}).items())]
    return _text_of(code) + _plain(defaults)


def _text_of(code: CodeType) -> str:
    """Without comments and layout. The source also reads the same in the next version of Python."""
    try:
        if code.co_name != "<lambda>":
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(code))))
    except (OSError, SyntaxError):
        pass
    inner = [_text_of(value) for value in code.co_consts if isinstance(value, CodeType)]
    return repr((code.co_code, code.co_names, _plain(code.co_consts), inner))


def _plain(value: Any) -> str:
    """Other objects have no text that is the same in all processes, and paths may move."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_plain, value))}]"
    return repr(value) if value is None or isinstance(value, bool | int | float | str) else ""
