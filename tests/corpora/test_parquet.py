"""Small copies of corpora as the Hugging Face hub has them in Parquet, opened as the manual says."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pytest
from hub_files import AUDIO, HUB_LAYOUTS, decoded, embedded, encoded, noise, with_features, write, write_card

import shardwave as sw

ROWS_IN_FILE = 2
FRAMES = 8000


@dataclass
class Corpus:
    """In `fields`, "{}" stands for what tells a row from all others."""

    configs: dict
    wanted_files: list
    other_files: list
    options: dict
    fields: dict
    text_field: str | None = None
    classes: dict = field(default_factory=dict)
    audio: tuple = ("FLAC", None, 16_000)
    layout: str = "dictionary"
    default: str | None = None


def by_prefix(folder, *splits):
    return {split: f"{folder}/{split}-*" for split in splits}


def shards(stem, count):
    return [f"{stem}-{number:05}-of-{count:05}.parquet" for number in range(count)]


CORPORA = {
    "LibriSpeech": Corpus(
        {
            "clean": {split: f"clean/{split}/*.parquet" for split in ("test", "train.100", "validation")},
            "all": {split: f"all/{split}/*.parquet" for split in ("test.clean", "train.clean.100")},
        },
        ["all/train.clean.100/0000.parquet", "all/train.clean.100/0001.parquet"],
        ["all/test.clean/0000.parquet", "clean/train.100/0000.parquet"],
        {"subset": "all", "split": "train.clean.100"},
        {"file": "/home/x/{}.flac", "text": "WORDS {}", "speaker_id": 374, "chapter_id": 180298, "id": "{}"},
        "text",
    ),
    "MLS": Corpus(
        {name: by_prefix(name, "dev", "test", "train", "9_hours") for name in ("dutch", "german")},
        shards("german/train", 2),
        [*shards("german/9_hours", 1), *shards("dutch/train", 1)],
        {"subset": "german"},
        {
            "original_path": "ftp://example.invalid/a.mp3",
            "begin_time": 221.5,
            "end_time": 222.0,
            "transcript": "worte {}",
            "audio_duration": 0.5,
            "speaker_id": "10087",
            "file": "{}.opus",
        },
        "transcript",
        audio=("OGG", "OPUS", 48_000),
    ),
    "FLEURS": Corpus(
        {
            name: by_prefix(f"parquet-data/{name}", "train", "validation", "test")
            for name in ("en_us", "hi_in")
        },
        shards("parquet-data/hi_in/train", 1),
        [*shards("parquet-data/en_us/train", 1), "data/hi_in/audio/train.tar.gz", "data/hi_in/train.tsv"],
        {"subset": "hi_in"},
        {
            "id": 93,
            "num_samples": FRAMES,
            "path": "/cache/{}.wav",
            "transcription": "शब्द {}",
            "raw_transcription": "शब्द, {}",
            "gender": 1,
            "lang_id": 1,
            "language": "Hindi",
        },
        "transcription",
        {"gender": ["male", "female", "other"], "lang_id": ["en_us", "hi_in"]},
        ("WAV", "FLOAT", 16_000),
        "plain",
    ),
    "GigaSpeech": Corpus(
        {name: by_prefix(f"parquet-data/{name}", "train", "validation", "test") for name in ("xs", "xl")},
        shards("parquet-data/xs/train", 2),
        [*shards("parquet-data/xs/test", 1), *shards("parquet-data/xl/train", 1)],
        {"subset": "xs"},
        {
            "segment_id": "{}",
            "speaker": "N/A",
            "text": "WORDS <COMMA> {}",
            "begin_time": 0.25,
            "end_time": 0.75,
            "audio_id": "YOU1",
            "source": 2,
            "original_full_path": "audio/youtube/P1/YOU1.opus",
        },
        "text",
        {"source": ["audiobook", "podcast", "youtube"]},
        ("WAV", None, 16_000),
        "pages",
    ),
    "People's Speech": Corpus(
        {name: by_prefix(name, "train", "validation", "test") for name in ("clean", "dirty")},
        shards("clean/train", 2),
        [*shards("clean/test", 1), *shards("dirty/train", 1), "train/clean.json"],
        {"subset": "clean"},
        {"id": "{}.flac", "duration_ms": 500, "text": "words {}"},
        "text",
    ),
    "VoxPopuli": Corpus(
        {
            "en": by_prefix("en", "train", "validation", "test"),
            "en_accented": by_prefix("en_accented", "test"),
        },
        shards("en/train", 2),
        shards("en_accented/test", 1),
        {"subset": "en"},
        {
            "audio_id": "{}",
            "language": 0,
            "raw_text": "Words, {}.",
            "normalized_text": "words {}",
            "gender": "female",
            "speaker_id": "1055",
            "is_gold_transcript": True,
        },
        "normalized_text",
        {"language": ["en", "de"]},
        ("WAV", "FLOAT", 16_000),
        "pages",
    ),
    "LibriTTS-R": Corpus(
        {
            name: {split: f"data/{split}/{split}*.parquet" for split in splits}
            for name, splits in {"dev": ["dev.clean"], "clean": ["dev.clean", "train.clean.100"]}.items()
        },
        shards("data/train.clean.100/train.clean.100", 2),
        shards("data/dev.clean/dev.clean", 1),
        {"subset": "clean", "split": "train.clean.100"},
        {
            "text_normalized": "Two {}.",
            "text_original": "2 {}.",
            "speaker_id": "730",
            "path": "/root/{}.wav",
            "id": "{}",
        },
        "text_normalized",
        audio=("WAV", None, 24_000),
    ),
    "AudioSet": Corpus(
        {
            "balanced": {"train": "data/bal_train/*.parquet", "test": "data/eval/*.parquet"},
            "unbalanced": {"train": "data/unbal_train/*.parquet", "test": "data/eval/*.parquet"},
        },
        ["data/bal_train/00.parquet", "data/bal_train/01.parquet"],
        ["data/eval/00.parquet", "data/unbal_train/000.parquet"],
        {"subset": "balanced"},
        {"video_id": "{}", "labels": ["/m/09x0r", "/t/dd00088"], "human_labels": ["Speech", "Gush"]},
        audio=("FLAC", "PCM_24", 48_000),
        default="balanced",
    ),
    "Granary": Corpus(
        {
            name: {split: f"data/{code}*/{split}/*.parquet" for split in ("asr_only", "ast")}
            for name, code in {"All": "", "German": "de", "Italian": "it"}.items()
        },
        ["data/de000/ast/00000000.parquet", "data/de100/ast/00000000.parquet"],
        ["data/de000/asr_only/00000000.parquet", "data/it000/ast/00000000.parquet"],
        {"subset": "German", "split": "ast"},
        {
            "utt_id": "{}",
            "duration": 0.5,
            "lang": "<de>",
            "task": "<ast>",
            "text": "Worte {}.",
            "translation_en": "Words {}.",
            "original_audio_id": "aBc",
            "original_audio_offset": 0.25,
        },
        "text",
        audio=("WAV", None, 16_000),
        default="All",
    ),
}


def publish(corpus, folder):
    """Returns the clip and the fields of each row of the wanted files."""
    write_card(folder, corpus.configs, corpus.default)
    kind, subtype, rate_hz = corpus.audio
    features = {name: {"_type": "ClassLabel", "names": names} for name, names in corpus.classes.items()}
    published = []
    for number, name in enumerate(corpus.wanted_files + corpus.other_files):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if not name.endswith(".parquet"):
            (folder / name).touch()
            continue
        keys = range(number * ROWS_IN_FILE, (number + 1) * ROWS_IN_FILE)
        clips = [encoded(noise(key, rate_hz // 2) / 32768, kind, subtype, rate_hz) for key in keys]
        rows = [
            {
                name: value.format(key) if isinstance(value, str) else value
                for name, value in corpus.fields.items()
            }
            for key in keys
        ]
        table = pa.Table.from_pylist(rows).add_column(1, "audio", embedded(clips))
        write(folder / name, with_features(table, audio=AUDIO, **features), **HUB_LAYOUTS[corpus.layout])
        published += zip(clips, rows, strict=True)
    return published[: ROWS_IN_FILE * len(corpus.wanted_files)]


@pytest.mark.parametrize("name", CORPORA)
def test_a_corpus_gives_its_audio_and_labels(shardwave, tmp_path, name):
    corpus = CORPORA[name]
    published = publish(corpus, tmp_path)
    flags = [part for option, value in corpus.options.items() for part in (f"--{option}", value)]
    assert shardwave("inspect", tmp_path, *flags).stderr == ""
    shardwave("verify", tmp_path, "--deep", *flags)

    columns = ["audio", "text"] if corpus.text_field else ["audio"]
    texts = [key for key, value in corpus.fields.items() if isinstance(value, str) and key != "text"]
    texts += corpus.classes
    with sw.Loader(
        tmp_path, batch_size=1, columns=columns, text_fields=texts, framework="numpy", **corpus.options
    ) as loader:
        batches = sorted(loader, key=lambda batch: batch["row"][0])
        fields = [loader.dataset.metas(row) for row in range(len(batches))]
    for batch, found, (clip, row) in zip(batches, fields, published, strict=True):
        np.testing.assert_allclose(
            batch["audio"][0], decoded(clip), rtol=0, atol=1e-4 if name == "MLS" else 0
        )
        labels = row | {key: names[row[key]] for key, names in corpus.classes.items()}
        assert {key: found[key] for key in labels} == labels
        assert [batch[key][0] for key in texts] == [labels[key] for key in texts]
        if corpus.text_field:
            assert batch["text"][0] == row[corpus.text_field]
