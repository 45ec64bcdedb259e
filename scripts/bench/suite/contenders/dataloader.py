"""PyTorch's DataLoader, with soundfile and soxr, numpy or h5py."""

from ..work import Batches, Work
from . import files, versions_of
from .batching import crops_job, in_dataloader, utterances_job

write = files.write


def versions() -> dict[str, str]:
    return versions_of("torch", "numpy", "soundfile", "soxr", "h5py")


def crops(work: Work, workers: int) -> Batches:
    return in_dataloader(*crops_job(work, files.open_with_soundfile), workers)


def utterances(work: Work, workers: int) -> Batches:
    return in_dataloader(*utterances_job(work, files.read_with_soundfile), workers)


def clips(work: Work, workers: int) -> Batches:
    return in_dataloader(*files.clips_job(work), workers)


def latents(work: Work, workers: int) -> Batches:
    return in_dataloader(*files.latents_job(work), workers)


def traces(work: Work, workers: int) -> Batches:
    return in_dataloader(*files.traces_job(work), workers)


def manifest(work: Work, workers: int) -> Batches:
    return in_dataloader(*files.manifest_job(work), workers)


def speech_crops(work: Work, workers: int) -> Batches:
    return in_dataloader(*files.speech_crops_job(work), workers)
