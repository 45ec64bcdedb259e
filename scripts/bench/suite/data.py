"""Makes the data of each row once, from the music and speech that `scripts/bench/run` has fetched."""

import json
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import soundfile
from common import CPUS

from .results import Options
from .work import (
    LATENT_COLUMNS,
    MANIFEST_PERIOD,
    SOURCE_HZ,
    SPEECH_CLIP_SECONDS,
    SPEECH_HZ,
    TRACE_SHAPE,
    Recording,
    Work,
)


def made(folder: Path, fill: Callable[[Path], object]) -> Path:
    """The folder, which is filled if it is missing and appears only when it is whole."""
    if not folder.exists():
        print(f"Making {folder}", file=sys.stderr)
        partial = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        fill(partial)
        partial.rename(folder)
    return folder


def recordings_in(folder: Path) -> list[Recording]:
    return [Recording(path, soundfile.info(path).frames) for path in sorted(folder.iterdir())]


def first_seconds(recordings: list[Recording], seconds: float) -> list[Recording]:
    ends = np.cumsum([recording.frames for recording in recordings]) / SOURCE_HZ
    return recordings[: np.searchsorted(ends, seconds) + 1]


class Data:
    def __init__(self, options: Options) -> None:
        self.quick = options.quick
        self.folder = options.data
        self.packages = options.data.parent / "packages"

    def _write_music(self, folder: Path) -> None:
        for archive in self.packages.rglob("*.pk3"):
            with zipfile.ZipFile(archive) as songs:
                songs.extractall(archive.parent)
            archive.unlink()
        infos = [soundfile.info(path) for path in sorted(self.packages.rglob("*.ogg"), reverse=True)]
        originals = [
            Recording(Path(info.name), info.frames)
            for info in infos
            if (info.samplerate, info.channels) == (SOURCE_HZ, 2) and info.duration > 60
        ]
        originals = originals[:8] if self.quick else first_seconds(originals, 15_500)
        for suffix in ("wav", "flac", "mp3"):
            (folder / suffix).mkdir()

        def encode(number: int) -> None:
            wav, flac, mp3 = (folder / f"{suffix}/{number:03}.{suffix}" for suffix in ("wav", "flac", "mp3"))
            ffmpeg = ["ffmpeg", "-nostdin", "-v", "error", *(["-t", "30"] if self.quick else []), "-i"]
            subprocess.run([*ffmpeg, originals[number].path, "-map_metadata", "-1", wav], check=True)
            subprocess.run([*ffmpeg, wav, "-b:a", "192k", "-compression_level", "9", mp3], check=True)
            # Unlike ffmpeg, sox writes a seek table, which the peers' decoders use.
            subprocess.run(["sox", wav, "-C", "5", flac], check=True)

        with ThreadPoolExecutor(CPUS) as pool:
            list(pool.map(encode, range(len(originals))))

    def crops(self, suffix: str) -> Work:
        folder = made(self.folder / "music", self._write_music) / suffix
        songs = recordings_in(folder)
        return Work("crops", folder, len(songs), recordings=songs)

    def clips(self, seconds: int) -> Work:
        """The first so many seconds of FLAC, to be prepared."""

        def link(folder: Path) -> None:
            for song in first_seconds(self.crops("flac").recordings, seconds):
                (folder / song.path.name).hardlink_to(song.path)

        folder = made(self.folder / f"flac-{seconds}s", link)
        songs = recordings_in(folder)
        return Work("clips", folder, sum(song.clips for song in songs), recordings=songs)

    def _write_speech(self, folder: Path) -> None:
        originals = sorted((self.packages / "festvox-ru").rglob("*.wav"))
        for path in originals[:200] if self.quick else originals:
            first = folder / f"0-{path.stem}.flac"
            soundfile.write(first, soundfile.read(path, dtype="int16")[0], SPEECH_HZ)
            for copy in range(1, 1 if self.quick else 8):
                shutil.copyfile(first, folder / f"{copy}-{path.stem}.flac")

    def utterances(self) -> Work:
        folder = made(self.folder / "speech", self._write_speech)
        recordings = recordings_in(folder)
        return Work("utterances", folder, len(recordings), recordings=recordings)

    def joined_speech(self) -> list[Recording]:
        def join(folder: Path) -> None:
            with soundfile.SoundFile(folder / "all.wav", "w", SPEECH_HZ, 1, "PCM_16") as file:
                for path in sorted((self.packages / "festvox-ru").rglob("*.wav")):
                    file.write(soundfile.read(path, dtype="int16")[0])

        return recordings_in(made(self.folder / "speech-joined", join))

    def speech_clips(self) -> Work:
        rows = 1024 if self.quick else 16_384
        joined = self.joined_speech()
        work = Work("speech_clips", self.folder / "speech-clips/clips.jsonl", rows, recordings=joined)

        def write(folder: Path) -> None:
            fields = {"path": "../speech-joined/all.wav", "duration": SPEECH_CLIP_SECONDS}
            lines = (fields | {"offset": work.speech_clip_start(row) / SPEECH_HZ} for row in range(rows))
            (folder / work.source.name).write_text("".join(f"{json.dumps(line)}\n" for line in lines))

        made(work.source.parent, write)
        return work

    def _songs(self, name: str, originals: list[Recording]) -> Work:
        def link(folder: Path) -> None:
            for number, song in enumerate(originals):
                (folder / f"{number:03}.wav").hardlink_to(song.path)

        folder = made(self.folder / name, link)
        return Work("songs", folder, len(originals), recordings=recordings_in(folder))

    def many_songs(self) -> Work:
        """So many that few crops of a turn meet an earlier one."""
        return self._songs("songs", 2 * self.crops("wav").recordings)

    def few_songs(self) -> Work:
        """So few that a cache is soon filled."""
        return self._songs("few-songs", first_seconds(self.crops("wav").recordings, 5400))

    def speech_manifest(self, part: int = 0, parts: int = 1) -> Work:
        """Of the utterances, or of one in so many. It gives no durations."""
        recordings = self.utterances().recordings[part::parts]

        def write(folder: Path) -> None:
            lines = ({"path": f"../speech/{recording.path.name}"} for recording in recordings)
            (folder / "rows.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))

        folder = made(self.folder / f"speech-manifest-{part}-of-{parts}", write)
        return Work("speech_crops", folder / "rows.jsonl", len(recordings), recordings=recordings)

    def latents(self) -> Work:
        rows = 128 if self.quick else 1280

        def write(folder: Path) -> None:
            rng = np.random.default_rng(0)
            columns = {}
            for name, (dtype, shape) in LATENT_COLUMNS.items():
                # As float16, these bits are finite too.
                rng.integers(0x3C00, size=(rows, *shape), dtype=np.uint16).tofile(folder / f"{name}.bin")
                columns[name] = {"storage": "memmap", "path": f"{name}.bin", "dtype": dtype, "shape": shape}
            described = {
                "format": "shardwave-dataset",
                "version": 1,
                "splits": {"train": {"columns": columns}},
            }
            (folder / "dataset.json").write_text(json.dumps(described))

        return Work("latents", made(self.folder / "latents", write), rows)

    def traces(self, gzip: bool) -> Work:
        rows = 500 if self.quick else 7000
        layout = {"chunks": (1, *TRACE_SHAPE), "compression": "gzip", "shuffle": True} if gzip else {}

        def write(folder: Path) -> None:
            """Random walks in whole counts, which compress about as well as a seismometer's output."""
            rng = np.random.default_rng(0)
            with h5py.File(folder / "traces.h5", "w") as file:
                array = file.create_dataset("data", (rows, *TRACE_SHAPE), "f4", **layout)
                for first in range(0, rows, 500):
                    steps = 30 * rng.standard_normal((500, *TRACE_SHAPE), np.float32)
                    array[first : first + 500] = steps.cumsum(axis=-1).round()

        folder = made(self.folder / ("hdf5-gzip" if gzip else "hdf5"), write)
        return Work("traces", folder / "traces.h5", rows, batch_size=64)

    def manifest(self) -> Work:
        rows = 200_000 if self.quick else 10_000_000
        work = Work("manifest", self.folder / "manifest/rows.jsonl", rows, 8, self.crops("wav").recordings)

        def write(folder: Path) -> None:
            period = "".join(
                json.dumps({"path": f"../music/wav/{song.path.name}", "offset": second, "duration": 1}) + "\n"
                for song, second in map(work.manifest_line, range(MANIFEST_PERIOD))
            )
            with (folder / work.source.name).open("w") as file:
                file.writelines([period] * (rows // MANIFEST_PERIOD))

        made(work.source.parent, write)
        return work
