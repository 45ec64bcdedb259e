"""The file that completes a checkpoint of the transformers Trainer.

It is written last, and has the loader's state and the size of every other file.
"""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from ._durable import sync, write_json
from ._errors import usage_error
from ._jobs import logger

RECORD_FILE = "shardwave_loader.json"


def unseal(folder: Path) -> None:
    (folder / RECORD_FILE).unlink(missing_ok=True)


def seal(folder: Path, state: dict[str, Any], has_optimizer: bool, rank: int) -> None:
    sizes = {}
    for file in folder.rglob("*"):
        if RECORD_FILE not in file.name and file.is_file():
            sync(file)
            sizes[str(file.relative_to(folder))] = file.stat().st_size
    write_json(folder / RECORD_FILE, {"loader": state, "has_optimizer": has_optimizer, "files": sizes}, rank)


def _flaw(folder: Path) -> str | None:
    if not (folder / RECORD_FILE).is_file():
        return f"it has no {RECORD_FILE}"
    for name, size in json.loads((folder / RECORD_FILE).read_text())["files"].items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            return f"its {name} is missing or has another size"
    return None


def last_checkpoint(output_dir: str | os.PathLike[str]) -> str | None:
    """The latest checkpoint that was written to its end, or None if there is none yet."""
    found = [
        one for one in Path(output_dir).glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", one.name)
    ]
    for folder in sorted(found, key=lambda one: -int(one.name.partition("-")[2])):
        if (flaw := _flaw(folder)) is None:
            return str(folder)
        logger.warning("%s is passed over, because %s", folder, flaw)
    return None


def loader_state(folder: Path) -> dict[str, Any]:
    if flaw := _flaw(folder):
        raise usage_error(
            f"{folder} is not a whole checkpoint of shardwave's Trainer: {flaw}",
            "pass resume_from_checkpoint=True for the last whole one, or begin a new run from its weights",
        )
    record = json.loads((folder / RECORD_FILE).read_text())
    if not record["has_optimizer"]:
        raise usage_error(
            f"{folder} was written with save_only_model, so the optimizer and its schedule would start over",
            "load its weights and begin a new run",
        )
    state: dict[str, Any] = record["loader"]
    return state
