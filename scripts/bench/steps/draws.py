"""Random values for a step in PyTorch: its own, which are quick, or the very ones that shardwave draws."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from steps.recipe import from_tests

Bits = NDArray[np.uint64]


class Draws:
    """The first axis of each shape is the batch. A purpose is the trainer's name for a draw."""

    def normal(self, purpose: str, shape: Sequence[int]) -> torch.Tensor:
        return torch.randn(shape)

    def uniform(self, purpose: str, shape: Sequence[int]) -> torch.Tensor:
        return torch.rand(shape)

    def below(self, purpose: str, counts: Sequence[int]) -> list[int]:
        return [int(torch.randint(count, ())) for count in counts]

    def places(self, purpose: str, items: int) -> torch.Tensor:
        return torch.randperm(items)

    def dropout(self, layer: int, x: torch.Tensor, probability: float) -> torch.Tensor:
        return torch.nn.functional.dropout(x, probability)


def scramble(x: Bits) -> Bits:
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


def keys_at(keys: Bits, positions: Bits) -> Bits:
    """RandomKey::with. The tests' version takes one value at a time, and a step has millions."""
    return scramble((keys ^ scramble(positions)) + np.uint64(0x9E3779B97F4A7C15))


def uniform_of(keys: Bits) -> torch.Tensor:
    return torch.from_numpy((keys >> np.uint64(11)) / 2.0**53)


class KeyedDraws(Draws):
    def __init__(self, seed: int, step: int, phase: str = "model") -> None:
        self.path = (seed, "train", step, phase)
        self.runs = from_tests("generator_runs")

    def keys(self, shape: Sequence[int], *path: int | str) -> Bits:
        items = np.array([[self.runs.random_key(*self.path, *path, i)] for i in range(shape[0])], np.uint64)
        return keys_at(items, np.arange(math.prod(shape[1:]), dtype=np.uint64)).reshape(shape)

    def normal(self, purpose: str, shape: Sequence[int]) -> torch.Tensor:
        keys = self.keys(shape, purpose)
        radius = (-2 * (1 - uniform_of(keys)).log()).sqrt()
        return (radius * (2 * math.pi * uniform_of(keys_at(keys, np.ones(1, np.uint64)))).cos()).float()

    def uniform(self, purpose: str, shape: Sequence[int]) -> torch.Tensor:
        return uniform_of(self.keys(shape, purpose)).float()

    def below(self, purpose: str, counts: Sequence[int]) -> list[int]:
        return [self.runs.keyed_below(count, *self.path, purpose, i) for i, count in enumerate(counts)]

    def places(self, purpose: str, items: int) -> torch.Tensor:
        order = list(range(items))
        for i, other in enumerate(self.below(purpose, range(1, items + 1))):
            order[i], order[other] = order[other], order[i]
        return torch.tensor(order)

    def dropout(self, layer: int, x: torch.Tensor, probability: float) -> torch.Tensor:
        return x * (uniform_of(self.keys(x.shape, layer, "dropout")) >= probability) / (1 - probability)
