"""Turns for loaders that read far ahead. Each starts afresh and runs once, so none fills a buffer at rest."""

import math
import sys
from typing import NamedTuple

from .race import Entry, Race, best_of, describe
from .roster import Contender
from .work import Settings, Work


class Span(NamedTuple):
    settle_s: float
    seconds: float
    most: float = math.inf
    """The samples after which the turn ends early."""


def run_once(race: Race, contender: Contender, settings: Settings, work: Work, span: Span) -> Entry:
    trial, _, batch = race.start(contender, settings, work)
    try:
        if "amount" not in batch:
            race.check(batch)
        shortened = 0.2 if race.is_quick else 1
        turn = trial.turn(span.seconds * shortened, span.settle_s * shortened, most=span.most)
    finally:
        trial.close()
    print(f"  {contender.name}: {turn.rate:,.0f} with {describe(settings) or 'defaults'}", file=sys.stderr)
    return Entry(contender, settings, trial, [turn])


def fastest_first(probes: list[list[Entry]]) -> list[Entry]:
    """The best of each contender's probes."""
    return sorted((best_of(own) for own in probes if own), key=lambda entry: -entry.turns[0].rate)
