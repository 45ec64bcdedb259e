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
PEER_NAMES = [peer.name for peer in (DATALOADER, SPDL, TORCHCODEC, *WITH_FORMATS)]
CANNOT_RESUME = dict.fromkeys(("Lhotse", "WebDataset"), "can only resume by reading all earlier rows again")


def ours_for(work: Work) -> Contender:
    if work.kind in ("latents", "traces"):
        # No peer looks for NaN.
        return replace(OURS, settings=({}, {"check_finite": False}))
    return replace(OURS, format="ours") if work.kind == "clips" else OURS


def peers_for(work: Work) -> list[Contender]:
    match work.kind:
        case "crops":
            return [DATALOADER, SPDL, TORCHCODEC, LHOTSE]
        case "utterances":
            settings = tuple(
                each | {"decoder": name} for name in ("spdl.io", "soundfile") for each in THREADS
            )
            return [DATALOADER, replace(SPDL, settings=settings), TORCHCODEC, LHOTSE]
        case "latents":
            return [DATALOADER, SPDL, *WITH_FORMATS]
        case "traces":
            is_gzip = work.source.parent.name.endswith("gzip")
            settings = tuple(each | {"inflate_outside": True} for each in THREADS)
            return [DATALOADER, replace(SPDL, settings=settings if is_gzip else ({"threads": 1}, THREADS[0]))]
        case "clips" | "manifest":
            return [
                replace(DATALOADER, format="dataloader"),
                replace(SPDL, format="dataloader"),
                *WITH_FORMATS,
            ]


def absent_from(peers: list[Contender]) -> dict[str, str]:
    reasons = {"torchcodec": "only decodes audio files", "Lhotse": "has no reader for such files"}
    taking_part = {peer.name for peer in peers}
    return {
        name: reasons.get(name, "reads only its own format") for name in PEER_NAMES if name not in taking_part
    }
