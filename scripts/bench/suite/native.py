"""Compiles the programs in scripts/bench/slow, which need nothing of the project."""

import hashlib
import os
import subprocess
from pathlib import Path

from common import DEPS

SOURCES = Path(__file__).resolve().parent.parent / "slow"


def compiled(name: str, *flags: str) -> Path:
    source = SOURCES / f"{name}.cpp"
    digest = hashlib.sha256(source.read_bytes() + repr(flags).encode()).hexdigest()[:12]
    path = DEPS / "bench-tools" / f"{name}-{digest}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        compiler = os.environ.get("CXX", "c++")
        subprocess.run([compiler, "-std=c++20", "-O2", "-pthread", source, *flags, "-o", partial], check=True)
        partial.rename(path)
    return path
