"""Notes what an accelerator loads before it has met a loader, since accelerate keeps no trace of that."""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

STATES_FILE = "shardwave_loaders.json"
_MODULE = "accelerate.accelerator"


def unclaimed_states(accelerator: Any) -> list[dict[str, Any]]:
    """Those of the last load_state() that no loader has taken yet. The caller removes what it takes."""
    states: list[dict[str, Any]] = vars(accelerator).setdefault("_shardwave_states", [])
    return states


def watch() -> None:
    """Takes effect when accelerate is imported, which this never does itself."""
    if module := sys.modules.get(_MODULE):
        _extend(module)
    else:
        sys.meta_path.insert(0, _Finder())


def _extend(module: ModuleType) -> None:
    plain = module.Accelerator.load_state

    @functools.wraps(plain)
    def load_state(accelerator: Any, *others: Any, **named: Any) -> Any:
        def note(models: object, folder: str) -> None:
            file = Path(folder, STATES_FILE)
            unclaimed_states(accelerator)[:] = json.loads(file.read_text()) if file.exists() else []

        # Only a hook learns which folder was chosen. It goes first, so that prepared loaders can claim.
        with accelerator.register_load_state_pre_hook(note) as handle:
            accelerator._load_model_state_pre_hook.move_to_end(handle.id, last=False)
            return plain(accelerator, *others, **named)

    module.Accelerator.load_state = load_state


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _MODULE else None
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return None
        spec.loader = _ExtendingLoader(name, spec.loader.path)
        return spec


class _ExtendingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _extend(module)
