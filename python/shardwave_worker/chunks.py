"""Runs the parts of a network that need much memory on overlapping chunks, with the result of one pass."""

import math
from collections.abc import Callable
from fractions import Fraction

import torch
from torch import Tensor, nn

from .kinds import Codec


def in_chunks(
    run: Callable[[Tensor], Tensor],
    values: Tensor,
    *,
    chunk: int,
    reach: tuple[int, int],
    steps: tuple[int, int],
) -> Tensor:
    """Time is the last axis. A frame has `steps` of the input and of the output, and depends on the frames
    within `reach` before and after it."""
    frames = -(-values.shape[-1] // steps[0])
    parts = []
    for first in range(0, frames, chunk):
        start, end = max(0, first - reach[0]), first + chunk + reach[1]
        part = run(values[..., start * steps[0] : end * steps[0]])[..., (first - start) * steps[1] :]
        if end >= frames:
            parts.append(part)
            break
        parts.append(part[..., : chunk * steps[1]])
    return torch.cat(parts, -1)


def chunk_convolutions(stack: nn.Module, codec: Codec) -> None:
    """`stack` has its layers in the order in which they run, and none that sees all of the time."""
    step, reach = Fraction(1), Fraction(0)
    for layer in stack.modules():
        if isinstance(layer, nn.ConvTranspose1d):
            step /= layer.stride[0]
        if isinstance(layer, nn.Conv1d | nn.ConvTranspose1d):
            reach += (layer.kernel_size[0] - 1) * layer.dilation[0] * step
        if isinstance(layer, nn.Conv1d):
            step *= layer.stride[0]
    frames = math.ceil(reach / step.numerator) + 1
    samples_in_frame = max(step.numerator, step.denominator)
    whole = stack.forward

    def forward(values: Tensor, **options: object) -> Tensor:
        chunk = max(1, round(min(codec.chunk_seconds * codec.sample_rate / samples_in_frame, 1e12)))
        return in_chunks(
            lambda part: whole(part, **options),
            values,
            chunk=chunk,
            reach=(frames, frames),
            steps=(step.numerator, step.denominator),
        )

    stack.forward = forward
