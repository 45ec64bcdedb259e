"""The rows about an object store, with their targets."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from common import CPUS, shardwave

from . import page_cache
from .data import Data, made
from .race import Entry, Race
from .results import Figures, Options, Result, Target, figure
from .roster import OURS, Contender
from .store import DELAY_MS, LINK_BYTES_PER_SECOND, Store
from .sustained import Span, fastest_first, run_once
from .trials import Hosts
from .work import SPEECH_CLIP_FRAMES, STEREO_SECOND_BYTES, Settings, Work

CLIP_BYTES = 2 * SPEECH_CLIP_FRAMES
STORE = Contender("the store's rate for a bare client", "bare")
TURN = Span(settle_s=2, seconds=4)
LIMITED_TURN = Span(settle_s=4, seconds=10)
BARE_TURN = Span(settle_s=0.5, seconds=1.5)


class StoreRows:
    """Closing it stops the store."""

    NAMES = ("store-clips", "store-crops", "warm-cache")

    def __init__(self, hosts: Hosts, options: Options) -> None:
        self._hosts = hosts
        self._options = options
        self._data = Data(options)

    @cached_property
    def _store(self) -> Store:
        return Store(self._options)

    def close(self) -> None:
        if "_store" in vars(self):
            self._store.close()
            del self._store

    def _race(self, row: str) -> closing[Race]:
        works = (self._data.speech_clips, self._data.many_songs, self._data.few_songs)
        return closing(Race(self._hosts, self._options, works[self.NAMES.index(row)]()))

    def _in_store(self, race: Race, peer: Contender) -> Work:
        def write(folder: Path) -> None:
            (folder / "data").mkdir()
            race.write(peer.module, folder / "data", {"workers": CPUS})

        name = f"{peer.module}-clips"
        return self._store.located(race.work, name, self._store.server.bucket(name, write))

    def _on_disk(self, work: Work) -> Work:
        folder = self._options.data / "prepared/songs/ours"
        made(folder, lambda partial: shardwave("prepare", work.source, partial))
        return replace(work, prepared=folder)

    def _warmed(self, work: Work) -> Work:
        """The server's own disk is no part of any row."""
        assert work.bucket
        page_cache.warm(self._store.server.volumes_of(work.bucket.name))
        return work

    @contextmanager
    def _with_empty_cache(self, work: Work) -> Iterator[Work]:
        with tempfile.TemporaryDirectory(dir=self._options.scratch) as folder:
            yield replace(work, cache=Path(folder))

    def make_data(self, row: str) -> None:
        with self._race(row) as race:
            self._store.ours(race.work)
            for peer in race.peers:
                with race.excusing(peer):
                    self._in_store(race, peer)
            if row == "warm-cache":
                self._on_disk(race.work)

    def measure(self, row: str) -> list[Result]:
        with self._race(row) as race:
            rows = (self._clips, self._crops, self._warm_cache)
            return rows[self.NAMES.index(row)](race, self._warmed(self._store.ours(race.work)))

    def _peer(self, race: Race, peer: Contender, settings: Settings, work: Work, span: Span) -> Entry:
        """It ends within the first epoch, after which a peer would read from its own cache."""
        with self._with_empty_cache(work) as cached:
            return run_once(race, peer, settings, cached, span._replace(most=0.6 * work.rows))

    def _limit(self, race: Race, work: Work, sample_bytes: int, request_bytes: int, readers: int) -> Figures:
        settings = {"sample_bytes": sample_bytes, "request_bytes": request_bytes, "connections": readers}
        return run_once(race, STORE, settings, work, BARE_TURN).figures()

    def _clips(self, race: Race, ours: Work) -> list[Result]:
        own = run_once(race, OURS, {}, ours, TURN)
        limit = self._limit(race, ours, CLIP_BYTES, request_bytes=8 << 20, readers=16)
        own_limited = run_once(race, OURS, {}, self._store.over_limited_link(ours), LIMITED_TURN)

        probes: list[list[Entry]] = []
        for peer in race.peers:
            with race.excusing(peer):
                work = self._warmed(self._in_store(race, peer))
                probes.append([self._peer(race, peer, settings, work, TURN) for settings in peer.settings])
        peers, limited = fastest_first(probes), []
        for best in peers[:1]:
            work = self._warmed(self._in_store(race, best.contender))
            with race.excusing(best.contender):
                # Each further worker would only add a buffer to fill before the first batch.
                work = self._store.over_limited_link(work)
                limited.append(
                    self._peer(race, best.contender, best.settings | {"workers": CPUS}, work, LIMITED_TURN)
                )

        title, megabytes = f"8 s clips from a store at {DELAY_MS} ms", LINK_BYTES_PER_SECOND / 1e6
        free = race.result(
            "store-clips", title, "rows/s", [each.figures() for each in (own, *peers)], Target(1.5)
        )
        on_link = race.result(
            "store-link",
            f"{title} and {megabytes:g} MB/s",
            "rows/s",
            [each.figures() for each in (own_limited, *limited)],
            Target(share_of_limit=0.9),
        )
        link = Figures("the link", [LINK_BYTES_PER_SECOND / CLIP_BYTES])
        return [replace(free, limit=limit), replace(on_link, limit=link)]

    def _crops(self, race: Race, ours: Work) -> list[Result]:
        plain = run_once(race, OURS, {}, ours, TURN)
        with self._with_empty_cache(ours) as work:
            cached = run_once(race, OURS, {}, work, TURN)
        limit = self._limit(race, ours, STEREO_SECOND_BYTES, STEREO_SECOND_BYTES, readers=128)

        title = f"1 s crops of songs from a store at {DELAY_MS} ms"
        without = replace(plain.figures(), name="shardwave without a cache")
        speeds = [
            race.result("store-crops", title, "crops/s", [plain.figures()], Target(at_least=1000)),
            race.result(
                "store-empty-cache",
                f"{title}, empty cache",
                "crops/s",
                [cached.figures(), without],
                Target(0.9),
            ),
        ]
        requests = plain.turns[0].per_sample("requests")
        fetched = cached.turns[0].per_sample("answer_bytes") / STEREO_SECOND_BYTES
        return [
            replace(speeds[0], limit=limit),
            figure(
                "store-requests", "Requests for each such crop", "requests", requests, 1.5, ("one request", 1)
            ),
            replace(speeds[1], limit=limit, absent={}),
            figure(
                "store-fetched",
                "Bytes fetched for each one used, empty cache",
                "bytes",
                fetched,
                None,
                ("one", 1),
            ),
        ]

    def _warm_cache(self, race: Race, ours: Work) -> list[Result]:
        """The cache's source is the store, whose proxy shows whether anything is still fetched."""
        local = self._on_disk(race.work)
        with self._with_empty_cache(ours) as cached:
            race.start(OURS, {"one_pass": True}, cached)[0].close()
            page_cache.warm(page_cache.files_in([local.path]))
            entries = []
            for name, work in ((OURS.name, cached), ("shardwave from the page cache", local)):
                trial, _, batch = race.start(OURS, {}, work)
                race.check(batch)
                trial.turn(race.turn_s)
                entries.append(Entry(replace(OURS, name=name), {}, trial, []))
            for _ in range(race.rounds):
                for entry in entries:
                    entry.turns.append(entry.trial.turn(race.turn_s))
            race.close()
        if fetched := sum(turn.counts["answer_bytes"] for turn in entries[0].turns):
            print(f"  warning: {fetched:,} bytes came from the store, and not the cache", file=sys.stderr)
        figures = [entry.figures() for entry in entries]
        result = race.result(
            "store-warm-cache", "1 s crops of songs from a warm cache", "crops/s", figures, Target(0.8)
        )
        return [replace(result, limit=replace(figures[1], name="the page cache"), absent={})]
