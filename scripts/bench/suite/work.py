"""What all contenders of a row are asked to load."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

SOURCE_HZ = 44_100
TARGET_HZ = 48_000
SPEECH_HZ = 16_000
COMMON_GRID_HZ = 300
"""How often a frame at the source's rate and one at the target's begin together."""
CLIP_SECONDS = 2
"""Of prepared audio. Most peers read a whole clip for each crop, so short clips suit them."""
CLIP_FRAMES = CLIP_SECONDS * TARGET_HZ
SPEECH_CLIP_SECONDS = 8
SPEECH_CLIP_FRAMES = SPEECH_CLIP_SECONDS * SPEECH_HZ
HUB_CLIP_FRAMES = 10 * SPEECH_HZ
STEREO_SECOND_BYTES = 4 * SOURCE_HZ
BUCKET_SECONDS = 200
BANDS, BANDS_HZ = 80, (20, 7600)
WINDOW, HOP, FFT_SIZE = 400, 160, 512
LOG_FLOOR = 2**-23
PROBABILITY = 0.5
"""Of reverberation, and apart from that of noise."""
SNR_DB = (10, 20)
LATENT_COLUMNS = {
    "vae": ("float16", (3000, 128)),
    "semantic": ("uint16", (750,)),
    "codec": ("uint16", (750, 12)),
}
TRACE_SHAPE = (3, 6000)
MANIFEST_PERIOD = 20_000
"""The large manifest repeats so many rows, since the peers' writers would take long over millions."""

Kind = Literal[
    "crops",
    "utterances",
    "clips",
    "latents",
    "traces",
    "manifest",
    "speech_clips",
    "songs",
    "speech_crops",
    "hub_clips",
    "features",
    "augmented",
]
Batch = Mapping[str, Any]
"""With the names that `shardwave.Loader` uses."""
Batches = Iterator[Batch]
Settings = dict[str, Any]
Counts = dict[str, int]
"""What the proxy or the slow file system has counted."""


def readers_in(settings: Settings) -> int:
    """How many batches a peer makes side by side."""
    return int(max(1, settings.get("workers", 0), settings.get("threads", 0)))


class Recording(NamedTuple):
    path: Path
    frames: int

    @property
    def clips(self) -> int:
        return self.frames // (CLIP_SECONDS * SOURCE_HZ)


class Bucket(NamedTuple):
    name: str
    objects: dict[str, int]
    """The size of each, by its key. All keys begin with "data/"."""
    endpoint: str
    counters: Path
    """Of the proxy at that endpoint."""

    def http_urls(self, suffix: str) -> list[str]:
        return [f"{self.endpoint}/{self.name}/{key}" for key in self.objects if key.endswith(suffix)]


class FileSystem(NamedTuple):
    """A folder in which calls are counted, and wait so long."""

    folder: Path
    lookup_s: float = 0
    read_s: float = 0


@dataclass(frozen=True)
class Work:
    kind: Kind
    """Also the name of the function that does this work in a contender's module."""
    source: Path
    rows: int
    batch_size: int = 16
    recordings: list[Recording] = field(default_factory=list)
    prepared: Path | None = None
    """The contender's own copy of the source, if it needs one."""
    step: int = 0
    bucket: Bucket | None = None
    """Where the contender's copy is, if it is in the store."""
    file_system: FileSystem | None = None
    cache: Path | None = None
    """A folder for what the contender keeps of the source."""
    mixed_with: tuple[Path, ...] = ()
    noises: list[Recording] = field(default_factory=list)
    responses: list[Recording] = field(default_factory=list)

    @property
    def url(self) -> str:
        """What the contender reads, in the store or on the disk."""
        return f"s3://{self.bucket.name}/data" if self.bucket else str(self.path)

    @property
    def path(self) -> Path:
        """What the contender reads."""
        return self.prepared or self.source

    def amount(self, batch: Batch) -> float:
        """The samples in a batch. Of utterances, a sample is a second that is not padding."""
        if "amount" in batch:
            return float(batch["amount"])
        if self.kind in ("utterances", "features", "augmented"):
            return float(batch["audio_length"].sum()) / SPEECH_HZ
        return len(batch["row"])

    def manifest_line(self, row: int) -> tuple[Recording, int]:
        """The song of a row of the large manifest, and the second of it."""
        turn, song = divmod(row % MANIFEST_PERIOD, len(self.recordings))
        return self.recordings[song], turn % (self.recordings[song].frames // SOURCE_HZ)

    def speech_clip_start(self, row: int) -> int:
        """In frames of the one recording, of which the clips are overlapping parts."""
        seconds = self.recordings[0].frames // SPEECH_HZ - SPEECH_CLIP_SECONDS
        return row * SPEECH_CLIP_SECONDS % seconds * SPEECH_HZ + row % SPEECH_HZ

    def hub_clip_start(self, row: int) -> int:
        """The same for the clips in Parquet, no two of which are equal."""
        return row * (HUB_CLIP_FRAMES + 1) % (self.recordings[0].frames - HUB_CLIP_FRAMES)
