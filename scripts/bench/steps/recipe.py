"""What the PyTorch side of each recipe supplies, and the update that all of them share."""

import sys
from abc import ABC, abstractmethod
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

if TYPE_CHECKING:
    from steps.draws import Draws

SEED = 7
OPTIMIZER = {
    "lr": 1e-4,
    "beta1": 0.9,
    "beta2": 0.99,
    "eps": 1e-6,
    "weight_decay": 0.01,
    "decay_min_axes": 0,
    "grad_clip": 1,
}

Batch = dict[str, Any]


def from_tests(module: str) -> Any:
    """The networks that the trainer's tests take for oracles, and their writers of data."""
    tests = Path(__file__).resolve().parents[3] / "tests" / "trainer"
    for folder in (tests, next(tests.rglob(f"{module}.py")).parent):
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
    return import_module(module)


class Updater:
    """Clipping, the fused AdamW and an EMA, each over all tensors at once."""

    def __init__(self, phase: str, network: torch.nn.Module, ema_decay: float | None) -> None:
        self.phase = phase
        self.parameters: list[torch.Tensor] = list(network.parameters())
        self.optimizer = torch.optim.AdamW(
            self.parameters,
            OPTIMIZER["lr"],
            (OPTIMIZER["beta1"], OPTIMIZER["beta2"]),
            OPTIMIZER["eps"],
            OPTIMIZER["weight_decay"],
            fused=True,
        )
        self.ema_decay = ema_decay
        self.average = [tensor.detach().clone() for tensor in self.parameters] if ema_decay else []

    def __call__(self, loss: torch.Tensor) -> dict[str, float]:
        torch.autograd.backward(loss)
        norm = torch.nn.utils.clip_grad_norm_(self.parameters, OPTIMIZER["grad_clip"], foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()
        if self.ema_decay:
            with torch.no_grad():
                torch._foreach_lerp_(self.average, self.parameters, 1 - self.ema_decay)
        name = "loss" if self.phase == "model" else f"{self.phase}_loss"
        return {name: loss.item(), f"{self.phase}/grad_norm": norm.item()}


class Recipe(ABC):
    size: str
    """Of the model and the batch, in words."""
    peer: str
    """Where the PyTorch code is from, and what was done to speed it up."""
    ema_decay: float | None = None
    networks: dict[str, torch.nn.Module]
    """By phase, with their first weights."""

    @abstractmethod
    def write_data(self, folder: Path, rng: np.random.Generator) -> dict[str, Any]:
        """Returns the keys with which shardwave trains the same networks on it."""

    @abstractmethod
    def step(self, batch: Batch, draws: "Draws", updaters: dict[str, Updater]) -> dict[str, float]:
        """Returns what the updaters do."""
