"""One contender's run from the first weights."""

from dataclasses import dataclass

CHECKED_STEPS = 3
"""They come first, have the same random values on both sides, and warm up. They are not timed."""


@dataclass(frozen=True)
class Turn:
    checked: list[dict[str, float]]
    """Losses and gradient norms, under their names in metrics.jsonl."""
    step_s: list[float]
    cpu_s: float
    """For each timed step."""
    data_wait_s: float = 0
    """In all timed steps."""
