"""Small files that a framework's checkpoint gains."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_json(path: Path, value: Any, rank: int) -> None:
    """The file appears whole or not at all, even if ranks on several nodes write it."""
    draft = path.with_name(f".{path.name}.{rank}")
    draft.write_text(json.dumps(value))
    sync(draft)
    draft.replace(path)
    sync(path.parent)
