"""Lists of sources, rows that are not cropped, and transcripts."""

import json
from collections import Counter

import numpy as np
import pytest
from python_inputs import RATE, samples_of, take, write_manifest

import shardwave as sw


def rows_in(batches):
    return [
        pair
        for batch in batches
        for pair in zip(batch["source"].tolist(), batch["row"].tolist(), strict=True)
    ]


@pytest.mark.parametrize("shuffle", ["lanes", "uniform", "none"])
@pytest.mark.parametrize("size", [8, 7])
def test_a_list_gives_each_row_once_in_an_epoch(tmp_path, shuffle, size):
    counts = [103, 2, 15]
    for source, count in enumerate(counts):
        np.save(tmp_path / f"{source}.npy", 1000 * source + np.arange(count)[:, None])
    sources = sorted(tmp_path.iterdir())
    ranks = [
        sw.Loader(sources, global_batch_size=size, shuffle=shuffle, rank=rank, world_size=2)
        for rank in (0, 1)
    ]
    for _ in range(3):
        batches = [batch for loader in ranks for batch in loader]
        drawn = rows_in(batches)
        assert len(set(drawn)) == len(drawn) == 120 // size * size
        assert [1000 * source + row for source, row in drawn] == [
            x for b in batches for x in b["array"][:, 0]
        ]


def test_a_list_repeats_no_row_in_buckets_or_through_a_cache(manifest, other_manifest, tmp_path):
    assert max(Counter(rows_in(sw.Loader([manifest, other_manifest], batch_seconds=1.2))).values()) == 1
    options = {"batch_size": 3, "seconds": 0.1}
    cached = sw.Loader([manifest, other_manifest], cache_dir=tmp_path, **options)
    assert take(cached, 14) == take(sw.Loader([manifest, other_manifest], **options), 14)


def test_an_excluded_row_of_a_list_gives_way_to_one_of_its_own_source(manifest, other_manifest):
    loader = sw.Loader([manifest, other_manifest], batch_size=3, seconds=0.1)
    loader.exclude_rows(range(9), source=1)
    assert Counter(row for source, row in rows_in(loader) if source == 1) == {9: 10}


def check_whole(batch):
    for audio, length, row in zip(batch["audio"], batch["audio_length"], batch["row"], strict=True):
        np.testing.assert_array_equal(audio[:, :length], samples_of(int(row)))
        assert not audio[:, length:].any()


def test_rows_are_padded_to_the_longest_of_the_global_batch(manifest):
    alone = sw.Loader(manifest, global_batch_size=5, columns=["audio", "text"])
    ranks = [sw.Loader(manifest, global_batch_size=5, rank=rank, world_size=3) for rank in range(3)]
    widths = set()
    for _ in range(12):
        batch = alone.next_endless()
        check_whole(batch)
        assert batch["audio"].shape == (5, 1, batch["audio_length"].max())
        np.testing.assert_array_equal(
            np.concatenate([r.next_endless()["audio"] for r in ranks]), batch["audio"]
        )
        widths.add(batch["audio"].shape[2])
    assert len(widths) > 1


def test_whole_rows_are_resampled_and_may_come_from_sources_of_other_lengths(tmp_path):
    sources = [write_manifest(tmp_path / str(frames), rows=3, frames=frames) for frames in (800, 1200)]
    batches = list(sw.Loader(sources, batch_size=4, sample_rate=2 * RATE, evaluate=True, layout="time_first"))
    assert [batch["audio_length"].tolist() for batch in batches] == [[1600] * 3 + [2400], [2400, 2400, 0, 0]]
    assert [batch["audio"].shape for batch in batches] == [(4, 2400, 1)] * 2


def with_codes(folder, **column):
    rows = [np.arange(2 * (3 + row), dtype=np.int32).reshape(-1, 2) for row in range(6)]
    for row, codes in enumerate(rows):
        np.save(folder / f"{row}.npy", codes)
    (folder / "rows.jsonl").write_text('{"transcript": "one two"}\n' * 6)
    columns = {"codes": {"storage": "files", "pattern": "{row}.npy", **column}}
    split = {"metas": "rows.jsonl", "columns": columns}
    (folder / "dataset.json").write_text(
        json.dumps({"format": "shardwave-dataset", "version": 1, "splits": {"train": split}})
    )
    return rows


@pytest.mark.parametrize("column", [{"rate": 10}, {}])
def test_arrays_are_padded_too_and_not_cut_under_a_transcript(tmp_path, column):
    rows = with_codes(tmp_path, **column)
    for batch in sw.Loader(tmp_path, batch_size=2, text_fields="transcript"):
        longest = max(len(rows[row]) for row in batch["row"])
        padded = [np.pad(rows[row], ((0, longest - len(rows[row])), (0, 0))) for row in batch["row"]]
        np.testing.assert_array_equal(batch["codes"], padded)
    with pytest.raises(sw.UsageError, match=r"transcript 'transcript'.*whole_columns"):
        sw.Loader(tmp_path, batch_size=2, frames=7, text_fields="transcript")
    assert sw.Loader(tmp_path, batch_size=2, frames=8, text_fields="transcript").next()["codes"].shape[1] == 8


def test_a_substitute_is_whole_and_the_same_on_any_number_of_ranks(tmp_path):
    source = write_manifest(tmp_path)
    (tmp_path / "0001.wav").write_bytes(b"no audio")
    flac = bytearray((tmp_path / "0003.flac").read_bytes())
    flac[1000:1200] = bytes(200)
    (tmp_path / "0003.flac").write_bytes(flac)
    options = {"global_batch_size": 2, "on_bad_row": "substitute"}
    alone = sw.Loader(source, **options)
    ranks = [sw.Loader(source, rank=rank, world_size=2, **options) for rank in (0, 1)]
    bad = set()
    for _ in range(60):
        batch = alone.next_endless()
        check_whole(batch)
        np.testing.assert_array_equal(
            np.concatenate([r.next_endless()["audio"] for r in ranks]), batch["audio"]
        )
        bad |= {one.row for one in batch.bad_rows}
    assert bad == {1, 3}


def with_field(manifest, folder, name):
    rows = [json.loads(line) for line in manifest.read_text().splitlines()]
    lines = [json.dumps({"path": str(manifest.parent / row["path"]), name: row["text"]}) for row in rows]
    (folder / "rows.jsonl").write_text("\n".join(lines))
    return folder / "rows.jsonl"


@pytest.mark.parametrize(
    ("name", "asked"),
    [
        ("text", {"columns": ["audio", "text"]}),
        ("Sentence", {"columns": ["audio", "text"]}),
        ("text", {"text_fields": "text"}),
        ("raw_transcription", {"text_fields": "raw_transcription"}),
    ],
)
def test_a_transcript_is_never_beside_a_part_of_its_audio(manifest, tmp_path, name, asked):
    source, text = with_field(manifest, tmp_path, name), asked.get("text_fields", "text")
    with pytest.raises(sw.UsageError, match=rf"up to 0.5 s.*'{text}'.*max_seconds=0.4 .*whole_columns"):
        sw.Loader(source, batch_size=2, seconds=0.4, **asked)
    with pytest.raises(sw.UsageError, match="max_seconds"):
        sw.Loader(source, batch_seconds=2, seconds=0.4, **asked)
    with pytest.raises(sw.UsageError, match=r"max_seconds=0.25 "):
        sw.Loader(source, batch_size=2, seconds=0.5, speeds=[0.5, 1], **asked)
    check_whole(sw.Loader(source, batch_size=4, seconds=0.5, **asked).next())
    for batch in sw.Loader(source, batch_size=2, seconds=0.4, max_seconds=0.4, **asked):
        check_whole(batch)
    meant = sw.Loader(source, batch_size=2, seconds=0.1, whole_columns=text, **asked).next()
    assert meant[text] == [f"clip é {row}" for row in meant["row"]]


@pytest.mark.parametrize(
    ("name", "asked"),
    [
        ("caption", {"columns": ["audio", "text"]}),
        ("Description", {"columns": ["audio", "text"]}),
        ("caption_1", {"text_fields": "caption_1"}),
        ("sentence_id", {"text_fields": "sentence_id"}),
        ("speaker", {"text_fields": "speaker"}),
    ],
)
def test_a_caption_or_a_label_holds_for_any_crop(manifest, tmp_path, name, asked):
    source = with_field(manifest, tmp_path, name)
    sw.prepare(source, tmp_path / "packed")
    for path in (source, tmp_path / "packed"):
        batch = sw.Loader(path, batch_size=2, seconds=0.1, **asked).next()
        assert batch[asked.get("text_fields", "text")] == [f"clip é {row}" for row in batch["row"]]
