"""One row's contest: find each contender's best settings, check its samples, and let the best take turns."""

import math
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from common import CPUS

from . import page_cache, sameness
from .data import made
from .results import Figures, Options, Result, Target
from .roster import OURS, Contender, absent_from, ours_for, peers_for
from .trials import Failure, Hosts, Trial, Turn
from .work import Batch, Settings, Work, readers_in

FINALISTS = 3
"""How many peers are measured at length. The others keep the figure of their best probe."""
STRAY_BYTES = 1 << 20
"""What a warm turn may read from a disk."""


def describe(settings: Settings) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


@dataclass
class Entry:
    """A contender with the best settings found for it."""

    contender: Contender
    settings: Settings
    trial: Trial
    turns: list[Turn]
    probes: dict[str, float] = field(default_factory=dict)

    def figures(self) -> Figures:
        rates, cpu_s = [turn.rate for turn in self.turns], [turn.cpu_s for turn in self.turns]
        return Figures(self.contender.name, rates, cpu_s, describe(self.settings), self.probes)

    def warn_unless_warm(self) -> None:
        if 2 * sum(turn.disk_bytes > STRAY_BYTES for turn in self.turns) > len(self.turns):
            print(f"  warning: {self.contender.name} read from a disk in most warm turns", file=sys.stderr)


def best_of(entries: list[Entry]) -> Entry:
    """Of one contender's probes. It ends the trials of the others."""
    best = max(entries, key=lambda entry: entry.turns[0].rate)
    best.probes = {describe(entry.settings): entry.turns[0].rate for entry in entries}
    for entry in entries:
        if entry is not best:
            entry.trial.close()
    return best


class Race:
    """Closing it ends its trials."""

    def __init__(self, hosts: Hosts, options: Options, work: Work) -> None:
        self.work = work
        self.ours = ours_for(work)
        self.peers = peers_for(work)
        self.absent = absent_from(work, self.peers)
        self.is_quick = options.quick
        self.entries: list[Entry] = []
        """Ours, and then the peers from the fastest."""
        self.probe_s, self.turn_s, self.rounds = (0.1, 0.1, 1) if options.quick else (0.3, 0.7, 5)
        self._hosts = hosts
        self._prepared = options.data / "prepared" / work.kind
        self._trials = ExitStack()
        self._largest_difference = 0.0

    def close(self) -> None:
        self._trials.close()

    @contextmanager
    def excusing(self, contender: Contender) -> Iterator[None]:
        """A peer that fails or delivers other samples drops out. If we do, the row fails."""
        try:
            yield
        except (Failure, sameness.DifferentSamples) as error:
            if contender.name == OURS.name:
                raise Failure(f"shardwave: {error}") from error
            print(f"  {contender.name}: {error}", file=sys.stderr)
            self.absent[contender.name] = str(error)

    def write(self, module: str, folder: Path, settings: Settings) -> tuple[float, float]:
        with closing(self._hosts.trial(module)) as trial:
            return trial.write(self.work, folder, settings)

    def work_of(self, contender: Contender) -> Work:
        """Makes the contender's own format, the first time."""
        if (module := contender.format) is None:
            return self.work
        settings = {} if module == OURS.module else {"workers": CPUS}
        folder = made(self._prepared / module, lambda partial: self.write(module, partial, settings))
        return replace(self.work, prepared=folder)

    def files_of(self, contender: Contender) -> list[Path]:
        work = self.work_of(contender)
        songs = [work.source, work.recordings[0].path.parent] if work.kind == "manifest" else []
        return page_cache.files_in([work.path, *songs])

    def prepare_all(self) -> None:
        files: set[Path] = set()
        for contender in (self.ours, *self.peers):
            with self.excusing(contender):
                files.update(self.files_of(contender))
        self.peers = [peer for peer in self.peers if peer.name not in self.absent]
        page_cache.warm(sorted(files))

    def start(
        self, contender: Contender, settings: Settings, work: Work | None = None
    ) -> tuple[Trial, float, Batch]:
        """Also gives the seconds until the first batch, and that batch, which is not yet checked."""
        work = work or self.work_of(contender)
        trial = self._hosts.trial(contender.module)
        self._trials.callback(trial.close)
        return trial, *trial.start(work, settings)

    def check(self, batch: Batch) -> None:
        self._largest_difference = max(self._largest_difference, sameness.check_batch(self.work, batch))

    def probe(self, contender: Contender, check: bool = True) -> Entry:
        entries = []
        for settings in contender.settings:
            trial, _, batch = self.start(contender, settings)
            if check:
                self.check(batch)
            entries.append(Entry(contender, settings, trial, [trial.turn(self.probe_s, self.probe_s / 2)]))
        best = best_of(entries)
        rates = "; ".join(
            f"{rate:,.0f} with {settings or 'defaults'}" for settings, rate in best.probes.items()
        )
        print(f"  {contender.name}: {rates}", file=sys.stderr)
        return best

    def probe_all(self) -> None:
        self.prepare_all()
        for contender in (self.ours, *self.peers):
            with self.excusing(contender):
                self.entries.append(self.probe(contender))
        self.entries[1:] = sorted(self.entries[1:], key=lambda entry: -entry.turns[0].rate)

    def run_finals(self, bare: Contender) -> Figures | None:
        """Returns the limit, which takes its turns with the rest."""
        for entry in self.entries[1 + FINALISTS :]:
            entry.trial.close()
        limits = []
        with self.excusing(bare):
            limits.append(self.probe(bare, check=False))
        finalists = self.entries[: 1 + FINALISTS] + limits
        for entry in finalists:
            entry.turns.clear()
        # A kernel that reclaims idle pages may have taken some while the others were probed.
        page_cache.warm(sorted({file for entry in finalists for file in self.files_of(entry.contender)}))
        for _ in range(self.rounds):
            for entry in finalists:
                if entry.contender.name not in self.absent:
                    with self.excusing(entry.contender):
                        seconds = self.turn_s / 2 if entry.contender is bare else self.turn_s
                        entry.turns.append(entry.trial.turn(seconds, settle_s=self.turn_s / 10))
        self.close()
        for entry in finalists:
            entry.warn_unless_warm()
        self.entries = [entry for entry in self.entries if entry.contender.name not in self.absent]
        return None if bare.name in self.absent else limits[0].figures()

    def cold_turn(self, contender: Contender, settings: Settings, samples: float) -> Entry:
        """Evicts before the loader starts, so that it reads nothing ahead warm, and again once it runs.

        It takes at most a third of the data's `samples`, since more would find the page cache warm again.
        """
        files = self.files_of(contender)
        page_cache.evict(files)
        trial, _, batch = self.start(contender, settings)
        self.check(batch)
        trial.turn(0, settle_s=0)
        page_cache.evict(files)
        made_ahead = 4 + readers_in(settings)
        turn = trial.turn(self.turn_s, settle_s=0, skipped_batches=made_ahead, most=samples / 3)
        trial.close()
        return Entry(contender, settings, trial, [turn])

    def run_cold(self, samples: float, has_target: bool) -> None:
        """The fastest peer also tries more readers, to hide the waits. It and we then get two more turns."""
        entries = []
        for warm in self.entries if has_target else self.entries[: 1 + FINALISTS]:
            with self.excusing(warm.contender):
                entries.append(self.cold_turn(warm.contender, warm.settings, samples))
        entries[1:] = sorted(entries[1:], key=lambda entry: -entry.turns[0].rate)
        if not entries[0].turns[0].disk_bytes:
            print("  warning: nothing was read from a disk, so the cold figures are warm", file=sys.stderr)
        for first in entries[1:2]:
            readers = "workers" if "workers" in first.settings else "threads"
            with self.excusing(first.contender):
                second = self.cold_turn(first.contender, first.settings | {readers: 4 * CPUS}, samples)
                entries[1] = best_of([first, second])
        for entry in entries[:2] * (self.rounds // 2):
            with self.excusing(entry.contender):
                entry.turns += self.cold_turn(entry.contender, entry.settings, samples).turns
        self.entries = entries

    def result(
        self, key: str, work: str, unit: str, figures: list[Figures], target: Target | None = None
    ) -> Result:
        """`figures` starts with ours."""
        check = "all equal to the source"
        if sameness.is_resampled(self.work):
            check = f"all within {20 * math.log10(self._largest_difference or 1e-10):.0f} dB of the reference"
        absent = {
            name: why for name, why in self.absent.items() if name not in {each.name for each in figures}
        }
        return Result(
            key, work, unit, figures[0], figures[1:], target or Target(), check=check, absent=absent
        )
