"""The rows about data, with their targets."""

import os
import shutil
import sys
from contextlib import closing
from dataclasses import replace

from common import CPUS, shardwave

from . import page_cache
from .data import Data
from .race import Race, describe
from .results import Figures, Options, Result, Target
from .roster import CANNOT_RESUME, DATALOADER, DATASETS, OURS, WITH_FORMATS, WORKERS, Contender
from .sameness import DifferentSamples
from .trials import Hosts
from .work import CLIP_SECONDS, SOURCE_HZ, SPEECH_HZ, Settings, Work

SHARDS_SECONDS = 5400
PREPARE_SECONDS = 1800
FLAC_AND_FILTER = "libFLAC and the filter's arithmetic"
# For each row: its work, unit, target and limit.
LOADING = {
    "wav": ("1 s stereo crops, 44.1 to 48 kHz, from WAV", "crops/s", Target(3), "the filter's arithmetic"),
    "flac": ("1 s stereo crops, 44.1 to 48 kHz, from FLAC", "crops/s", Target(1.8), FLAC_AND_FILTER),
    "mp3": (
        "1 s stereo crops, 44.1 to 48 kHz, from MP3",
        "crops/s",
        Target(1.8),
        "mpg123 and the filter's arithmetic",
    ),
    "shards": (
        "1 s stereo crops from prepared pcm16",
        "crops/s",
        Target(share_of_limit=0.7),
        "a converting copy",
    ),
    "utterances": ("Utterances of 16 kHz FLAC in buckets", "audio s/s", Target(1.5), "libFLAC"),
    "latents": ("VAE, semantic and codec rows", "rows/s", Target(4, share_of_limit=0.8), "a memory copy"),
    "hdf5-gzip": ("HDF5 rows (3, 6000), gzip", "rows/s", Target(3), "libdeflate"),
    "hdf5": ("HDF5 rows (3, 6000), contiguous", "rows/s", Target(share_of_limit=0.7), "a memory copy"),
}


COLD_TARGETS = {"latents": Target(1.2)}


def samples_in(work: Work) -> float:
    frames = sum(recording.frames for recording in work.recordings)
    return {"crops": frames / SOURCE_HZ, "utterances": frames / SPEECH_HZ}.get(work.kind, work.rows)


def memory(race: Race, key: str, work: str) -> Result:
    """Of each at its fastest settings, and against the fastest."""
    figures = [
        Figures(
            entry.contender.name,
            [turn.private_bytes / 1e6 for turn in entry.turns],
            [],
            describe(entry.settings),
        )
        for entry in race.entries
    ]
    fastest = max(race.entries[1:], key=lambda entry: entry.figures().median, default=None)
    result = race.result(key, work, "MB", figures)
    return replace(result, rival_name=fastest.contender.name if fastest else None)


class DataRows:
    NAMES = (*LOADING, "prepare", "start")

    def __init__(self, hosts: Hosts, options: Options) -> None:
        self._hosts = hosts
        self._options = options
        self._data = Data(options)

    def _race(self, work: Work) -> closing[Race]:
        return closing(Race(self._hosts, self._options, work))

    def _work(self, row: str) -> Work:
        match row:
            case "wav" | "flac" | "mp3":
                return self._data.crops(row)
            case "shards" | "prepare":
                return self._data.clips(SHARDS_SECONDS if row == "shards" else PREPARE_SECONDS)
            case "hdf5" | "hdf5-gzip":
                return self._data.traces(gzip=row == "hdf5-gzip")
            case "utterances":
                return self._data.utterances()
            case "latents":
                return self._data.latents()
        return self._data.manifest()

    def make_data(self, row: str) -> None:
        with self._race(self._work(row)) as race:
            if row != "prepare":
                race.prepare_all()

    def measure(self, row: str) -> list[Result]:
        work = self._work(row)
        os.sync()  # Pages that are not yet written could not be evicted.
        if row in LOADING:
            return self._loading(row, work)
        return self._prepare(work) if row == "prepare" else self._start(work)

    def _loading(self, key: str, work: Work) -> list[Result]:
        title, unit, target, limit = LOADING[key]
        with self._race(work) as race:
            race.probe_all()
            bare = race.run_finals(
                Contender(limit, "bare", format="dataloader" if work.kind == "clips" else None)
            )
            warm = race.result(key, title, unit, [entry.figures() for entry in race.entries], target)
            results = [replace(warm, limit=bare)]
            if key == "wav":
                results.append(memory(race, "memory", "Private memory, loading crops from WAV"))

            race.run_cold(samples_in(work), has_target=key == "latents")
            files = race.files_of(race.ours)
            # A crop needs only its own second of a clip.
            samples = samples_in(work) * (CLIP_SECONDS if work.kind == "clips" else 1)
            bytes_per_sample = sum(file.stat().st_size for file in files) / samples
            disk = Figures(
                "the disk", [page_cache.disk_bytes_per_second(files, race.turn_s) / bytes_per_sample]
            )
            cold = race.result(
                f"{key}-cold",
                f"{title}, cold",
                unit,
                [entry.figures() for entry in race.entries],
                COLD_TARGETS.get(key),
            )
            return [*results, replace(cold, limit=min(disk, bare or disk, key=lambda each: each.median))]

    def _prepare(self, work: Work) -> list[Result]:
        seconds = sum(song.frames for song in work.recordings) / SOURCE_HZ
        folder = self._options.data / "written"
        script = replace(DATALOADER, name="multiprocessing")

        def write(writer: Contender, figures: Figures) -> None:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            os.sync()
            is_ours = writer.name == OURS.name
            with race.excusing(writer):
                elapsed, cpu_s = race.write(writer.module, folder, {} if is_ours else {"workers": CPUS})
                if not figures.values:
                    trial, _, batch = race.start(
                        writer, {} if is_ours else WORKERS[0], replace(work, prepared=folder)
                    )
                    trial.close()
                    race.check(batch)
                figures.values.append(seconds / elapsed)
                figures.cpu_s.append(cpu_s / seconds)
                print(f"  {writer.name}: {elapsed:.2f} s", file=sys.stderr)

        with self._race(work) as race:
            race.absent = dict.fromkeys(("SPDL", "torchcodec", "DALI"), "has no format of its own")
            page_cache.warm(page_cache.files_in([work.source]))
            writers = [(OURS, Figures(OURS.name))]
            writers += [
                (peer, Figures(peer.name, settings=f"workers={CPUS}"))
                for peer in (script, *WITH_FORMATS, DATASETS)
            ]
            for writer, own in writers:
                write(writer, own)
            fastest = max(writers[1:], key=lambda each: sum(each[1].values))
            for writer, own in [writers[0], fastest] * (race.rounds // 2):
                if writer.name not in race.absent:
                    write(writer, own)
            shutil.rmtree(folder)

            bare, limit = Contender(FLAC_AND_FILTER, "bare"), None
            with race.excusing(bare):
                turn = race.start(bare, {}, replace(work, kind="crops"))[0].turn(race.turn_s)
                limit = Figures(bare.name, [turn.rate], [turn.cpu_s])
            figures = [own for writer, own in writers if writer.name not in race.absent]
            result = race.result("prepare", "`prepare` of FLAC, to 48 kHz", "audio s/s", figures, Target(2))
            return [replace(result, limit=limit)]

    def _start(self, work: Work) -> list[Result]:
        rows = f"{work.rows:,} rows"
        resumed_step = work.rows // 10
        first_rows: dict[str, list[int]] = {}

        def seconds_to_batch(contender: Contender, settings: Settings, step: int) -> float:
            trial, seconds, batch = race.start(
                contender, settings, replace(race.work_of(contender), step=step)
            )
            trial.close()
            race.check(batch)
            if not step:
                first_rows[contender.name] = batch["row"].tolist()
            elif batch["row"].tolist() == first_rows.get(contender.name):
                raise DifferentSamples("it starts over, and does not resume")
            return seconds

        def contest(key: str, title: str, step: int, peers: list[Contender]) -> Result:
            """Workers only delay a first batch, so the peers have as few as they can."""
            figures = {
                each.name: Figures(each.name, settings=describe(each.settings[0])) for each in (OURS, *peers)
            }
            for _ in range(race.rounds):
                for contender in (OURS, *peers):
                    own = figures[contender.name].values
                    if contender.name not in race.absent and sum(own) < 1:
                        with race.excusing(contender):
                            own.append(seconds_to_batch(contender, contender.settings[0], step))
            return race.result(
                key, title, "s", [each for each in figures.values() if each.values], Target(at_most=0.5)
            )

        with self._race(work) as race:
            shardwave("index", work.source)  # The peers have their indexes and formats too.
            race.peers = [replace(peer, settings=peer.settings[:2]) for peer in race.peers]
            race.probe_all()
            race.close()
            at_scale = memory(race, "memory-at-scale", f"Private memory at {rows}")
            first = contest("first-batch", f"First batch at {rows}", 0, race.peers)
            race.absent |= CANNOT_RESUME
            return [
                first,
                contest("resume", f"Resuming at step {resumed_step:,}", resumed_step, race.peers),
                at_scale,
            ]
