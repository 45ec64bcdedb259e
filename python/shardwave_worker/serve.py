"""Answers calls.

A call is a line of JSON, and an answer is the length of its JSON in 8 bytes and then that. The bytes of the
arrays that either lists follow it.
"""

import importlib
import json
import math
import os
import select
import sys
import threading
import traceback
from typing import Any, BinaryIO

from .refusal import Refusal

# For a module that fails to import. The others have their own name.
PACKAGES = {"yaml": "PyYAML", "google": "protobuf", "huggingface_hub": "transformers"}


def end_with_the_caller(descriptor: int) -> None:
    """Also in the middle of a call."""
    poller = select.poll()
    poller.register(descriptor, select.POLLRDHUP)
    poller.poll()
    os._exit(1)


def fault_of(error: BaseException) -> dict[str, Any]:
    if isinstance(error, Refusal):
        return {"is_usage": True, "finding": str(error), "remedy": error.remedy}
    if isinstance(error, ModuleNotFoundError) and error.name:
        top = error.name.partition(".")[0]
        package = PACKAGES.get(top, top)
        return {
            "is_usage": True,
            "finding": f"needs the Python module {error.name}, which {sys.executable} lacks",
            "remedy": f"run `pip install {package}`, or name another Python in SHARDWAVE_PYTHON",
        }
    frame = traceback.extract_tb(error.__traceback__)[-1]
    text = " ".join(str(error).split())[:1000]
    if os.environ.get("SHARDWAVE_TRACEBACK"):
        traceback.print_exception(error)
    return {
        "is_usage": False,
        "finding": f"failed in Python with {type(error).__name__}: {text} ({frame.filename}:{frame.lineno})",
        "remedy": "set SHARDWAVE_TRACEBACK=1 to see the calls that led there",
    }


def read_buffers(stream: BinaryIO, forms: list[dict[str, Any]]) -> list[bytearray]:
    buffers = [bytearray(math.prod(form["shape"]) * form["value_bytes"]) for form in forms]
    for buffer in buffers:
        if stream.readinto(buffer) != len(buffer):  # type: ignore[attr-defined]
            sys.exit(1)
    return buffers


def answer(call: dict[str, Any], buffers: list[bytearray]) -> tuple[bytes, list[Any]]:
    module, function = call["function"].split(".")
    work = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    inputs = []
    for form, buffer in zip(call["arrays"], buffers, strict=True):
        import numpy as np

        inputs.append(np.frombuffer(buffer, form["dtype"]).reshape(form["shape"]))
    result = work(*inputs, **call["values"])
    values, arrays = (None, result) if isinstance(result, list) else (result, [])
    forms = [{"dtype": str(array.dtype), "shape": array.shape} for array in arrays]
    return json.dumps({"values": values, "arrays": forms}).encode(), arrays


def serve(stream: BinaryIO, descriptor: int) -> None:
    threading.Thread(target=end_with_the_caller, args=[descriptor], daemon=True).start()
    for line in stream:
        call = json.loads(line)
        buffers = read_buffers(stream, call["arrays"])
        try:
            header, arrays = answer(call, buffers)
        except BaseException as error:  # A model's sys.exit() too.
            header, arrays = json.dumps({"fault": fault_of(error)}).encode(), []
        sys.stdout.flush()
        try:
            stream.write(len(header).to_bytes(8, "little") + header)
            for array in arrays:
                stream.write(array.tobytes())
            stream.flush()
        except ConnectionError:
            break
    os._exit(0)  # Tidying up would take seconds.
