"""What a row of the suite is given, and what it returns."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Options:
    quick: bool
    """Little data and short turns: to try the suite, and not for its figures."""
    data: Path
    """Where data is kept between runs."""
    scratch: Path
    """A folder that goes after the run."""


@dataclass
class Figures:
    """One contender in one row. The lists have an entry for each round."""

    name: str
    values: list[float] = field(default_factory=list)
    cpu_s: list[float] = field(default_factory=list)
    """CPU time of all its processes for each sample, if that was measured."""
    settings: str = ""
    probes: dict[str, float] = field(default_factory=dict)
    """The value that each of the settings tried gave in a short turn."""

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def median_cpu_s(self) -> float | None:
        return statistics.median(self.cpu_s) if self.cpu_s else None


@dataclass(frozen=True)
class Target:
    """Met if the ratio and the bounds hold, as far as they are set, or else if `share_of_limit` does."""

    ratio: float | None = None
    at_most: float | None = None
    """A bound on our own median, in the row's unit."""
    share_of_limit: float | None = None
    at_least: float | None = None


@dataclass
class Result:
    """One line of the table."""

    key: str
    """A later result with the same key replaces this one."""
    work: str
    unit: str
    """Such as "crops/s", "s", "MB" or "%". More is better if it ends in "/s", and else less."""
    ours: Figures
    peers: list[Figures] = field(default_factory=list)
    target: Target = field(default_factory=Target)
    limit: Figures | None = None
    """The bare work that no loader can avoid, in the same unit."""
    check: str = ""
    """What was compared to see that all did the same work, and how closely it agreed."""
    absent: dict[str, str] = field(default_factory=dict)
    """Why each of these peers has no figure."""
    rival_name: str | None = None
    """The peer to compare with, if that is not the one with the best median."""

    def advantage(self, value: float, other: float) -> float:
        """How many times better `value` is than `other`."""
        return value / other if self.unit.endswith("/s") else other / value

    @property
    def ranked_peers(self) -> list[Figures]:
        return sorted(self.peers, key=lambda peer: peer.median, reverse=self.unit.endswith("/s"))

    @property
    def rival(self) -> Figures | None:
        return next((peer for peer in self.ranked_peers if self.rival_name in (None, peer.name)), None)

    @property
    def ratio(self) -> float | None:
        return self.advantage(self.ours.median, self.rival.median) if self.rival else None

    @property
    def share_of_limit(self) -> float | None:
        return (
            self.advantage(self.ours.median, self.limit.median) if self.limit and self.ours.median else None
        )

    @property
    def met(self) -> bool | None:
        """None if the row has no target. A ratio that could not be measured is not met."""
        target = self.target
        if target == Target():
            return None
        if target.share_of_limit is not None and (self.share_of_limit or 0) >= target.share_of_limit:
            return True
        if target == Target(share_of_limit=target.share_of_limit):
            return False
        return (
            (target.ratio is None or (self.ratio or 0) >= target.ratio)
            and (target.at_most is None or self.ours.median <= target.at_most)
            and (target.at_least is None or self.ours.median >= target.at_least)
        )

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Result":
        """The inverse of `dataclasses.asdict`."""
        parts = {
            "ours": Figures(**saved["ours"]),
            "peers": [Figures(**peer) for peer in saved["peers"]],
            "target": Target(**saved["target"]),
            "limit": Figures(**saved["limit"]) if saved["limit"] else None,
        }
        return cls(**{**saved, **parts})


def figure(
    key: str,
    work: str,
    unit: str,
    value: float,
    at_most: float | None = None,
    least: tuple[str, float] | None = None,
) -> Result:
    """A count of shardwave's alone, and the least that it could be."""
    limit = Figures(least[0], [least[1]]) if least else None
    return Result(key, work, unit, Figures("shardwave", [value]), target=Target(at_most=at_most), limit=limit)


Row = Callable[[Options], list[Result]]
"""Measures, and raises if shardwave fails or does other work than its peers. Progress goes to stderr.

The package `steps` has the rows about training, by their names, in `ROWS: dict[str, Row]`.
"""
