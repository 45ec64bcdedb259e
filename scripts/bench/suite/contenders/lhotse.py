"""Lhotse: recordings and its bucketing sampler for files in place, and Shar for prepared data."""

import random
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from lhotse import AudioSource, CutSet, Fbank, MonoCut, set_current_audio_backend
from lhotse import Recording as LhotseRecording
from lhotse.dataset import (
    CutMix,
    DynamicBucketingSampler,
    DynamicCutSampler,
    IterableDatasetWrapper,
    OnTheFlyFeatures,
    ReverbWithImpulseResponse,
)
from lhotse.dataset.collation import collate_audio
from lhotse.shar import SharWriter
from torch.utils.data import DataLoader

from ..work import BUCKET_SECONDS, PROBABILITY, SNR_DB, SOURCE_HZ, SPEECH_HZ, Batch, Batches, Recording, Work
from . import versions_of
from .batching import Fetching, ReadSecond, crops_job, in_dataloader, read_at_once, unchanged
from .records import SHUFFLE_BUFFER, collate, records_of, repeats_of, write_in_pool


def versions() -> dict[str, str]:
    return versions_of("lhotse")


def _described(recording: Recording, name: str, rate_hz: int, channels: list[int]) -> Any:
    source = AudioSource("file", channels, str(recording.path))
    return LhotseRecording(name, [source], rate_hz, recording.frames, recording.frames / rate_hz)


def _open_song(song: Recording) -> ReadSecond:
    recording = _described(song, song.path.stem, SOURCE_HZ, [0, 1])
    return lambda start: recording.load_audio(offset=start / SOURCE_HZ, duration=1.0).T


def crops(work: Work, workers: int) -> Batches:
    return in_dataloader(*crops_job(work, _open_song), workers)


def _cuts(recordings: list[Recording], prefix: str = "") -> Any:
    return CutSet.from_cuts(
        _described(recording, f"{prefix}{row}", SPEECH_HZ, [0]).to_cut()
        for row, recording in enumerate(recordings)
    )


def _buckets(work: Work) -> Any:
    return DynamicBucketingSampler(
        _cuts(work.recordings).repeat(preserve_id=True),
        max_duration=BUCKET_SECONDS,
        shuffle=True,
        buffer_size=min(work.rows, 2000),
        num_cuts_for_bins_estimate=work.rows,
    )


def utterances(work: Work, workers: int) -> Batches:
    def fetch(cuts: Any) -> Batch:
        if work.file_system:
            for source in (cut.recording.sources[0] for cut in cuts):
                if source.type == "file":
                    source.type, source.source = "memory", read_at_once(Path(source.source))
        audio, lengths = collate_audio(cuts)
        return {
            "audio": audio[:, None],
            "audio_length": lengths.numpy(),
            "row": [int(cut.id) for cut in cuts],
        }

    return in_dataloader(fetch, _buckets(work), workers)


def augmented(work: Work, workers: int, batched: bool) -> Batches:
    set_current_audio_backend("LibsndfileBackend")
    reverb = ReverbWithImpulseResponse(
        [cut.recording.move_to_memory() for cut in _cuts(work.responses, "response")],
        PROBABILITY,
        randgen=random.Random(0),
        preserve_id=True,
    )
    mix = CutMix(
        _cuts(work.noises, "noise"),
        SNR_DB,
        PROBABILITY,
        pad_to_longest=False,
        preserve_id=True,
        random_mix_offset=True,
    )
    extract = OnTheFlyFeatures(Fbank(), use_batch_extract=batched, return_audio=True)

    def fetch(cuts: Any) -> Batch:
        mel, mel_lengths, *audio = extract(mix(reverb(cuts)))
        extract.return_audio = False  # Only the check needs it, and that takes the first batch.
        return {
            "mel": mel.transpose(1, 2),
            "mel_length": mel_lengths.numpy(),
            "audio_length": np.array([cut.num_samples for cut in cuts]),
            "row": [int(cut.id) for cut in cuts],
        } | ({"audio": audio[0][:, None]} if audio else {})

    return in_dataloader(fetch, _buckets(work), workers)


def collate_cuts(work: Work, cuts: Iterable[Any]) -> Batch:
    return collate(work, [(int(cut.id), cut.load_custom("data")) for cut in cuts])


def _stream(work: Work, workers: int) -> Batches:
    cuts = CutSet.from_shar(in_dir=work.path, split_for_dataloading=True, shuffle_shards=True)
    sampler = DynamicCutSampler(
        cuts.repeat(preserve_id=True),
        max_cuts=work.batch_size,
        shuffle=True,
        shuffle_buffer_size=SHUFFLE_BUFFER,
    )
    dataset = IterableDatasetWrapper(Fetching(partial(collate_cuts, work)), sampler)
    return iter(DataLoader(dataset, None, num_workers=workers, collate_fn=unchanged))


clips = latents = manifest = _stream


def _write_shard(indexed: bool, work: Work, folder: Path, shard: int) -> None:
    layout = {"shard_suffix": f".{shard:06}", "compress_jsonl": not indexed, "create_index": indexed}
    with SharWriter(folder, {"data": "numpy"}, shard_size=None, **layout) as writer:
        for row, content in records_of(work, shard):
            writer.write(MonoCut(str(row), 0, 1.0, 0).attach_tensor("data", np.frombuffer(content, np.uint8)))


def write(work: Work, folder: Path, workers: int, indexed: bool = False) -> None:
    write_in_pool(partial(_write_shard, indexed), work, folder, workers)
    firsts = list(folder.iterdir())
    for shard in repeats_of(work):
        for first in firsts:
            first.with_name(first.name.replace("000000", f"{shard:06}")).hardlink_to(first)
