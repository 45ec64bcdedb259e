"""The program that Python is given with -c. Its first message holds the other modules."""

import sys

# -c puts the working directory first, where a dataset or a model may have a file called torch.py.
sys.path[:] = filter(None, sys.path)

import importlib
import importlib.abc
import importlib.machinery
import json
import os
import signal
import socket
from types import ModuleType

PACKAGE = "shardwave_worker"
DESCRIPTOR = 3


class Received(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = {f"{PACKAGE}.{name}".removesuffix(".__init__"): text for name, text in sources.items()}

    def find_spec(self, name: str, *_: object, **__: object) -> importlib.machinery.ModuleSpec | None:
        if name not in self.sources:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=name == PACKAGE)

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))


def outlast_warnings() -> None:
    """They come blocked, and the children of a model would inherit that."""
    warnings = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)
    for number in warnings:
        signal.signal(number, lambda *_: None)
    os.register_at_fork(after_in_child=lambda: [signal.signal(number, signal.SIG_DFL) for number in warnings])
    signal.pthread_sigmask(signal.SIG_UNBLOCK, warnings)


def main() -> None:
    outlast_warnings()
    connection = socket.socket(fileno=DESCRIPTOR)
    connection.set_inheritable(False)
    stream = connection.makefile("rwb")
    sys.meta_path.insert(0, Received(json.loads(stream.readline())))
    importlib.import_module(f"{PACKAGE}.serve").serve(stream, DESCRIPTOR)


if __name__ == "__main__":
    main()
