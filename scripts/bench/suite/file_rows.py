"""The rows about a shared file system, with their targets."""

import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from common import shardwave

from . import page_cache
from .data import Data
from .race import Race
from .results import Figures, Options, Result, Target, figure
from .roster import DATALOADER, OURS, Contender
from .sustained import Span, fastest_first, run_once
from .trials import Hosts
from .work import FileSystem, Settings, Work

MIXED_SOURCES = 4
MOST_OPEN_FILES = 256 + 64
"""Those that a process keeps open, and an allowance for those that it is reading."""
TURN = Span(settle_s=1, seconds=3)
PROBE = Span(settle_s=0.3, seconds=1)


class FileRows:
    NAMES = ("unindexed", "lookups", "slow-files")

    def __init__(self, hosts: Hosts, options: Options) -> None:
        self._hosts = hosts
        self._options = options
        self._data = Data(options)
        self._counted = FileSystem(options.data)
        self._slow = FileSystem(options.data, lookup_s=0.002, read_s=0.005)

    def _race(self, work: Work) -> closing[Race]:
        return closing(Race(self._hosts, self._options, work))

    def _parts(self) -> list[Path]:
        return [self._data.speech_manifest(part, MIXED_SOURCES).source for part in range(MIXED_SOURCES)]

    def make_data(self, _row: str) -> None:
        self._data.speech_manifest()
        self._parts()

    def measure(self, row: str) -> list[Result]:
        utterances = self._data.utterances()
        page_cache.warm(page_cache.files_in([utterances.source]))
        folder = replace(utterances, kind="speech_crops")
        if row == "unindexed":
            return self._unindexed("folder", folder) + self._unindexed(
                "manifest", self._data.speech_manifest()
            )
        shardwave("index", folder.source)
        return self._at_start(folder) + self._running(folder) if row == "lookups" else self._speed(utterances)

    def _unindexed(self, kind: str, work: Work) -> list[Result]:
        results, shares = [], []
        sizes = [recording.path.stat().st_size for recording in work.recordings]
        title = f"First batch of a new {kind} of FLAC"
        for key, place, file_system in (("", "", self._counted), ("-slow", ", slow files", self._slow)):
            with self._race(replace(work, file_system=file_system)) as race:
                own, peer = Figures(OURS.name), Figures(DATALOADER.name, settings="workers=0")
                turns: list[tuple[Contender, Settings, Figures]] = [
                    (OURS, {"fresh_index": True}, own),
                    (DATALOADER, {"workers": 0}, peer),
                ]
                for contender, settings, figures in turns * race.rounds:
                    if sum(figures.values) < 1:
                        trial, seconds, batch = race.start(contender, settings, race.work)
                        if contender is OURS:
                            shares.append(100 * trial.counts_at_first_batch()["read_bytes"] / sum(sizes))
                        trial.close()
                        race.check(batch)
                        figures.values.append(seconds)
                result = race.result(f"files-{kind}{key}", title + place, "s", [own, peer], Target(0.5))
            # With all of a batch's files read side by side, after the folder or the manifest.
            waits = Figures("two look-ups and two reads", [2 * (file_system.lookup_s + file_system.read_s)])
            results.append(replace(result, absent={}, limit=waits if waits.median else None))
        least = ("the batch's own files", 100 * work.batch_size / work.rows)
        return [
            *results,
            figure(f"files-{kind}-bytes", "Most bytes read until then", "%", max(shares), 5, least),
        ]

    def _at_start(self, folder: Work) -> list[Result]:
        first, *others = self._parts()
        for part in (first, *others):
            shardwave("index", part)
        mixture = replace(folder, source=first, mixed_with=tuple(others))
        results = []
        for key, what, work in (
            ("start", "a folder", folder),
            ("mixture", f"{MIXED_SOURCES} manifests", mixture),
        ):
            with self._race(folder) as race:
                trial, _, batch = race.start(OURS, {}, replace(work, file_system=self._slow))
                lookups = trial.counts_at_first_batch()["lookups"]
                rows = batch["row"] * MIXED_SOURCES + batch["source"] if work is mixture else batch["row"]
                race.check({**batch, "row": rows})
            title, least = f"Look-ups until the first batch of {what}", ("one for each row", work.batch_size)
            results.append(figure(f"files-lookups-{key}", title, "look-ups", lookups, 500, least))
        return results

    def _running(self, folder: Work) -> list[Result]:
        work = replace(folder, file_system=self._counted)
        with self._race(work) as race, tempfile.TemporaryDirectory(dir=self._options.scratch) as cache:
            trial = race.start(OURS, {}, work)[0]
            trial.turn(10, most=work.rows)
            open_files = trial.counts()["most_open_files"]
            trial.close()

            cached = replace(work, cache=Path(cache))
            race.start(OURS, {"one_pass": True}, cached)[0].close()
            trial, _, batch = race.start(OURS, {}, cached)
            race.check(batch)
            first_epoch = trial.turn(20, settle_s=0, most=work.rows).per_sample("lookups")
            trial.turn(20, most=work.rows)
            # Two speeds tell what comes with the rows from what comes with time.
            slow, fast = (trial.turn(2 * race.turn_s, pause_s=pause_s) for pause_s in (0.2, 0))
            race.close()
        slow_rate, fast_rate = (turn.per_sample("lookups") * turn.rate for turn in (slow, fast))
        per_row = max(0.0, (fast_rate - slow_rate) / (fast.rate - slow.rate))
        per_second = max(0.0, slow_rate - per_row * slow.rate)
        return [
            figure(
                "files-lookups-first",
                "Look-ups for each row from a warm cache, first epoch",
                "look-ups",
                round(first_epoch, 2),
                0,
            ),
            figure(
                "files-lookups-row",
                "Look-ups for each row from a warm cache, later epochs",
                "look-ups",
                round(per_row, 2),
                0,
            ),
            figure("files-lookups-sweep", "Look-ups each second beside those", "look-ups", round(per_second)),
            figure("files-open", "Most open files in an epoch", "files", open_files, MOST_OPEN_FILES),
        ]

    def _speed(self, utterances: Work) -> list[Result]:
        work = replace(utterances, file_system=self._slow)
        with self._race(work) as race:
            own = run_once(race, OURS, {}, work, TURN)
            probes = []
            for peer in race.peers:
                with race.excusing(peer):
                    probes.append([run_once(race, peer, settings, work, PROBE) for settings in peer.settings])
            peers = fastest_first(probes)
            for best in peers[:1]:
                best.turns = run_once(race, best.contender, best.settings, work, TURN).turns
            limit = run_once(race, Contender("libFLAC", "bare"), {}, utterances, PROBE).figures()
            figures = [entry.figures() for entry in (own, *peers)]
            title = "Utterances of FLAC in buckets, slow files"
            return [
                replace(race.result("files-utterances", title, "audio s/s", figures, Target(1)), limit=limit)
            ]
