"""Who takes part in each kind of work, the settings that are tried for each, and who cannot and why."""

from dataclasses import dataclass, replace

from common import CPUS

from .work import Settings, Work


@dataclass(frozen=True)
class Contender:
    name: str
    module: str
    settings: tuple[Settings, ...] = ({},)
    format: str | None = None
    """The module whose `write` makes what it reads, if that is not the source."""


WORKERS = tuple({"workers": count} for count in (0, CPUS, 2 * CPUS))
THREADS = tuple({"threads": count} for count in (CPUS, 2 * CPUS))

OURS = Contender("shardwave", "ours")
DATALOADER = Contender("DataLoader", "dataloader", WORKERS)
SPDL = Contender("SPDL", "spdl", THREADS)
TORCHCODEC = Contender("torchcodec", "torchcodec", WORKERS[1:] + THREADS)
LHOTSE = Contender("Lhotse", "lhotse", WORKERS[1:])
WITH_FORMATS = [
    Contender(name, module, WORKERS, format=module)
    for name, module in [
        ("Lhotse", "lhotse"),
        ("WebDataset", "webdataset"),
        ("MosaicML Streaming", "mosaic"),
        ("LitData", "litdata"),
    ]
]
DATASETS = Contender("datasets", "huggingface", WORKERS[:2], format="huggingface")
DATASETS_STREAMING = Contender(
    "datasets (streaming)", "huggingface", tuple(each | {"streaming": True} for each in WORKERS)
)
LHOTSE_INDEXED = Contender("Lhotse (indexed)", "lhotse_indexed", WORKERS[:2], format="lhotse_indexed")
DALI = Contender("DALI", "dali", THREADS[:1])
PEER_NAMES = [peer.name for peer in (DATALOADER, SPDL, TORCHCODEC, *WITH_FORMATS, DATASETS, DALI)]
CANNOT_RESUME = dict.fromkeys(("Lhotse", "WebDataset"), "can only resume by reading all earlier rows again")


def _each(name: str, *per_core: int, **others: object) -> tuple[Settings, ...]:
    return tuple({name: count * CPUS, **others} for count in per_core)


STREAMING = [
    Contender("WebDataset", "webdataset", _each("workers", 2, 4)),
    Contender("MosaicML Streaming", "mosaic", _each("workers", 1, 2, predownload=1024)),
    Contender("LitData", "litdata", _each("workers", 1, predownload=4) + _each("workers", 2, predownload=2)),
    Contender("datasets", "huggingface", _each("workers", 2, 4)),
]
ON_SLOW_FILES = [
    replace(DATALOADER, settings=_each("workers", 6)),
    replace(
        SPDL, settings=_each("threads", 4, 8, decoder="spdl.io") + _each("threads", 4, decoder="soundfile")
    ),
    replace(TORCHCODEC, settings=_each("threads", 4)),
    replace(LHOTSE, settings=_each("workers", 6)),
    replace(DALI, settings=_each("threads", 1, readers=4 * CPUS)),
]
DALI_FEATURES = tuple(
    {"threads": threads, "pipelines": pipelines}
    for threads, pipelines in ((CPUS, 1), (2 * CPUS, 1), (CPUS, CPUS), (2 * CPUS, 2 * CPUS))
)


def ours_for(work: Work) -> Contender:
    return replace(OURS, format="ours") if work.kind == "clips" else OURS


def peers_for(work: Work) -> list[Contender]:
    match work.kind:
        case "crops":
            is_mp3 = work.recordings[0].path.suffix == ".mp3"
            return [DATALOADER, SPDL, TORCHCODEC, LHOTSE, *([] if is_mp3 else [DALI])]
        case "utterances" if work.file_system:
            return ON_SLOW_FILES
        case "utterances":
            settings = tuple(
                each | {"decoder": name} for name in ("spdl.io", "soundfile") for each in THREADS
            )
            return [DATALOADER, replace(SPDL, settings=settings), TORCHCODEC, LHOTSE, DALI]
        case "latents":
            return [DATALOADER, SPDL, *WITH_FORMATS, LHOTSE_INDEXED, DATASETS, replace(DALI, format="dali")]
        case "traces":
            is_gzip = work.source.parent.name.endswith("gzip")
            settings = tuple(each | {"inflate_outside": True} for each in THREADS)
            return [DATALOADER, replace(SPDL, settings=settings if is_gzip else ({"threads": 1}, THREADS[0]))]
        case "clips" | "manifest":
            return [
                replace(DATALOADER, format="dataloader"),
                replace(SPDL, format="dataloader"),
                *WITH_FORMATS,
                LHOTSE_INDEXED,
                DATASETS,
                *([replace(DALI, format="dali")] if work.kind == "clips" else []),
            ]
        case "speech_clips":
            return STREAMING
        case "hub_clips":
            return [replace(DATASETS, settings=WORKERS), DATASETS_STREAMING]
        case "features":
            return [replace(DALI, settings=DALI_FEATURES)]
        case "augmented":
            settings = tuple(each | {"batched": batched} for batched in (False, True) for each in WORKERS[1:])
            return [replace(LHOTSE, settings=settings)]
        case "songs" | "speech_crops":
            return []


def absent_from(work: Work, peers: list[Contender]) -> dict[str, str]:
    if work.kind in ("speech_clips", "songs", "speech_crops", "hub_clips", "features", "augmented"):
        return {}  # These rows name what they compare with.
    reasons = dict.fromkeys(("Lhotse", "DALI", "datasets"), "has no reader for such files")
    reasons["torchcodec"] = "only decodes audio files"
    if work.kind == "manifest":
        reasons["DALI"] = "parses all of a manifest before its first batch, so it is not run"
    if work.kind in ("crops", "utterances"):
        reasons["datasets"] = "leaves audio files to torchcodec, which is measured by itself"
    taking_part = {peer.name for peer in peers}
    return {
        name: reasons.get(name, "reads only its own format") for name in PEER_NAMES if name not in taking_part
    }
