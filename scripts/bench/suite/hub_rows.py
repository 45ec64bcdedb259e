"""The row about Parquet in the three layouts of the Hugging Face hub, with its targets."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet
import soundfile
from common import CPUS, shardwave

from .data import Data, made, recordings_in
from .race import Race
from .results import Options, Result, Target, figure
from .roster import DATASETS, DATASETS_STREAMING, OURS, Contender
from .trials import Hosts
from .work import HUB_CLIP_FRAMES, SPEECH_HZ, FileSystem, Work

SHARDS = 4
SMALL_PAGES = {
    "row_group_size": 600,
    "write_page_index": True,
    "use_content_defined_chunking": {"min_chunk_size": 256 << 10, "max_chunk_size": 1 << 20, "norm_level": 0},
}
# For each layout: its description, and the options with which those versions of `datasets` call pyarrow.
LAYOUTS: dict[str, tuple[str, dict[str, Any]]] = {
    "dictionary": ("one Snappy page for 100 rows", {"row_group_size": 100}),
    "pages": ("Snappy pages of 1 MB", SMALL_PAGES),
    "plain": ("uncompressed pages", SMALL_PAGES | {"compression": "none", "use_dictionary": False}),
}


def flac_clip(work: Work, row: int) -> bytes:
    samples, _ = soundfile.read(
        work.recordings[0].path, HUB_CLIP_FRAMES, work.hub_clip_start(row), dtype="int16"
    )
    file = io.BytesIO()
    soundfile.write(file, samples, SPEECH_HZ, format="FLAC")
    return file.getvalue()


def write_layouts(work: Work, folder: Path) -> None:
    for shard in range(SHARDS):
        rows = range(shard * work.rows // SHARDS, (shard + 1) * work.rows // SHARDS)
        with ThreadPoolExecutor(CPUS) as pool:
            clips = pool.map(partial(flac_clip, work), rows)
        audio = [{"bytes": clip, "path": f"{row}.flac"} for row, clip in zip(rows, clips, strict=True)]
        table = pyarrow.table({"row": rows, "audio": audio})
        for name, (_, options) in LAYOUTS.items():
            (folder / name).mkdir(exist_ok=True)
            pyarrow.parquet.write_table(
                table, folder / name / f"train-{shard:05}-of-{SHARDS:05}.parquet", **options
            )


class HubRows:
    NAMES = ("parquet",)

    def __init__(self, hosts: Hosts, options: Options) -> None:
        self._hosts = hosts
        self._options = options

    def _race(self, work: Work) -> closing[Race]:
        return closing(Race(self._hosts, self._options, work))

    def _work(self, layout: str) -> Work:
        def encode(folder: Path) -> None:
            speech = Data(self._options).joined_speech()[0].path
            soundfile.write(folder / "all.flac", soundfile.read(speech, dtype="int16")[0], SPEECH_HZ)

        folder = self._options.data / "hub-clips"
        recordings = recordings_in(made(self._options.data / "speech-joined-flac", encode))
        work = Work("hub_clips", folder / layout, 64 if self._options.quick else 1600, recordings=recordings)
        made(folder, partial(write_layouts, work))
        return work

    def make_data(self, _row: str) -> None:
        with self._race(self._work("plain")) as race:
            race.prepare_all()

    def measure(self, _row: str) -> list[Result]:
        return [result for layout in LAYOUTS for result in self._layout(layout)]

    def _layout(self, layout: str) -> list[Result]:
        work = self._work(layout)
        key, title = f"parquet-{layout}", f"Shuffled 10 s FLAC clips from Parquet, {LAYOUTS[layout][0]}"
        shardwave("index", work.source)  # `datasets` has its copy in Arrow too.
        with self._race(work) as race:
            race.probe_all()
            limit = race.run_finals(Contender("libFLAC", "bare"))
            figures = [entry.figures() for entry in race.entries]
            rates = replace(race.result(key, title, "rows/s", figures), limit=limit)
            counted = race.start(OURS, {}, replace(work, file_system=FileSystem(work.source)))[0]
            # Long enough that what is read ahead at its ends hardly counts.
            read_bytes = counted.turn(4 * race.turn_s).per_sample("read_bytes")
        clips = pyarrow.parquet.read_table(work.source, columns=["audio"])["audio"]
        clip_bytes = sum(clip["bytes"].as_buffer().size for clip in clips) / work.rows
        return [
            replace(rates, target=Target(5), rival_name=DATASETS.name),
            replace(
                rates,
                key=f"{key}-streaming",
                work="The same, against streaming",
                target=Target(2),
                rival_name=DATASETS_STREAMING.name,
            ),
            figure(
                f"{key}-bytes",
                "Bytes read for each one used",
                "bytes",
                round(read_bytes / clip_bytes, 2),
                1.5,
            ),
        ]
