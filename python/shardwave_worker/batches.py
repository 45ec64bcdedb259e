from collections import defaultdict
from collections.abc import Callable, Sequence

import torch


def by_length(
    run: Callable[[torch.Tensor], Sequence[torch.Tensor]], rows: list[torch.Tensor], most_samples: float
) -> list[list[torch.Tensor]]:
    """Each row's results. Only rows of one length share a batch, since padding would reach into the others:
    these networks pad in each layer, and some normalise over time."""
    places = defaultdict(list)
    for place, row in enumerate(rows):
        places[row.shape[-1]].append(place)
    results: list[list[torch.Tensor]] = [[] for _ in rows]
    for length, alike in places.items():
        size = max(1, int(most_samples / max(1, length)))
        for first in range(0, len(alike), size):
            batch = alike[first : first + size]
            for output in run(torch.stack([rows[place] for place in batch])):
                for place, value in zip(batch, output, strict=True):
                    results[place].append(value)
    return results
