"""What each recipe's peer supplies, and the layers that several share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from steps.draws import Draws
from steps.recipe import Batch
from torch import Tensor
from torch.nn import functional

Config = dict[str, Any]
Inputs = dict[str, Tensor]
Compile = Callable[[Any], Any]
"""torch.compile, or what leaves a function as it is. All layers share the work for one block."""


class Model(ABC):
    networks: dict[str, torch.nn.Module]
    """By phase, in their order, with shardwave's names for the tensors."""
    has_dropout = True

    @abstractmethod
    def inputs(self, batch: Batch, draws: Draws) -> Inputs:
        """On the CPU."""

    @abstractmethod
    def loss(self, phase: str, inputs: Inputs) -> Tensor: ...


def angles_of(values: Tensor, count: int) -> Tensor:
    return values[:, None] * torch.pow(10_000, -torch.arange(count, device=values.device) / count)


def cosines_and_sines(angles: Tensor) -> Tensor:
    return torch.cat([angles.cos(), angles.sin()], -1)


def attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> Tensor:
    return functional.scaled_dot_product_attention(queries, keys, values, mask).transpose(1, 2).flatten(2)
